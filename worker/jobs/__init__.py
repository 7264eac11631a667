"""Ties training to Celery and the store.

A worker is two processes. `consumer` holds leases and loads no torch; `child` does the work.
"""
