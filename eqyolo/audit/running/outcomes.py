"""What became of each labelled object in one trial: found, or which kind of failure."""

from enum import IntEnum

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.evaluation.matching import IOU_THRESHOLDS, GroundTruth, Matches, overlapping_pairs
from eqyolo.geometry.boxes import box_iou
from eqyolo.geometry.neighbours import Indices, neighbours_between
from eqyolo.geometry.rotated import Corners
from eqyolo.inference.detections import Detections
from eqyolo.inference.tracking import mismatch, reach

ON_OBJECT_IOU = 0.3  # a box this close lies on the object, even if its centre or length is off
FAINTEST = 0.01  # a weaker box gives its object a score only where it matches it


class Outcome(IntEnum):
    """What became of an object. docs/audit.md gives the rules."""

    FOUND = 0
    MISSED = 1
    WRONG_CLASS = 2
    POOR_BOX = 3
    SUPPRESSED = 4

    @property
    def key(self) -> str:
        """Its name in the JSON and the CSV."""
        return self.name.lower()

    @property
    def title(self) -> str:
        """Its name in the report."""
        return self.key.replace("_", " ")


FAILURES = tuple(Outcome)[1:]
OBJECT = np.dtype(
    [
        ("outcome", "u1"),
        ("score", "f4"),  # of the object's own class, also below the threshold; 0 if no box of that class is on it
        ("predicted", "i2"),  # the class of the box that decided the outcome, or -1 if there is none
        ("offset", "f2", 4),  # that box less the label's
    ]
)


def object_outcomes(
    found: Detections, matches: Matches, candidates: Detections, targets: GroundTruth, conf: float
) -> tuple[np.ndarray, Corners | None]:
    """Give each object the first outcome that applies: found, poor box, suppressed, wrong class, missed.

    Args:
        found: The detections of one pass, or of a stack of passes.
        matches: Theirs with `targets`.
        candidates: What scored above `conf` before NMS.
        targets: The labels, stacked likewise.
        conf: The score threshold.

    Returns:
        An `OBJECT` row for each label that is no crowd. If `found` has corners, also those of the box that decided
        each outcome, or NaN.
    """
    result = np.zeros(len(targets), OBJECT)
    corners = None if found.corners is None else np.full((len(targets), 4, 2), np.nan, np.float32)
    result["outcome"], result["predicted"] = Outcome.MISSED, -1
    matched, shown = matches.label[:, 0], found.scores > conf
    result["score"][matched[matched >= 0]] = found.scores[matched >= 0]
    undecided = ~targets.crowd

    def decide(outcome: Outcome, source: Detections, boxes: Indices, objects: Indices) -> None:
        """Give undecided objects this outcome, each by the first of its boxes."""
        objects, first = np.unique(objects, return_index=True)
        boxes, objects = boxes[first][undecided[objects]], objects[undecided[objects]]
        result["outcome"][objects], result["predicted"][objects] = outcome, source.classes[boxes]
        result["offset"][objects] = source.boxes[boxes] - targets.boxes[objects]
        if corners is not None and source.corners is not None:
            corners[objects] = source.corners[boxes]
        if outcome in (Outcome.FOUND, Outcome.POOR_BOX):
            result["score"][objects] = source.scores[boxes]
        undecided[objects] = False

    right = np.flatnonzero(shown & (matched >= 0))
    decide(Outcome.FOUND, found, right, matched[right])
    if undecided.any():
        spare = np.flatnonzero(shown & (matched < 0))
        under = _objects_under(found.take(spare), targets)
        spare, under = spare[under >= 0], under[under >= 0]
        same_class = found.classes[spare] == targets.classes[under]
        decide(Outcome.POOR_BOX, found, spare[same_class], under[same_class])
        decide(Outcome.SUPPRESSED, candidates, *_suppressed(candidates, found.take(shown), targets, undecided))
        decide(Outcome.WRONG_CLASS, found, spare[~same_class], under[~same_class])
        faint = found.take(~shown & (matched < 0) & (found.scores > FAINTEST))
        np.maximum.at(result["score"], *_faint_scores(faint, targets, result["predicted"] != targets.classes))
    return result[~targets.crowd], None if corners is None else corners[~targets.crowd]


def _pass_ids(stack: Detections | GroundTruth) -> Indices:
    return np.zeros(len(stack), int) if stack.pass_ids is None else stack.pass_ids


def _objects_under(found: Detections, targets: GroundTruth) -> Int[np.ndarray, " box"]:
    """Return the object that each box lies on, or -1. Centres decide, since a turned label's shape may be a guess."""

    def distance(box: Indices, label: Indices) -> np.ndarray:
        boxes, truths = found.boxes[box], targets.boxes[label]
        apart, iou = mismatch(boxes, truths), box_iou(boxes, truths)
        return np.where(apart < 1, apart, np.where(iou >= ON_OBJECT_IOU, 2 - iou, np.inf))

    boxes, truths = (each + reach(each)[:, None] * (-1, -1, 1, 1) for each in (found.boxes, targets.boxes))
    box, label = neighbours_between(
        boxes,
        _pass_ids(found),
        truths,
        _pass_ids(targets),
        where=lambda box, label: (distance(box, label) < np.inf) & ~targets.crowd[label],
    )
    order = np.lexsort((label, distance(box, label)))
    box, nearest = np.unique(box[order], return_index=True)
    under = np.full(len(found), -1)
    under[box] = label[order][nearest]
    return under


def _faint_scores(
    faint: Detections, targets: GroundTruth, wanted: Bool[np.ndarray, " label"]
) -> tuple[Indices, Float[np.ndarray, " index"]]:
    """Return objects and the scores of their class's boxes on them, so that a score does not hang on an IoU of 0.5."""
    near = faint.take(np.unique(overlapping_pairs(faint.upright(), targets[wanted], 0)[0]))
    under = _objects_under(near, targets)
    own = (under >= 0) & wanted[under] & (near.classes == targets.classes[under])
    return under[own], near.scores[own]


def _suppressed(
    candidates: Detections, kept: Detections, targets: GroundTruth, undecided: Bool[np.ndarray, " label"]
) -> tuple[Indices, Indices]:
    """Return the candidates that would have matched an undecided object but were removed by NMS, and those objects."""
    box, label, _ = overlapping_pairs(candidates, targets[undecided], IOU_THRESHOLDS[0])
    order = np.argsort(box, kind="stable")
    if len(order):
        survivors = set(_identities(kept))
        order = order[[identity not in survivors for identity in _identities(candidates.take(box[order]))]]
    return box[order], np.flatnonzero(undecided)[label[order]]


def _identities(found: Detections) -> list[tuple[float, ...]]:
    return list(map(tuple, np.column_stack([_pass_ids(found), found.classes, found.scores, found.boxes]).tolist()))
