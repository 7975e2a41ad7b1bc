"""Caches of results that are bounded by the bytes of their arrays."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from typing import Any, ParamSpec, Protocol, TypeVar

import cachetools
import numpy as np
from cachetools.keys import hashkey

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


def array_cache(max_bytes: int, max_entries: int) -> ArrayCache:
    """Make a least-recently-used cache that threads can share.

    Args:
        max_bytes: The most that the arrays in its results may hold. A larger result is not kept.
        max_entries: The most results that it keeps, however small.

    Returns:
        A decorator. Results are kept by function and arguments, but for the keywords `progress` and `partial`.
    """
    cache: cachetools.LRUCache = cachetools.LRUCache(
        max_bytes, getsizeof=lambda result: max(array_bytes(result), max_bytes // max_entries)
    )
    lock = threading.Lock()

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        def key(*arguments: Any, **keywords: Any) -> Hashable:
            return hashkey(function, *arguments, **{name: keywords[name] for name in keywords.keys() - CALLBACKS})

        return cachetools.cached(cache, key, lock)(function)

    return decorate


class Memo:
    """Forgets what was least recently used."""

    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self.max_bytes, self.max_entries = max_bytes, max_entries
        self._entries: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> object | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: object, size: int | None = None) -> None:
        size = array_bytes(value) if size is None else size
        with self._lock:
            self._bytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while len(self._entries) > 1 and (self._bytes > self.max_bytes or len(self._entries) > self.max_entries):
                self._bytes -= self._entries.popitem(last=False)[1][1]

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """Remember a function's results by its positional arguments. Keywords, such as `progress`, do not count."""

        @functools.wraps(function)
        def remembering(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            key = (function, *arguments)
            result = self.get(key)
            if result is None:
                result = function(*arguments, **keywords)
                self.put(key, result)
            return result  # type: ignore[return-value]

        return remembering
