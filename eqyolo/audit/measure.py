"""Holding one model's answers on one picture against its labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.entrants import Entrant
from eqyolo.audit.outcomes import fates
from eqyolo.audit.passes import Answer
from eqyolo.audit.ranking import marks_of
from eqyolo.audit.trials import Plan
from eqyolo.data.labels import Labels
from eqyolo.evaluation.matching import match
from eqyolo.inference.affine import Size, turning
from eqyolo.inference.boxes import Boxes
from eqyolo.inference.detections import Detections
from eqyolo.inference.stacks import class_of, sheet_of, stack, stack_classes, stackfuls
from eqyolo.inference.tracking import second_guesses


@dataclass(frozen=True, eq=False)
class Record:
    """All that is kept of one model on one picture. Its objects are the scored labels, less crowds."""

    boxes: Boxes  # of the objects, in the upright picture
    classes: Int[np.ndarray, " object"]
    outlined: Int[np.ndarray, " object"]  # where in the picture's labels its polygon is, or -1 if it has none
    fates: np.ndarray  # trial × object, of outcomes.FATE
    marks: np.ndarray  # of ranking.MARK: the detections, trial after trial
    mark_counts: Int[np.ndarray, " trial"]
    seconds: Float[np.ndarray, " trial"]


def measure(entrant: Entrant, answers: Iterator[Answer], labels: Labels, size: Size, plan: Plan, conf: float) -> Record:
    """`size` is the upright picture's."""
    chosen = np.flatnonzero(np.isin(labels.classes, entrant.scored))
    labels, upright = labels[chosen], next(answers)
    if not entrant.labelled:
        found = entrant.classes.translate(upright.found, entrant.iou)
        labels = as_labels(found.take(found.scores > conf))
    boxes_at = cache(lambda angle: labels.moved(turning(size, angle)).boxes)
    by_trial = {}
    for some in stackfuls(chain([upright], answers), lambda answer: len(answer.found) + len(labels)):
        judged = _judged(entrant, some, [boxes_at(answer.trial.angle) for answer in some], labels, conf)
        for answer, (own_fates, own_marks) in zip(some, judged, strict=True):
            by_trial[answer.trial] = own_fates, own_marks, answer.seconds
    all_fates, marks, seconds = zip(*(by_trial[trial] for trial in plan.trials), strict=True)
    outlined = np.array([-1 if outline is None else chosen[at] for at, outline in enumerate(labels.outlines)], int)
    objects = ~labels.crowd
    return Record(
        labels.boxes[objects],
        labels.classes[objects],
        outlined[objects],
        np.stack(all_fates),
        np.concatenate(marks),
        np.array([len(part) for part in marks]),
        np.array(seconds),
    )


def _judged(
    entrant: Entrant, answers: Sequence[Answer], turned_boxes: Sequence[Boxes], labels: Labels, conf: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each answer's FATEs and MARKs. They are worked out in one stack."""
    count, class_count = len(answers), len(entrant.classes.data_names)
    found = entrant.classes.translate(stack([answer.found for answer in answers]), entrant.iou)
    candidates = entrant.classes.translate(stack([answer.candidates for answer in answers]))
    truth = Labels.of_boxes(np.concatenate(turned_boxes), stack_classes([labels.classes] * count, class_count))
    truth = replace(truth, crowd=np.tile(labels.crowd, count))
    matches, classes = match(found, truth), class_of(found)
    scored = np.isin(classes, entrant.scored)
    marks = marks_of(replace(matches, classes=classes))[scored]
    starts = sheet_of(found)[scored].searchsorted(np.arange(1, count))
    return zip(np.split(fates(found, matches, candidates, truth, conf), count), np.split(marks, starts), strict=True)


def as_labels(found: Detections) -> Labels:
    """Take a model's answers for the truth. A second class for a stronger box is then neither right nor wrong."""
    return replace(Labels.of_boxes(found.boxes, found.classes), crowd=second_guesses(found))
