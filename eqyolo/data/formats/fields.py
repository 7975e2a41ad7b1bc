"""Values in annotation files, where tools write the same number as 7, 7.0 or "7"."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from eqyolo.errors import EqyoloError

LARGEST = 1e9  # no coordinate is larger, and float32 arithmetic on these cannot overflow
ANGLE_FIELDS = ("angle", "theta", "rotation", "rotate", "rot")
FIELD_ERRORS = (KeyError, ValueError, TypeError, AttributeError, OverflowError, IndexError)


def explain(where: str, error: Exception) -> str:
    """Return the message for one of `FIELD_ERRORS`, raised while the entry at `where` was read."""
    if isinstance(error, KeyError):
        return f"{where}: the field {error} is missing."
    if isinstance(error, ValueError):
        return f"{where}: {error}."
    return f"{where}: a field has the wrong type ({error})."


@contextmanager
def required(where: str) -> Iterator[None]:
    """Refuse the data set if a field is missing or malformed, with a message that says which entry it is in."""
    try:
        yield
    except FIELD_ERRORS as error:
        raise EqyoloError(explain(where, error)) from error


def identifier(value: Any) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are one."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def is_set(flag: Any) -> bool:
    """Tell whether a flag such as `iscrowd` says 1, true or yes."""
    return identifier(flag).lower() in ("1", "true", "yes")


def number_or_nan(value: Any) -> float:
    """Return a value as a float, or NaN if it is no number or too large for a coordinate."""
    try:
        found = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return found if abs(found) < LARGEST else math.nan


def number(value: Any, field: str) -> float:
    """Return a value as a float, or raise a ValueError that names its `field`."""
    if math.isnan(found := number_or_nan(value)):
        raise ValueError(f"{field} must be a number, not {value!r:.40}")
    return found


def numbers(value: Any, field: str, *counts: int) -> list[float]:
    """Return the numbers in a list, or in a text such as "1,2,3,4". There must be one of `counts` of them."""
    parts = value.strip("[]() ").split(",") if isinstance(value, str) else value
    found = list(map(number_or_nan, parts)) if isinstance(parts, list) else []
    if len(found) not in counts or math.isnan(sum(found)):
        raise ValueError(f"{field} must be {counts[0]} numbers, not {value!r:.60}")
    return found


def refuse_angles(fields: Mapping[str, Any], where: str, remedy: str) -> None:
    """Stop at an upright box that comes with an angle in a form that no known tool writes."""
    for field in ANGLE_FIELDS:
        if field in fields and abs(angle := number_or_nan(fields[field])) > 0:
            raise unknown_angle(where, f"'{field}' is {angle:g}", remedy)


def unknown_angle(where: str, found: str, remedy: str) -> EqyoloError:
    """Return the error for an angle of unknown convention. `found` quotes it, and `remedy` says what to write."""
    return EqyoloError(
        f"{where}: {found}, which looks like an angle, but its unit (degrees or radians) and its direction are not "
        f"known. {remedy}."
    )
