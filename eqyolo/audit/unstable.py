"""Choosing the objects whose detection depends most on the angle."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqyolo.audit.measure import Record
from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.trials import Trial

SHOWN = 6  # for each model
POOL = 200
MIN_SWING = 0.1  # in score
TIE = 1e-4  # scores this close, as Eq-YOLO's are at quarter turns, differ by rounding; the first angle then counts
REPEAT_DISCOUNT = 0.8  # for each object already chosen from the same picture or sequence, and again for its class


@dataclass(frozen=True, eq=False)
class Suspect:
    position: int  # of its picture
    group: str
    class_index: int
    box: np.ndarray
    outlined: int
    fates: np.ndarray  # at each angle
    worst: int  # among the angles
    instability: float


class Suspects:
    """Keeps a bounded pool of the least stable objects seen so far."""

    def __init__(self, turned: Sequence[Trial]) -> None:
        self.oblique = np.array([trial.oblique for trial in turned])
        self.pool: list[Suspect] = []

    def add(self, position: int, group: str, record: Record) -> None:
        fates = record.fates[: len(self.oblique)]
        outcome = fates["outcome"]
        # A poor box counts against the model only where the turned label is exact.
        doubtful = (outcome == Outcome.POOR_BOX) & self.oblique[:, None] & (record.outlined < 0)
        fine = (outcome == Outcome.FOUND) | doubtful
        credit = np.where(fine | (outcome != Outcome.POOR_BOX), fates["score"], 0)
        instability = credit.std(axis=0) * (fine.any(axis=0) & (np.ptp(credit, axis=0) >= MIN_SWING))
        for index in np.argsort(-instability, kind="stable")[:SHOWN]:
            if instability[index] > 0:
                suspect = Suspect(
                    position,
                    group,
                    int(record.classes[index]),
                    record.boxes[index].copy(),
                    int(record.outlined[index]),
                    fates[:, index].copy(),
                    int((credit[:, index] <= credit[:, index].min() + TIE).argmax()),
                    float(instability[index]),
                )
                self.pool.append(suspect)
        self.pool = sorted(self.pool, key=lambda suspect: -suspect.instability)[:POOL]

    def chosen(self) -> list[Suspect]:
        """Return the least stable first, but not one car in six frames of a video."""
        left, chosen = list(self.pool), list[Suspect]()
        seen: Counter[str | int] = Counter()
        while left and len(chosen) < SHOWN:
            best = max(
                left, key=lambda one: one.instability * REPEAT_DISCOUNT ** (seen[one.group] + seen[one.class_index])
            )
            left.remove(best)
            chosen.append(best)
            seen.update([best.group, best.class_index])
        return sorted(chosen, key=lambda suspect: -suspect.instability)
