"""Caches of results that are bounded by the bytes of their arrays."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from typing import Any, ParamSpec, Protocol, TypeVar

import cachetools
import numpy as np

CALLBACKS = ("progress", "partial")  # keywords that watch a computation, and do not change its result

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class ArrayCache(Protocol):
    """A decorator. All functions that it decorates share its bounds."""

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]: ...


def array_bytes(value: object) -> int:
    """Return the bytes of the arrays in a value, however they are nested in dataclasses, dicts, lists and tuples."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(array_bytes(getattr(value, field.name)) for field in fields(value) if field.compare)
    if isinstance(value, dict):
        return array_bytes(list(value.values()))
    return sum(map(array_bytes, value)) if isinstance(value, list | tuple) else 0


def array_cache(
    max_bytes: int,
    max_entries: int,
    size_of: Callable[[Any], int] = array_bytes,
    key_of: Callable[[tuple], Hashable] = tuple,
) -> ArrayCache:
    """Make a least-recently-used cache that threads can share.

    Args:
        max_bytes: The most that its results may hold. A larger result is not kept.
        max_entries: The most results that it keeps, however small.
        size_of: Gives a result's bytes.
        key_of: Turns a call's arguments, as nested tuples, into its key.

    Returns:
        A decorator. Results are kept by function and arguments, but for the keywords `progress` and `partial`.
    """
    cache: cachetools.LRUCache = cachetools.LRUCache(max_bytes, lambda one: max(size_of(one), max_bytes // max_entries))
    lock = threading.Lock()

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        def key(*arguments: Any, **keywords: Any) -> Hashable:
            named = sorted(item for item in keywords.items() if item[0] not in CALLBACKS)
            return function, key_of((arguments, *named))

        return cachetools.cached(cache, key, lock)(function)

    return decorate
