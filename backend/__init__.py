"""The server: store, queue, JSON API and pages. It imports no torch."""
