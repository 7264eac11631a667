"""The New study page: its form and its preview."""
