"""Stepwell: find out whether the order of your training data matters."""

__version__ = "0.1.0"
