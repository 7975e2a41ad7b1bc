"""Choosing the objects whose detection depends most on the angle."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqyolo.audit.results import ObjectAtAngle, UnstableObject
from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.running.records import Record
from eqyolo.audit.running.trials import Trial
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Item
from eqyolo.data.labels import Labels
from eqyolo.geometry.rotated import boxes_to_corners
from eqyolo.inference.affine import turning

SHOWN = 6  # for each model
POOL = 200
MIN_SWING = 0.1  # in score
TIE = 1e-4  # scores this close, as Eq-YOLO's are at quarter turns, differ by rounding; the first angle then counts
REPEAT_DISCOUNT = 0.8  # for each object already chosen from the same picture or sequence, and again for its class


@dataclass(frozen=True, eq=False)
class UnstableCandidate:
    """One object's part of a record, at the plain turns."""

    position: int  # of its picture
    group: str
    class_index: int
    box: np.ndarray
    outline_index: int
    rows: np.ndarray  # of `outcomes.OBJECT`
    corners: np.ndarray | None
    found_corners: np.ndarray | None
    worst: int  # among the angles
    instability: float  # the standard deviation of its score


class UnstablePool:
    """Keeps a bounded pool of the least stable objects seen so far, over the plain turns `turned`."""

    def __init__(self, turned: Sequence[Trial]) -> None:
        self.oblique = np.array([trial.oblique for trial in turned])
        self.pool: list[UnstableCandidate] = []

    def add(self, position: int, group: str, record: Record) -> None:
        """Consider the objects of the picture at this position, which belongs to the named group."""
        rows = record.objects[: len(self.oblique)]
        outcome = rows["outcome"]
        # A poor box counts against the model only where the turned label is exact.
        doubtful = (outcome == Outcome.POOR_BOX) & self.oblique[:, None] & (record.outline_index < 0)
        fine = (outcome == Outcome.FOUND) | doubtful
        credit = np.where(fine | (outcome != Outcome.POOR_BOX), rows["score"], 0)
        instability = credit.std(axis=0) * (fine.any(axis=0) & (np.ptp(credit, axis=0) >= MIN_SWING))
        for index in np.argsort(-instability, kind="stable")[:SHOWN]:
            if instability[index] > 0:
                candidate = UnstableCandidate(
                    position,
                    group,
                    int(record.classes[index]),
                    record.boxes[index].copy(),
                    int(record.outline_index[index]),
                    rows[:, index].copy(),
                    None if record.corners is None else record.corners[index].copy(),
                    None if record.found_corners is None else record.found_corners[: len(rows), index].copy(),
                    int((credit[:, index] <= credit[:, index].min() + TIE).argmax()),
                    float(instability[index]),
                )
                self.pool.append(candidate)
        self.pool = sorted(self.pool, key=lambda candidate: -candidate.instability)[:POOL]

    def chosen(self) -> list[UnstableCandidate]:
        """Return up to `SHOWN` objects, least stable first, with a discount on repeats of a sequence or a class."""
        left, chosen = list(self.pool), list[UnstableCandidate]()
        seen: Counter[str | int] = Counter()
        while left and len(chosen) < SHOWN:
            best = max(
                left, key=lambda one: one.instability * REPEAT_DISCOUNT ** (seen[one.group] + seen[one.class_index])
            )
            left.remove(best)
            chosen.append(best)
            seen.update([best.group, best.class_index])
        return sorted(chosen, key=lambda candidate: -candidate.instability)


def describe(
    candidate: UnstableCandidate, audited: AuditedModel, item: Item, turned: Sequence[Trial], settings: AuditSettings
) -> UnstableObject:
    """Return a chosen object with the names of its classes, and its label and its box at each angle."""
    names = audited.classes.data_names
    if candidate.outline_index < 0:
        label = Labels.of_boxes(candidate.box, [0])
    elif candidate.corners is None:
        label = item.labels[np.array([candidate.outline_index])]
    else:
        label = Labels.of_outlines([candidate.corners], [0])
    angles = []
    for index, (trial, row) in enumerate(zip(turned, candidate.rows, strict=True)):
        moved = label.moved(turning((item.width, item.height), trial.angle))
        truth = moved.corners[0] if audited.rotated else boxes_to_corners(moved.boxes[0])
        found = boxes_to_corners(moved.boxes[0] + row["offset"])
        if candidate.found_corners is not None:
            found = candidate.found_corners[index]
        predicted = names[row["predicted"]] if row["predicted"] >= 0 else None
        outcome, score = Outcome(int(row["outcome"])), float(row["score"])
        angles.append(
            ObjectAtAngle(trial.angle, outcome, score, predicted, truth, None if predicted is None else found)
        )
    own_classes = zip(audited.classes.model_names, audited.classes.data_class_of, strict=True)
    return UnstableObject(
        item.name,
        names[candidate.class_index],
        next(name for name, data_class in own_classes if data_class == candidate.class_index),
        tuple(candidate.box.tolist()),
        float(settings.scale or audited.model.default_scale(item.width, item.height)),
        turned[candidate.worst].angle,
        tuple(angles),
    )
