"""One DOTA `labelTxt` file: a row for each object, with four corners in pixels, its class's name and its difficulty."""

import math
import re
from pathlib import Path

import numpy as np

from eqyolo.data.classes import plain
from eqyolo.data.formats.annotations import Annotation, LabelFile
from eqyolo.data.formats.disk import read_lines
from eqyolo.data.formats.fields import number, number_or_nan
from eqyolo.data.formats.reading import Reading
from eqyolo.data.formats.yolo_rows import words_of

HEADER = re.compile(r"""['"]?[a-z_ ]+['"]?\s*:""", re.IGNORECASE)  # such as imagesource:GoogleEarth and gsd:0.146
DIFFICULTIES = (0, 1, 2)  # the development kit writes 2 for an object that a tile cuts


def is_dota_line(line: str) -> bool:
    """Tell a line of DOTA's from a row of YOLO's, which has only numbers, and fractions after the first."""
    if line.lower().startswith(("imagesource", "gsd")):
        return True
    values = [number_or_nan(word) for word in words_of(line)]
    if len(values) < 9 or math.isnan(sum(values[:8])):
        return False
    return math.isnan(values[8]) or (len(values) == 10 and values[9] in DIFFICULTIES and max(values[1:8]) > 2)


def read_dota(path: Path, reading: Reading) -> LabelFile:
    """Return a file's labels. Its header lines are passed over, and difficult objects are marked as crowds."""
    found = LabelFile()
    for line_number, line in read_lines(path):
        where = f"{path}, line {line_number}"
        with reading.one_label(where):
            if not HEADER.match(line) and (words := words_of(line)):
                found.annotations.append(_annotation(words, where))
    return found


def _annotation(words: list[str], where: str) -> Annotation:
    name, difficulty = words[8:], 0.0
    if len(name) > 1 and not math.isnan(last := number_or_nan(name[-1])):
        name, difficulty = name[:-1], last
    if (
        not plain("".join(name))
        or difficulty not in DIFFICULTIES
        or (len(name) > 1 and not math.isnan(number_or_nan(name[0])))
    ):
        raise ValueError(
            "a DOTA row is x and y for each of four corners, a class's name, and a difficulty of 0, 1 or 2"
        )
    corners = np.reshape([number(word, "a corner's coordinate") for word in words[:8]], (4, 2))
    return Annotation.of_polygon(where, plain(" ".join(name)), corners, crowd=difficulty > 0)
