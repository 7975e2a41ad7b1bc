"""Holding one model's detections on one picture against its labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.running.outcomes import object_outcomes
from eqyolo.audit.running.passes import TrialOutput
from eqyolo.audit.running.trials import Plan, Trial
from eqyolo.data.labels import Labels
from eqyolo.evaluation.matching import IOU_THRESHOLDS, GroundTruth, Matches, match
from eqyolo.geometry.boxes import Boxes
from eqyolo.geometry.rotated import Corners
from eqyolo.inference.affine import Size, turning
from eqyolo.inference.detections import Detections
from eqyolo.inference.passes import chunked, stack_passes
from eqyolo.inference.tracking import second_guesses

# A detection, as AP needs it. `right` and `excused` hold a bit for each IoU threshold, the lowest for 0.5. `unit` is
# its picture's in the bootstrap, which is known only once all pictures have been seen.
MATCH = np.dtype([("score", "f4"), ("class", "u2"), ("right", "u2"), ("excused", "u2"), ("unit", "u1")])
BITS = 1 << np.arange(len(IOU_THRESHOLDS))


@dataclass(frozen=True, eq=False)
class Record:
    """All that is kept of one model on one picture. Its objects are the scored labels, less crowds.

    Attributes:
        boxes: Of the objects, in the upright picture.
        classes: Of the objects.
        outline_index: Where among the picture's labels each object's polygon is, or -1 if it has none.
        objects: An `OBJECT` row for each trial and object.
        matches: A `MATCH` row for each detection, trial after trial.
        match_counts: How many of those each trial has.
        seconds: What each trial took.
        corners: The objects' rectangles in the upright picture, if they are matched by rotated IoU.
        found_corners: Likewise, the box that decided each outcome, in the turned picture, or NaN.
        upright_matches: `matches` by upright boxes at the plain turns, if the model is also scored by those.
    """

    boxes: Boxes
    classes: Int[np.ndarray, " object"]
    outline_index: Int[np.ndarray, " object"]
    objects: np.ndarray
    matches: np.ndarray
    match_counts: Int[np.ndarray, " trial"]
    seconds: Float[np.ndarray, " trial"]
    corners: Corners | None = None
    found_corners: Float[np.ndarray, "trial object 4 2"] | None = None
    upright_matches: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _TrialRows:
    """One trial's part of a record."""

    objects: np.ndarray
    found_corners: Corners
    matches: np.ndarray
    upright_matches: np.ndarray
    seconds: float


def make_record(
    audited: AuditedModel, outputs: Iterator[TrialOutput], labels: Labels, size: Size, plan: Plan, conf: float
) -> Record:
    """Match a model's detections in every trial with a picture's labels.

    Args:
        audited: The model.
        outputs: What it gave in each trial, the upright one first.
        labels: The upright picture's.
        size: That picture's width and height.
        plan: The trials.
        conf: The score threshold.
    """
    upright = next(outputs)
    if not audited.labelled:
        found = audited.classes.translate(upright.found, audited.iou)
        labels = _as_labels(found.take(found.scores > conf), audited.rotated)
    chosen = np.flatnonzero(np.isin(labels.classes, audited.scored))
    labels = labels[chosen]
    targets_at = cache(lambda angle: GroundTruth.of(labels, turning(size, angle), audited.rotated))
    by_trial: dict[Trial, _TrialRows] = {}
    for some in chunked(chain([upright], outputs), lambda output: len(output.found) + len(labels)):
        targets = GroundTruth.stack([targets_at(output.trial.angle) for output in some])
        by_trial |= dict(zip((output.trial for output in some), _rows(audited, some, targets, conf), strict=True))
    rows, objects = [by_trial[trial] for trial in plan.trials], ~labels.crowd
    turned = rows[: len(plan.turned)]
    return Record(
        labels.boxes[objects],
        labels.classes[objects],
        np.where(labels.oriented, chosen, -1)[objects],
        np.stack([row.objects for row in rows]),
        np.concatenate([row.matches for row in rows]),
        np.array([len(row.matches) for row in rows]),
        np.array([row.seconds for row in rows]),
        labels.corners[objects] if audited.rotated else None,
        np.stack([row.found_corners for row in rows]) if audited.rotated else None,
        np.concatenate([row.upright_matches for row in turned]) if audited.also_upright else None,
    )


def match_rows(matches: Matches) -> np.ndarray:
    """Return a `MATCH` row for each detection."""
    rows = np.zeros(len(matches.scores), MATCH)
    rows["score"], rows["class"] = matches.scores, matches.classes
    rows["right"], rows["excused"] = (matches.label >= 0) @ BITS, matches.excused @ BITS
    return rows


def _rows(audited: AuditedModel, outputs: Sequence[TrialOutput], targets: GroundTruth, conf: float) -> list[_TrialRows]:
    """Match several trials at once, in one stack."""
    found = audited.classes.translate(stack_passes([output.found for output in outputs]), audited.iou)
    candidates = audited.classes.translate(stack_passes([output.candidates for output in outputs]))
    if not audited.rotated:
        found, candidates = found.upright(), candidates.upright()
    matches, scored = match(found, targets), np.isin(found.classes, audited.scored)
    objects, corners = object_outcomes(found, matches, candidates, targets, conf)
    if corners is None:
        corners = np.full((len(objects), 4, 2), np.nan, np.float32)
    rows = match_rows(matches)[scored]
    upright_rows = match_rows(match(found.upright(), targets))[scored] if audited.also_upright else rows
    starts = np.asarray(found.pass_ids)[scored].searchsorted(np.arange(1, len(outputs)))
    by_object = (np.split(array, len(outputs)) for array in (objects, corners))
    by_detection = (np.split(array, starts) for array in (rows, upright_rows))
    return list(map(_TrialRows, *by_object, *by_detection, [output.seconds for output in outputs]))


def _as_labels(found: Detections, rotated: bool) -> Labels:
    """Take a model's answers for the truth. A second class for a stronger box is then neither right nor wrong."""
    if rotated and found.corners is not None:
        labels = Labels.of_outlines(list(found.corners), found.classes)
    else:
        labels = Labels.of_boxes(found.boxes, found.classes)
    return replace(labels, crowd=second_guesses(found))
