"""A study's Export page, report files and share links."""
