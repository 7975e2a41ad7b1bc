"""One object through the full circle, a real pass at every angle."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from eqyolo.explain.subject import Subject, remembered
from eqyolo.progress import Progress, silent

STEP = 5


@dataclass(frozen=True, eq=False)
class Sweep:
    """No threshold applies. Where no cell's box holds the object, the cell under its centre speaks."""

    angles: Float[np.ndarray, " angle"]
    class_index: int  # the chosen class, or else the best at 0°
    scores: Float[np.ndarray, " angle"]  # of that class
    best_classes: Int[np.ndarray, " angle"]
    best_scores: Float[np.ndarray, " angle"]
    boxes: Float[np.ndarray, "angle 4"]

    @property
    def worst_angle(self) -> float:
        return float(self.angles[self.scores.argmin()])


def full_turn(subject: Subject, *, progress: Progress = silent) -> Sweep:
    return _full_turn(replace(subject, selection=subject.turned(0).thing).turned(0), progress=progress)


@remembered
def _full_turn(upright: Subject, *, progress: Progress) -> Sweep:
    angles = np.arange(0, 360, STEP, dtype=float)
    scores, boxes = [], []
    for angle in angles.tolist():
        turned = upright.turned(angle)
        scores.append(turned.observation.scores[:, np.append(turned.answering_cells(), turned.index)].max(axis=1))
        boxes.append(turned.answer.boxes[0])
        progress(len(scores), len(angles))
    table = np.stack(scores)
    chosen = upright.class_index
    return Sweep(angles, chosen, table[:, chosen], table.argmax(axis=1), table.max(axis=1), np.stack(boxes))
