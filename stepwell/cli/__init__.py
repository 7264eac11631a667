"""The command line: the only code that knows every layer. Each command imports what it needs."""
