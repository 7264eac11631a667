"""Reads a user's images, in any of the usual forms, into stored arrays."""
