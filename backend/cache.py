"""Keeps what is slow to work out. A key names all that the value depends on, so none goes stale.

A kept value is shared between requests, and must not be changed.
"""

from collections.abc import Callable, Hashable
from threading import Condition
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

Function = TypeVar("Function", bound=Callable[..., Any])


def memoized(most: int, key: Callable[..., Hashable]) -> Callable[[Function], Function]:
    """`key` takes the function's arguments. Requests for a value under way wait for it."""

    def keeping(function: Function) -> Function:
        return cast(Function, cached(LRUCache(most), key, condition=Condition())(function))

    return keeping
