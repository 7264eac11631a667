"""Importing questions, with their images or region features."""
