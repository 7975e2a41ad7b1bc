"""Which pictures count as one piece of evidence: a video's frames repeat each other, and are resampled together."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

import cv2
import numpy as np

from eqyolo.audit.settings import Grouping
from eqyolo.data.dataset import Picture

THUMBNAIL_SIDE = 16
ALIKE = 0.5  # the correlation of two thumbnails: unrelated pictures lie near 0, and frames of a video near 1
ROBOFLOW_ENDING = re.compile(r"_[a-z]+\.rf\.[0-9a-z]+$", re.IGNORECASE)
NUMBERED = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)

RULES: dict[Grouping, str] = {
    "auto": "Pictures whose names differ only in their last number are one sequence if most neighbours look alike.",
    "picture": "Each picture counts by itself.",
    "name": "Pictures whose names differ only in their last number are one sequence.",
    "folder": "The pictures of a folder are one sequence.",
}


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[int, ...]  # positions among the audited pictures; more than one make a sequence


def thumbnail(picture: Picture) -> bytes:
    small = cv2.resize(picture, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).tobytes()


def group_pictures(names: Sequence[str], thumbnails: Sequence[bytes], rule: Grouping) -> list[Group]:
    series: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for position, name in enumerate(names):
        pattern, number = _series_of(name, rule)
        series[pattern].append((number, position))
    groups = []
    for pattern, numbered in series.items():
        members = tuple(position for _, position in sorted(numbered))
        if len(members) > 1 and (rule != "auto" or _look_alike([thumbnails[member] for member in members])):
            groups.append(Group(pattern, members))
        else:
            groups += [Group(names[member], (member,)) for member in members]
    return groups


def _series_of(name: str, rule: Grouping) -> tuple[str, int]:
    """Return the pattern that a picture shares with the rest of its series, and its number there."""
    path = PurePosixPath(name)
    if rule == "folder":
        return str(path.parent / "*"), 0
    parts = NUMBERED.fullmatch(ROBOFLOW_ENDING.sub("", path.stem))
    if rule == "picture" or not parts:
        return name, 0
    return str(path.parent / f"{parts[1]}*{parts[3]}"), int(parts[2])


def _look_alike(thumbnails: Sequence[bytes]) -> bool:
    """Cameras number unrelated photos too, so names alone prove nothing."""
    return bool(np.median([_correlation(*pair) for pair in pairwise(thumbnails)]) > ALIKE)


def _correlation(first: bytes, second: bytes) -> float:
    one, other = (values - values.mean() for values in (np.frombuffer(part, np.uint8) for part in (first, second)))
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-9))
