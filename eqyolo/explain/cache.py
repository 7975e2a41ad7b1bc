"""Caches of analyses that keep no model, picture or data set alive."""

import weakref
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

from eqyolo.data.dataset import Dataset
from eqyolo.inference.canvas import Resized
from eqyolo.inference.model import Model
from eqyolo.inference.pairing import original
from eqyolo.memo import array_cache


def _weak_key(value: Any) -> Any:
    """A dead weak reference equals no other, so the entries of a dropped model are never hit, and age out."""
    if isinstance(value, Model | Resized | Dataset):
        return weakref.ref(original(value) if isinstance(value, Model) else value)
    if is_dataclass(value):
        return type(value), *(_weak_key(getattr(value, field.name)) for field in fields(value) if field.compare)
    return tuple(map(_weak_key, value)) if isinstance(value, tuple) else value


weak_cache = partial(array_cache, key_of=_weak_key)
cached_arrays = weak_cache(max_bytes=160_000_000, max_entries=400)
cached_points = weak_cache(max_bytes=20_000_000, max_entries=4000)  # apart, so that large arrays do not evict them
