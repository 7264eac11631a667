"""An LRU cache for slow views. A key names all that the value depends on, so none goes stale.

A cached value is shared between requests, and must not be changed.
"""

from collections.abc import Callable, Hashable
from threading import Condition
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

Function = TypeVar("Function", bound=Callable[..., Any])


def memoized(maxsize: int, key: Callable[..., Hashable]) -> Callable[[Function], Function]:
    """`key` takes the function's arguments. Requests for a value under way wait for it."""

    def decorator(function: Function) -> Function:
        return cast(Function, cached(LRUCache(maxsize), key, condition=Condition())(function))

    return decorator
