"""Caches of analyses that keep no model, picture or data set alive."""

import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from typing import Any

import cachetools

from eqyolo.data.dataset import Dataset
from eqyolo.inference.canvas import Resized
from eqyolo.inference.model import Model
from eqyolo.memo import CALLBACKS, ArrayCache, array_bytes


def _weak_key(value: Any) -> Any:
    """A dead weak reference equals no other, so the entries of a dropped model are never hit, and age out."""
    if isinstance(value, Model | Resized | Dataset):
        return weakref.ref(value)
    if is_dataclass(value):
        return type(value), *(_weak_key(getattr(value, field.name)) for field in fields(value) if field.compare)
    return tuple(map(_weak_key, value)) if isinstance(value, tuple) else value


def weak_cache(max_bytes: int, max_entries: int, size_of: Callable[[Any], int] = array_bytes) -> ArrayCache:
    """Return a decorator like `memo.array_cache`'s, whose keys hold large arguments weakly.

    Args:
        max_bytes: The most that its results may hold.
        max_entries: The most results that it keeps, however small.
        size_of: Gives a result's bytes.
    """
    cache: cachetools.LRUCache = cachetools.LRUCache(max_bytes, lambda one: max(size_of(one), max_bytes // max_entries))
    lock = threading.Lock()

    def decorate(function: Any) -> Any:
        def key(*arguments: Any, **keywords: Any) -> Hashable:
            return function, _weak_key(
                (arguments, *sorted(item for item in keywords.items() if item[0] not in CALLBACKS))
            )

        return cachetools.cached(cache, key, lock)(function)

    return decorate


cached_arrays = weak_cache(max_bytes=160_000_000, max_entries=400)
cached_points = weak_cache(max_bytes=20_000_000, max_entries=4000)  # apart, so that large arrays do not evict them
