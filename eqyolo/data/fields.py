"""Values in JSON annotation files, where tools write the same number as 7, 7.0 or "7"."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eqyolo.errors import EqyoloError


@contextmanager
def reading(where: str) -> Iterator[None]:
    """Turn a missing or malformed field into a message that says which entry it is in."""
    try:
        yield
    except KeyError as error:
        raise EqyoloError(f"{where}: the field {error} is missing.") from error
    except ValueError as error:
        raise EqyoloError(f"{where}: {error}.") from error
    except (TypeError, AttributeError, OverflowError) as error:
        raise EqyoloError(f"{where}: a field has the wrong type ({error}).") from error


def identifier(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def four_numbers(value: Any, field: str) -> tuple[float, float, float, float]:
    """Return the numbers in a list, or in a text such as "1,2,3,4"."""
    try:
        a, b, c, d = map(float, value.strip("[]() ").split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        a = b = c = d = math.nan
    if not math.isfinite(a + b + c + d):
        raise ValueError(f"{field} must be four numbers, not {value!r:.60}")
    return a, b, c, d
