"""Telling whether boxes at two angles are the same object.

The upright box of a long object changes shape as it turns, so overlap is a poor guide. Centres and lengths are used.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from eqyolo.data.labels import moved_boxes
from eqyolo.inference.canvas import Affine
from eqyolo.inference.detections import Boxes, Detections, areas, overlaps

CENTRE_TOLERANCE = 0.4  # of the square root of the larger area
LENGTH_RATIO = 2.0
SECOND_GUESS_OVERLAP = 0.6

Fate = Literal["kept", "relabelled", "gained", "second guess"]


def mismatch(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    """Return how far apart each pair is, where anything under 1 may be one object."""
    centres = [(boxes[:, :2] + boxes[:, 2:]) / 2 for boxes in (first, second)]
    lengths = [(boxes[:, 2:] - boxes[:, :2]).max(axis=1).clip(1e-6) for boxes in (first, second)]
    reach = CENTRE_TOLERANCE * np.sqrt(np.maximum(areas(first)[:, None], areas(second)).clip(1e-6))
    apart = np.linalg.norm(centres[0][:, None] - centres[1], axis=-1) / reach
    return np.where(np.abs(np.log(lengths[0][:, None] / lengths[1])) < np.log(LENGTH_RATIO), apart, np.inf)


def second_guesses(found: Detections) -> np.ndarray:
    """Mark the detections that only give another class to a stronger one's box."""
    rivals = (overlaps(found.boxes, found.boxes) > SECOND_GUESS_OVERLAP) & (found.classes[:, None] != found.classes)
    return np.tril(rivals, -1).any(axis=1)


@dataclass(frozen=True, eq=False)
class Changes:
    fates: list[Fate]  # of each present detection
    former_labels: list[str | None]  # what each was called before
    lost: Detections  # earlier detections with no successor, where they should now be


def changes(before: Detections, now: Detections, turn: Affine) -> Changes:
    """Compare two answers, given the map from the first picture to the second."""
    before = before.take(~second_guesses(before))
    expected = moved_boxes(before.boxes, turn)
    second = second_guesses(now)
    apart = np.where(second[:, None], np.inf, mismatch(now.boxes, expected))
    fates: list[Fate] = ["second guess" if is_second else "gained" for is_second in second]
    former: list[str | None] = [None] * len(now)
    lost = np.ones(len(before), bool)
    pairs = np.argwhere(apart < 1)
    for present, earlier in pairs[np.argsort(apart[apart < 1], kind="stable")]:
        if former[present] is None and lost[earlier]:
            lost[earlier] = False
            former[present] = before.class_names[before.classes[earlier]]
            fates[present] = "kept" if now.classes[present] == before.classes[earlier] else "relabelled"
    moved = Detections(expected, before.scores, before.classes, before.cells, None, before.class_names, now.size)
    return Changes(fates, former, moved.take(lost))
