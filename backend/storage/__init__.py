"""Stored files: uploads, the locks of work in progress, and the one path by which files go."""
