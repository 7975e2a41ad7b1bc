"""What became of each labelled object in one trial: found, or which kind of failure."""

from enum import IntEnum

import numpy as np
from jaxtyping import Int

from eqyolo.data.labels import Labels
from eqyolo.evaluation.matching import IOU_THRESHOLDS, Matches, overlapping_pairs
from eqyolo.inference.boxes import overlaps
from eqyolo.inference.detections import Detections
from eqyolo.inference.neighbours import Indices, neighbours_between
from eqyolo.inference.stacks import class_of, sheet_of
from eqyolo.inference.tracking import mismatch, reach

ON_OBJECT_OVERLAP = 0.3  # a box this close is about the object, even if its centre or length is off
FAINTEST = 0.01  # a weaker box gives its object a score only where it answers it


class Outcome(IntEnum):
    FOUND = 0
    MISSED = 1
    WRONG_CLASS = 2
    POOR_BOX = 3
    SUPPRESSED = 4

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def title(self) -> str:
        return self.key.replace("_", " ")


FAILURES = tuple(Outcome)[1:]
FATE = np.dtype(
    [
        ("outcome", "u1"),
        ("score", "f4"),  # of the object's own class, also below the threshold; 0 if no box of that class is on it
        ("said", "i2"),  # the class of the box that decided the outcome, or -1 if there is none
        ("offset", "f2", 4),  # that box less the label's
    ]
)


def fates(found: Detections, matches: Matches, candidates: Detections, labels: Labels, conf: float) -> np.ndarray:
    """Return a FATE for each label that is no crowd. `candidates` scored above `conf` before suppression.

    The first that applies: found; a poor box of its class lies on it; a right box was suppressed; a box of another
    class lies on it; missed. The detections and the labels may be stacks.
    """
    result, class_count = np.zeros(len(labels), FATE), len(found.class_names)
    result["outcome"], result["said"] = Outcome.MISSED, -1
    answered, shown = matches.label[:, 0], found.scores > conf
    result["score"][answered[answered >= 0]] = found.scores[answered >= 0]
    open_cases = ~labels.crowd

    def settle(outcome: Outcome, source: Detections, boxes: np.ndarray, objects: np.ndarray) -> None:
        """Give open objects this outcome, each by the first of its boxes."""
        objects, first = np.unique(objects, return_index=True)
        boxes, objects = boxes[first][open_cases[objects]], objects[open_cases[objects]]
        result["outcome"][objects], result["said"][objects] = outcome, class_of(source)[boxes]
        result["offset"][objects] = source.boxes[boxes] - labels.boxes[objects]
        if outcome in (Outcome.FOUND, Outcome.POOR_BOX):
            result["score"][objects] = source.scores[boxes]
        open_cases[objects] = False

    right = np.flatnonzero(shown & (answered >= 0))
    settle(Outcome.FOUND, found, right, answered[right])
    if open_cases.any():
        spare = np.flatnonzero(shown & (answered < 0))
        under = _objects_under(found.take(spare), labels)
        spare, under = spare[under >= 0], under[under >= 0]
        same_class = found.classes[spare] == labels.classes[under]
        settle(Outcome.POOR_BOX, found, spare[same_class], under[same_class])
        settle(Outcome.SUPPRESSED, candidates, *_suppressed(candidates, found.take(shown), labels, open_cases))
        settle(Outcome.WRONG_CLASS, found, spare[~same_class], under[~same_class])
        faint = found.take(~shown & (answered < 0) & (found.scores > FAINTEST))
        np.maximum.at(result["score"], *_faint_scores(faint, labels, result["said"] != labels.classes % class_count))
    return result[~labels.crowd]


def _objects_under(found: Detections, labels: Labels) -> Int[np.ndarray, " box"]:
    """Return the object that each box is about, or -1. Centres decide, since a turned label's shape may be a guess."""

    def distance(box: Indices, label: Indices) -> np.ndarray:
        boxes, truths = found.boxes[box], labels.boxes[label]
        apart, overlap = mismatch(boxes, truths), overlaps(boxes, truths)
        return np.where(apart < 1, apart, np.where(overlap >= ON_OBJECT_OVERLAP, 2 - overlap, np.inf))

    boxes, truths = (each + reach(each)[:, None] * (-1, -1, 1, 1) for each in (found.boxes, labels.boxes))
    box, label = neighbours_between(
        boxes,
        sheet_of(found),
        truths,
        labels.classes // len(found.class_names),
        where=lambda box, label: (distance(box, label) < np.inf) & ~labels.crowd[label],
    )
    order = np.lexsort((label, distance(box, label)))
    box, nearest = np.unique(box[order], return_index=True)
    under = np.full(len(found), -1)
    under[box] = label[order][nearest]
    return under


def _faint_scores(faint: Detections, labels: Labels, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return objects and the scores of their class's boxes on them, so that a score does not hang on an IoU of 0.5."""
    near = faint.take(np.unique(overlapping_pairs(faint, labels[wanted], 0)[0]))
    under = _objects_under(near, labels)
    own = (under >= 0) & wanted[under] & (near.classes == labels.classes[under])
    return under[own], near.scores[own]


def _suppressed(
    candidates: Detections, kept: Detections, labels: Labels, open_cases: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates that would have answered an open object but did not survive, and those objects."""
    box, label, _ = overlapping_pairs(candidates, labels[open_cases], IOU_THRESHOLDS[0])
    order = np.argsort(box, kind="stable")
    if len(order):
        survivors = set(_identities(kept))
        order = order[[identity not in survivors for identity in _identities(candidates.take(box[order]))]]
    return box[order], np.flatnonzero(open_cases)[label[order]]


def _identities(found: Detections) -> list[tuple[int, ...]]:
    return list(map(tuple, np.column_stack([found.cells, found.classes]).tolist()))
