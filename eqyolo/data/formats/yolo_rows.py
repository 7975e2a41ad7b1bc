"""One YOLO label file: a row for each object, as a box, four corners or a polygon."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eqyolo.data.classes import listing
from eqyolo.data.formats.annotations import Annotation, rotated_box
from eqyolo.data.formats.disk import read_lines
from eqyolo.data.formats.fields import number_or_nan, unknown_angle
from eqyolo.data.formats.reading import Reading

LONGEST_SIDE = 2  # times the picture's; a longer one is in pixels
SIXTH_COLUMNS = ("degrees", "radians", "ignore")
SCORE_NOTE = "Rows whose sixth column was taken for a score (for an angle, add 'sixth_column: radians' to data.yaml)"
REMEDY = (
    "Write four corners instead, or add to data.yaml 'sixth_column: degrees' or 'sixth_column: radians' for a "
    "clockwise angle, or 'sixth_column: ignore'"
)


@dataclass(frozen=True)
class YoloRows:
    """How a data set's rows are to be read."""

    names: Mapping[str, str]
    keypoints: bool = False  # what follows the box is not a polygon
    sixth_column: str | None = None

    def read(self, path: Path, size: tuple[int, int], reading: Reading) -> list[Annotation]:
        """Return a file's labels in pixels of a picture of this width and height."""
        annotations = []
        for line_number, line in read_lines(path):
            where = f"{path}, line {line_number}"
            with reading.one_label(where):
                if words := words_of(line):
                    annotations.append(self._annotation(list(map(_number, words)), where, *size, reading))
        return annotations

    def _annotation(self, row: list[float], where: str, width: int, height: int, reading: Reading) -> Annotation:
        if not row[0].is_integer() or row[0] < 0:
            raise ValueError(f"a row starts with its class, a whole number from 0, not {row[0]:g}")
        class_id, values, radians = str(int(row[0])), row[1:], None
        if class_id not in self.names:
            known = listing(f"{known_id} ({name})" for known_id, name in self.names.items())
            raise ValueError(f"unknown class {class_id}. The classes are {known}")
        if self.keypoints and len(values) > 4:
            reading.notes.count("Rows whose keypoints were ignored", where)
            values = values[:4]
        elif len(values) == 5:
            radians, values = self._angle(values[4], where, reading), values[:4]
        if len(values) < 4 or len(values) % 2:
            raise ValueError(
                f"{len(values)} numbers follow the class. A box has 4 (centre x, centre y, width, height), "
                "and a polygon has an x and a y for each of 3 or more corners"
            )
        sides = values[2:] if len(values) == 4 else [max(each) - min(each) for each in (values[::2], values[1::2])]
        if max(sides) > LONGEST_SIDE:
            raise ValueError(
                f"{max(values, key=abs):g} is not a fraction from 0 to 1. If these are pixels, divide them by the "
                f"picture's width and height ({width}×{height})"
            )
        if len(values) > 4:
            return Annotation.of_polygon(where, class_id, np.reshape(values, (-1, 2)) * (width, height))
        x, y, across, down = values[0] * width, values[1] * height, values[2] * width, values[3] * height
        if across < 0 or down < 0:
            raise ValueError("the box has a negative width or height")
        if radians is not None:
            return Annotation.of_polygon(where, class_id, rotated_box(x, y, across, down, radians))
        return Annotation(where, class_id, (x - across / 2, y - down / 2, x + across / 2, y + down / 2))

    def _angle(self, value: float, where: str, reading: Reading) -> float | None:
        """Return a sixth column in radians, or None if it is no angle."""
        if self.sixth_column in ("degrees", "radians"):
            return math.radians(value) if self.sixth_column == "degrees" else value
        if not self.sixth_column:
            if not 0 <= value <= 1:
                raise unknown_angle(where, f"the sixth column is {value:g}", REMEDY)
            reading.notes.count(SCORE_NOTE, where)
        return None


def class_ids(path: Path) -> set[int]:
    """Return the classes that a file's rows start with."""
    firsts = (number_or_nan(words[0]) for _, line in read_lines(path) if (words := words_of(line)))
    return {int(first) for first in firsts if first >= 0 and first.is_integer()}


def words_of(line: str) -> list[str]:
    """Split a row at spaces, tabs, commas or semicolons, less its comment."""
    line = line.partition("#")[0].replace('"', "").strip(",; \t")
    if not line:
        return []
    words = re.split(r"\s*;\s*|\s+", line)
    if len(words) >= 5 and all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", word) for word in words):
        return [word.replace(",", ".") for word in words]  # the commas separate nothing, so they are decimal
    return re.split(r"\s*[,;]\s*|\s+", line)


def _number(word: str) -> float:
    if math.isnan(value := number_or_nan(word)):
        raise ValueError(f"{word[:40]!r} is not a number. A row is a class's number, then its coordinates")
    return value
