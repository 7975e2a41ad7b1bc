"""How an oriented model fares against each object's own heading: the direction of its long axis in the picture."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from jaxtyping import Float

from eqyolo.audit.results import AxisResult, HeadingResult
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.running.records import Record
from eqyolo.audit.running.trials import Trial
from eqyolo.audit.statistics.bootstrap import AxisSwing, Bootstrap, Draws, Estimate, SampleSize, Swing, share
from eqyolo.geometry.rotated import axis_angle, axis_error, rectangle_sides

MIN_ELONGATION = 1.2  # length over width; in a squarer object, a pixel or two decides which side is the longer
HEADING_STEP = 15
HEADINGS = np.arange(0.0, 180.0, HEADING_STEP)  # the middle of each bin
FEW_CASES = 10  # a heading or an angle with fewer is neither the best nor the worst

SwingType = TypeVar("SwingType", bound=Swing)


def headings(record: Record, trials: Sequence[Trial]) -> Float[np.ndarray, "trial object"]:
    """Return each object's heading in each trial, from 0 to 180 degrees, or NaN if it has no axis."""
    if record.corners is None:
        return np.full((len(trials), len(record.classes)), np.nan)
    length, width = rectangle_sides(record.corners).T
    has_axis = (record.outline_index >= 0) & (length >= MIN_ELONGATION * width)
    return (np.where(has_axis, axis_angle(record.corners), np.nan) + [[trial.angle] for trial in trials]) % 180


def axis_errors(record: Record, trials: Sequence[Trial]) -> Float[np.ndarray, "trial object"]:
    """Return the angle between each object's axis and its box's, from 0 to 90 degrees.

    It is NaN unless the object has an axis, and is found or gets a poor box. `trials` are the record's first ones.
    """
    if record.found_corners is None:
        return np.full((len(trials), len(record.classes)), np.nan)
    errors = axis_error(axis_angle(record.found_corners[: len(trials)]), headings(record, trials))
    outcomes = record.objects["outcome"][: len(trials)]
    return np.where((outcomes == Outcome.FOUND) | (outcomes == Outcome.POOR_BOX), errors, np.nan)


class HeadingCounts:
    """Adds records up by heading and unit, over the plain turns. All classes are pooled.

    Args:
        turned: The plain turns.
        bootstrap: The resamples.
        labelled: If not, the upright trial is left out, where the model agrees with itself by definition.
    """

    def __init__(self, turned: Sequence[Trial], bootstrap: Bootstrap, labelled: bool) -> None:
        self.turned, self.bootstrap, self.first = turned, bootstrap, 0 if labelled else 1
        self.objects = 0
        self.cases, self.found, self.boxed, self.errors = np.zeros((4, len(HEADINGS), bootstrap.units))
        self.boxed_at_angle = np.zeros(len(turned))

    def add(self, position: int, record: Record) -> None:
        """Count the record of the picture at this position."""
        heading, errors = headings(record, self.turned)[self.first :], axis_errors(record, self.turned)[self.first :]
        found = record.objects["outcome"][self.first : len(self.turned)] == Outcome.FOUND
        has_axis, boxed, unit = ~np.isnan(heading), ~np.isnan(errors), self.bootstrap.unit_of[position]
        bins = np.floor(heading[has_axis].round(2) / HEADING_STEP + 0.5).astype(int) % len(HEADINGS)
        sums = (self.cases, has_axis), (self.found, found), (self.boxed, boxed), (self.errors, np.nan_to_num(errors))
        for total, values in sums:
            total[:, unit] += np.bincount(bins, values[has_axis], len(HEADINGS))
        self.objects += int(has_axis[0].sum())
        self.boxed_at_angle[self.first :] += boxed.sum(axis=1)

    def result(self, by_angle: Float[np.ndarray, "angle draw"]) -> AxisResult:
        """Summarise the counts, given the resamples of the axis error at each angle."""
        units = int(self.cases.any(axis=0).sum())
        recall, error = self.bootstrap.ratio(self.found, self.cases), self.bootstrap.ratio(self.errors, self.boxed)
        by_heading = tuple(
            HeadingResult(
                float(HEADINGS[row]),
                int(cases.sum()),
                Estimate.of(recall[row], SampleSize(np.count_nonzero(cases), min(cases.sum(), self.objects))),
                Estimate.of_degrees(error[row], np.count_nonzero(self.boxed[row])),
            )
            for row, cases in enumerate(self.cases)
            if cases.any()
        )
        measured, angles = by_angle[self.first :], np.array([trial.angle for trial in self.turned])
        mean = share(np.nansum(measured, axis=0), (~np.isnan(measured)).sum(axis=0))
        return AxisResult(
            self.objects,
            Estimate.of_degrees(mean, units),
            _swing(AxisSwing, angles, by_angle, self.boxed_at_angle >= FEW_CASES, SampleSize(units)),
            by_heading,
            _swing(AxisSwing, HEADINGS, error, _well_covered(self.boxed, units), SampleSize(units)),
            _swing(Swing, HEADINGS, recall, _well_covered(self.cases, units), SampleSize(units, self.objects or 1)),
        )


def _well_covered(counts: Float[np.ndarray, "heading unit"], units: int) -> np.ndarray:
    """Mark the headings that can be compared. One that rests on a single unit would seem to have no noise."""
    return (counts.sum(axis=1) >= FEW_CASES) & (np.count_nonzero(counts, axis=1) >= min(units, 2))


def _swing(
    kind: type[SwingType], angles: np.ndarray, draws: Draws, chosen: np.ndarray, size: SampleSize
) -> SwingType | None:
    return kind.of(angles[chosen].tolist(), draws[chosen], size) if chosen.sum() > 1 else None
