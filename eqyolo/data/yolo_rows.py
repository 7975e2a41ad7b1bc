"""One YOLO label file: a row for each object, as a box, four corners or a polygon."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eqyolo.data.classes import listing
from eqyolo.data.disk import read_lines
from eqyolo.data.marks import Mark, box_round
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

OVERHANG = 0.5  # of the picture's side; a value further outside 0 to 1 is not a fraction


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    class_id: str
    values: list[float]


def read_rows(path: Path) -> Iterator[Row]:
    for number, line in read_lines(path):
        where = f"{path}, line {number}"
        if numbers := [_number(word, where) for word in _words(line)]:
            if not numbers[0].is_integer() or numbers[0] < 0:
                raise EqyoloError(f"{where}: a row starts with its class, a whole number from 0, not {numbers[0]:g}.")
            yield Row(where, str(int(numbers[0])), numbers[1:])


def mark_of(row: Row, width: int, height: int, names: Mapping[str, str], keypoints: bool, notes: Notes) -> Mark:
    """Return a row's label in pixels. With `keypoints`, what follows the box is not a polygon."""
    if row.class_id not in names:
        known = listing(f"{class_id} ({name})" for class_id, name in names.items())
        raise EqyoloError(f"{row.where}: unknown class {row.class_id}. The classes are {known}.")
    values = row.values
    if len(values) == 5 or (keypoints and len(values) > 4):
        notes.count(f"Rows whose {'keypoints were' if keypoints else 'sixth column was'} ignored", row.where)
        values = values[:4]
    if len(values) < 4 or len(values) % 2:
        raise EqyoloError(
            f"{row.where}: {len(values)} numbers follow the class. A box has 4 (centre x, centre y, width, height), "
            "and a polygon has an x and a y for each of 3 or more corners."
        )
    if abs((furthest := max(values, key=lambda value: abs(value - 0.5))) - 0.5) > 0.5 + OVERHANG:
        raise EqyoloError(
            f"{row.where}: {furthest:g} is not a fraction from 0 to 1. If these are pixels, divide them by the "
            f"picture's width and height ({width}×{height})."
        )
    if len(values) > 4:
        outline = np.reshape(values, (-1, 2)) * (width, height)
        return Mark(row.where, row.class_id, box_round(outline), outline)
    x, y, across, down = values
    if across < 0 or down < 0:
        raise EqyoloError(f"{row.where}: the box has a negative width or height.")
    box = ((x - across / 2) * width, (y - down / 2) * height, (x + across / 2) * width, (y + down / 2) * height)
    return Mark(row.where, row.class_id, box)


def _words(line: str) -> list[str]:
    line = line.partition("#")[0].replace('"', "").strip(",; \t")
    if not line:
        return []
    words = re.split(r"\s*;\s*|\s+", line)
    if len(words) >= 5 and all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", word) for word in words):
        return [word.replace(",", ".") for word in words]  # the commas separate nothing, so they are decimal
    return re.split(r"\s*[,;]\s*|\s+", line)


def _number(word: str, where: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise EqyoloError(f"{where}: {word[:40]!r} is not a number. A row is a class's number, then its coordinates.")
    return value
