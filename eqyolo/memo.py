"""A cache of results with a bound on its bytes, safe to share between threads."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import fields, is_dataclass
from typing import ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def array_bytes(value: object) -> int:
    """Count the arrays in a result, however they are nested."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(array_bytes(getattr(value, field.name)) for field in fields(value) if field.compare)
    if isinstance(value, dict):
        return array_bytes(list(value.values()))
    return sum(map(array_bytes, value)) if isinstance(value, list | tuple) else 0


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
