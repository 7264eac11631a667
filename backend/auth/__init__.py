"""Accounts: signing in, the Account page and the People page."""
