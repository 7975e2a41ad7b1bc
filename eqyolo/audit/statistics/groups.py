"""Which pictures count as one piece of evidence: a video's frames repeat each other, and are resampled together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from eqyolo.audit.settings import Grouping
from eqyolo.audit.statistics.duplicates import Components, Signature, join_duplicates

ALIKE = 0.5  # the correlation of two layouts: unrelated pictures lie near 0, and frames of a video near 1
MIN_VIDEO = 6  # pictures
# What the DOTA kit and Ultralytics add to the name of a photo's tile, and Roboflow to that of an augmented copy.
COPY_ENDING = re.compile(r"(__[\d.]+__\d+___\d+)?(_[a-z]+\.rf\.[0-9a-z]+)?$", re.IGNORECASE)
NUMBERED = re.compile(r"(.*?)(\d+)(\D*)", re.DOTALL)

RULES: dict[Grouping, str] = {
    "auto": "Pictures that show the same scene are one sequence: copies, video frames and overlapping tiles.",
    "picture": "Each picture counts by itself.",
    "name": "Pictures whose names differ only in their last number are one sequence.",
    "folder": "The pictures of a folder are one sequence.",
}


@dataclass(frozen=True)
class Group:
    """Pictures that are resampled together. More than one make a *sequence*.

    Attributes:
        name: Unique among the groups: a pattern that fits its pictures, or the name of the first.
        members: Positions among the audited pictures.
    """

    name: str
    members: tuple[int, ...]


def group_pictures(names: Sequence[str], signatures: Sequence[Signature], rule: Grouping) -> list[Group]:
    """Sort pictures into groups.

    Args:
        names: Each picture's path within its data set.
        signatures: Each picture's signature. Only the rule `auto` needs them.
        rule: One of `RULES`.

    Returns:
        The groups, in the order of their first pictures.
    """
    components, series = Components(len(names)), [_series_of(name, rule) for name in names]
    by_pattern = defaultdict(list)
    for position in sorted(range(len(names)), key=lambda position: series[position][1]):
        by_pattern[series[position][0]].append(position)
    for members in by_pattern.values():
        for pair in _alike_neighbours(members, signatures) if rule == "auto" else pairwise(members):
            components.join(*pair)
    if rule == "auto":
        first_copy: dict[str, int] = {}
        for position, name in enumerate(names):
            components.join(first_copy.setdefault(_original_name(name), position), position)
        join_duplicates(signatures, components)

    by_root = defaultdict(list)
    for position in range(len(names)):
        by_root[components.find(position)].append(position)
    groups = []
    for root, members in by_root.items():
        pattern = series[root][0]
        whole_series = Counter(series[member][0] for member in members) == {pattern: len(by_pattern[pattern])}
        name = pattern if whole_series else f"{names[root]} and {len(members) - 1:,} more"
        groups.append(Group(name if len(members) > 1 else names[root], tuple(members)))
    return groups


def _original_name(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.parent / COPY_ENDING.sub("", path.stem)) + path.suffix


def _series_of(name: str, rule: Grouping) -> tuple[str, int]:
    """Return the pattern that a picture shares with the rest of its series, and its number there."""
    path = PurePosixPath(_original_name(name))
    if rule == "folder":
        return str(path.parent / "*"), 0
    parts = NUMBERED.fullmatch(path.stem)
    if rule == "picture" or not parts:
        return name, 0
    return str(path.parent / f"{parts[1]}*{parts[3]}"), int(parts[2])


def _alike_neighbours(series: Sequence[int], signatures: Sequence[Signature]) -> Iterator[tuple[int, int]]:
    """Yield the neighbours in a numbered series that looks like a video, but for those across a cut.

    This finds videos whose frames no single map aligns, such as a driver's view. Cameras number unrelated photos too,
    and those may all share a layout. But only in a video are neighbours much more alike than pictures far apart.
    """

    def correlations(lag: int) -> list[float]:
        pairs = zip(series, series[lag:], strict=False)
        return [_correlation(signatures[one].layout, signatures[other].layout) for one, other in pairs]

    if len(series) < MIN_VIDEO:
        return
    near = correlations(1)
    usual = np.median(near)
    if usual > ALIKE and 1 - usual < (1 - np.median(correlations(len(series) // 2))) / 2:
        yield from (pair for pair, correlation in zip(pairwise(series), near, strict=True) if correlation > usual / 2)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    one, other = (values.ravel() - values.mean() for values in (first, second))
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-9))
