"""From records by picture to scores by trial. The rows are dealt into a file for each trial, and scored one by one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.running.records import MATCH, Record
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.statistics.bootstrap import Bootstrap
from eqyolo.audit.statistics.headings import axis_errors
from eqyolo.audit.statistics.precision import rank

# One object in one trial. `flip` says that it is found either here or upright, but not in both.
CASE = np.dtype(
    [
        *(("class", "u2"), ("unit", "u1"), ("outcome", "u1"), ("predicted", "i2")),
        *(("score", "f4"), ("axis_error", "f4"), ("flip", "?")),
    ]
)
CHUNK = 1 << 16


@dataclass(frozen=True, eq=False)
class Scores:
    """One model in one trial. Its classes are those that have labels."""

    ap50: Float[np.ndarray, "class draw"]
    recall: Float[np.ndarray, "class draw"]
    loose_recall: Float[np.ndarray, "class draw"]  # counts poor boxes too
    score: Float[np.ndarray, "class draw"]
    axis_error: Float[np.ndarray, "class draw"] | None  # None if no box had an axis to compare
    ap50_95: Float[np.ndarray, " class"]
    outcomes: Int[np.ndarray, "class outcome"]
    false_alarms: Int[np.ndarray, " class"]
    flips: int
    confusions: Counter[tuple[int, int]]  # the label's class and the predicted one, as the records number them
    seconds: float  # a picture


class MatchCounts:
    """Adds one model's records up.

    Args:
        folder: An empty one, for the files.
        plan: The trials.
        classes: How many the records number.
        bootstrap: The resamples.
    """

    def __init__(self, folder: Path, plan: Plan, classes: int, bootstrap: Bootstrap) -> None:
        self.folder, self.plan, self.bootstrap = folder, plan, bootstrap
        self.labels = np.zeros((classes, bootstrap.units), int)
        self.box_only = 0
        self.seconds = np.zeros(len(plan.trials))
        self._unwritten: defaultdict[str, bytearray] = defaultdict(bytearray)  # by file

    @property
    def classes(self) -> Int[np.ndarray, " class"]:
        """Those that have labels."""
        return np.flatnonzero(self.labels.any(axis=1))

    def add(self, position: int, record: Record) -> None:
        """Count the record of the picture at this position."""
        unit = self.bootstrap.unit_of[position]
        self.labels[:, unit] += np.bincount(record.classes, minlength=len(self.labels))
        self.box_only += int((record.outline_index < 0).sum())
        self.seconds += record.seconds / len(self.bootstrap.unit_of)
        cases = np.zeros(record.objects.shape, CASE)
        for field in ("outcome", "predicted", "score"):
            cases[field] = record.objects[field]
        found = cases["outcome"] == Outcome.FOUND
        cases["class"], cases["unit"], cases["flip"] = record.classes, unit, found != found[0]
        cases["axis_error"] = axis_errors(record, self.plan.trials)
        for trial, rows in enumerate(cases):
            self._unwritten[f"{trial}.cases"] += rows.tobytes()
        self._deal("matches", record.matches, record.match_counts, unit)
        if record.upright_matches is not None:
            self._deal("upright", record.upright_matches, record.match_counts[: len(self.plan.turned)], unit)
        if sum(map(len, self._unwritten.values())) > CHUNK * MATCH.itemsize:
            self._write()

    def scores(self, trial: int, conf: float) -> Scores:
        """Return the scores of the trial at this place in the plan, for the score threshold `conf`."""
        self._write()
        labels = self.labels[self.classes]
        ranking = rank(lambda: self._matches(f"{trial}.matches"), labels, self.bootstrap, conf)
        cases: np.ndarray = np.fromfile(self.folder / f"{trial}.cases", CASE)
        rows, outcome = np.searchsorted(self.classes, cases["class"]), cases["outcome"]

        def sums(values: np.ndarray) -> Float[np.ndarray, "class unit"]:
            return np.bincount(rows * self.bootstrap.units + cases["unit"], values, labels.size).reshape(labels.shape)

        outcomes = np.zeros((len(labels), len(Outcome)), int)
        np.add.at(outcomes, (rows, outcome), 1)
        confused, has_error = cases[outcome == Outcome.WRONG_CLASS], ~np.isnan(cases["axis_error"])
        ratio = self.bootstrap.ratio
        return Scores(
            ap50=ranking.ap50,
            recall=ratio(sums(outcome == Outcome.FOUND), labels),
            loose_recall=ratio(sums((outcome == Outcome.FOUND) | (outcome == Outcome.POOR_BOX)), labels),
            score=ratio(sums(cases["score"]), labels),
            axis_error=ratio(sums(np.nan_to_num(cases["axis_error"])), sums(has_error)) if has_error.any() else None,
            ap50_95=ranking.ap50_95,
            outcomes=outcomes,
            false_alarms=ranking.false_alarms,
            flips=int(cases["flip"].sum()),
            confusions=Counter(zip(confused["class"].tolist(), confused["predicted"].tolist(), strict=True)),
            seconds=float(self.seconds[trial]),
        )

    def upright_ap50(self, trial: int) -> Float[np.ndarray, "class draw"]:
        """Return a plain turn's AP50 by upright boxes, for records that have `upright_matches`."""
        self._write()
        return rank(lambda: self._matches(f"{trial}.upright"), self.labels[self.classes], self.bootstrap, 1).ap50

    def _deal(self, suffix: str, matches: np.ndarray, counts: np.ndarray, unit: int) -> None:
        matches = matches.copy()
        matches["unit"] = unit
        for trial, (start, stop) in enumerate(pairwise([0, *np.cumsum(counts)])):
            self._unwritten[f"{trial}.{suffix}"] += matches[start:stop].tobytes()

    def _write(self) -> None:
        while self._unwritten:
            name, rows = self._unwritten.popitem()
            with (self.folder / name).open("ab") as file:
                file.write(rows)

    def _matches(self, name: str) -> Iterator[np.ndarray]:
        """Yield a file's rows of the classes that have labels, numbered as in `classes`."""
        classes = self.classes
        with (self.folder / name).open("rb") as file:
            while len(rows := np.fromfile(file, MATCH, CHUNK)):
                rows = rows[np.isin(rows["class"], classes)]
                rows["class"] = np.searchsorted(classes, rows["class"])
                yield rows
