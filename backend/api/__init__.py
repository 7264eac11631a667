"""JSON routes. Each parses, calls one function and returns what it gives."""
