"""Counts and lists as they read in a report or a message."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def some_of(names: Sequence[str], shown: int = 5) -> str:
    listed = ", ".join(f"“{name}”" for name in names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown:,} more"
