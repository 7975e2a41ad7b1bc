"""From records by picture to scores by trial. The rows are dealt into a file for each trial, and scored one by one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.bootstrap import Bootstrap, share
from eqyolo.audit.measure import Record
from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.ranking import MARK, rank

CASE = np.dtype([("class", "u2"), ("unit", "u1"), ("outcome", "u1"), ("said", "i2"), ("score", "f4"), ("flip", "?")])
CHUNK = 1 << 16


@dataclass(frozen=True, eq=False)
class Scores:
    """One model in one trial. Its classes are those that have labels."""

    ap50: Float[np.ndarray, "class draw"]
    recall: Float[np.ndarray, "class draw"]
    loose_recall: Float[np.ndarray, "class draw"]  # counts poor boxes too
    score: Float[np.ndarray, "class draw"]
    ap50_95: Float[np.ndarray, " class"]
    outcomes: Int[np.ndarray, "class outcome"]
    false_alarms: Int[np.ndarray, " class"]
    flips: int  # objects that are found here or upright, but not in both
    confusions: Counter[tuple[int, int]]  # the label's class and the one said, as the entrant numbers them
    seconds: float  # a picture


class Tally:
    def __init__(self, folder: Path, trials: int, classes: int, bootstrap: Bootstrap) -> None:
        self.folder = folder
        self.bootstrap = bootstrap
        self.labels = np.zeros((classes, bootstrap.units), int)
        self.box_only = 0
        self.seconds = np.zeros(trials)
        self._unwritten: defaultdict[str, bytearray] = defaultdict(bytearray)  # by file

    @property
    def classes(self) -> Int[np.ndarray, " class"]:
        """Those that have labels."""
        return np.flatnonzero(self.labels.any(axis=1))

    def add(self, position: int, record: Record) -> None:
        unit = self.bootstrap.unit_of[position]
        self.labels[:, unit] += np.bincount(record.classes, minlength=len(self.labels))
        self.box_only += int((record.outlined < 0).sum())
        self.seconds += record.seconds / len(self.bootstrap.unit_of)
        cases = np.zeros(record.fates.shape, CASE)
        for field in ("outcome", "said", "score"):
            cases[field] = record.fates[field]
        found = cases["outcome"] == Outcome.FOUND
        cases["class"], cases["unit"], cases["flip"] = record.classes, unit, found != found[0]
        marks = record.marks.copy()
        marks["unit"] = unit
        for trial, (start, stop) in enumerate(pairwise([0, *np.cumsum(record.mark_counts)])):
            self._unwritten[f"{trial}.cases"] += cases[trial].tobytes()
            self._unwritten[f"{trial}.marks"] += marks[start:stop].tobytes()
        if sum(map(len, self._unwritten.values())) > CHUNK * MARK.itemsize:
            self._write()

    def _write(self) -> None:
        while self._unwritten:
            name, rows = self._unwritten.popitem()
            with (self.folder / name).open("ab") as file:
                file.write(rows)

    def scores(self, trial: int, conf: float) -> Scores:
        self._write()
        labels = self.labels[self.classes]
        ranking = rank(lambda: self._marks(trial), labels, self.bootstrap, conf)
        cases: np.ndarray = np.fromfile(self.folder / f"{trial}.cases", CASE)
        rows, outcome = np.searchsorted(self.classes, cases["class"]), cases["outcome"]

        def mean(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(rows * self.bootstrap.units + cases["unit"], values, labels.size).reshape(labels.shape)
            return share(sums @ self.bootstrap.weights.T, labels @ self.bootstrap.weights.T)

        outcomes = np.zeros((len(labels), len(Outcome)), int)
        np.add.at(outcomes, (rows, outcome), 1)
        confused = cases[outcome == Outcome.WRONG_CLASS]
        return Scores(
            ap50=ranking.ap50,
            recall=mean(outcome == Outcome.FOUND),
            loose_recall=mean((outcome == Outcome.FOUND) | (outcome == Outcome.POOR_BOX)),
            score=mean(cases["score"]),
            ap50_95=ranking.ap50_95,
            outcomes=outcomes,
            false_alarms=ranking.false_alarms,
            flips=int(cases["flip"].sum()),
            confusions=Counter(zip(confused["class"].tolist(), confused["said"].tolist(), strict=True)),
            seconds=float(self.seconds[trial]),
        )

    def _marks(self, trial: int) -> Iterator[np.ndarray]:
        """Yield the marks of the classes that have labels, numbered as in `classes`."""
        classes = self.classes
        with (self.folder / f"{trial}.marks").open("rb") as file:
            while len(marks := np.fromfile(file, MARK, CHUNK)):
                marks = marks[np.isin(marks["class"], classes)]
                marks["class"] = np.searchsorted(classes, marks["class"])
                yield marks
