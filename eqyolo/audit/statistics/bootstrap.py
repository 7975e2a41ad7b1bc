"""How much a metric would move on other pictures of the same kind.

Every metric is computed on the same resamples, so a difference of two metrics is paired by plain subtraction. What is
resampled is a *unit*: a picture, a sequence of pictures, or several of those where there are very many.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.statistics.groups import Group

RESAMPLES = 500
MAX_UNITS = 100  # more groups are dealt at random into this many, which bounds memory and costs little precision
NORMAL_95 = 1.96
STUDENT_95 = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78}  # by degrees of freedom
NEGLIGIBLE = 0.02  # a swing that nobody would act on, however sure it is
OBVIOUS = 0.1  # what a change must reach to be believed where there is no interval
NO_SPREAD = 1e-9

Draws = Float[np.ndarray, "*any draw"]  # the first is the pictures as they are; NaN where a resample has no label


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The resamples that all models and angles share.

    Attributes:
        unit_of: Each picture's unit.
        weights: How often each unit is drawn. The first row is all ones.
    """

    unit_of: Int[np.ndarray, " picture"]
    weights: Float[np.ndarray, "draw unit"]

    @classmethod
    def over(cls, groups: Sequence[Group], seed: int) -> "Bootstrap":
        """Draw resamples that keep each group of pictures together."""
        random, units = np.random.default_rng(seed), min(len(groups), MAX_UNITS)
        unit_of = np.zeros(sum(len(group.members) for group in groups), int)
        for group, place in zip(groups, random.permutation(len(groups)), strict=True):
            unit_of[list(group.members)] = place % units
        resamples = random.multinomial(units, np.full(units, 1 / units), RESAMPLES)
        return cls(unit_of, np.vstack([np.ones(units), resamples]))

    @property
    def units(self) -> int:
        """How many units there are."""
        return self.weights.shape[1]

    def ratio(self, sums: Float[np.ndarray, "*any unit"], counts: Float[np.ndarray, "*any unit"]) -> Draws:
        """Return each resample's total of `sums` over its total of `counts`."""
        return share(sums @ self.weights.T, counts @ self.weights.T)


@dataclass(frozen=True)
class SampleSize:
    """What a metric rests on.

    Attributes:
        units: The independent pictures or sequences that hold its objects.
        objects: How many objects those are.
    """

    units: int
    objects: float = math.inf

    @property
    def widening(self) -> float:
        """A bootstrap of few units is too sure of itself. Student's t and Bessel's correction make up for that."""
        freedom = self.units - 1
        student = STUDENT_95.get(freedom, NORMAL_95 + 2.4 / freedom + 3 / freedom**2)
        return student / NORMAL_95 * math.sqrt(self.units / freedom)

    def margin(self, spread: float) -> float:
        """Return the 95% margin, given the resamples' own.

        Where all units agree, as when every object is found, the resamples do not spread at all. The margin is then
        the share p of objects that could behave otherwise and go unseen: (1 − p)ⁿ = 0.05, the "rule of three".
        """
        return self.widening * spread if spread > NO_SPREAD else 1 - 0.05 ** (1 / self.objects)


@dataclass(frozen=True)
class Estimate:
    """A metric with its uncertainty.

    Attributes:
        value: On the pictures as they are.
        interval: The 95% interval, or None where all the evidence comes from one picture or sequence.
    """

    value: float
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, draws: Draws, size: SampleSize, bounds: tuple[float, float] = (0.0, 1.0)) -> "Estimate":
        """Estimate a metric that lies within `bounds` from its resamples."""
        value = float(draws[0])
        if size.units < 2:
            return cls(value, None)
        margin = size.margin(NORMAL_95 * float(draws[~np.isnan(draws)].std()))
        return cls(value, (max(value - margin, bounds[0]), min(value + margin, bounds[1])))

    @classmethod
    def of_change(cls, draws: Draws, size: SampleSize) -> "Estimate":
        """Estimate a difference of two metrics from its resamples."""
        return cls.of(draws, size, (-1.0, 1.0))

    @classmethod
    def of_degrees(cls, draws: Draws, units: int) -> "Estimate | None":
        """Estimate an axis error from its resamples. There is none if no box had an axis to compare."""
        if np.isnan(draws[0]):
            return None
        from_one_unit = np.nanstd(draws) <= NO_SPREAD
        return cls.of(draws, SampleSize(1 if from_one_unit else units), (0.0, 90.0))

    @property
    def clear(self) -> bool:
        """Whether this change is large enough to matter, and its interval leaves out 0."""
        if self.interval is None:
            return abs(self.value) > OBVIOUS
        return abs(self.value) >= NEGLIGIBLE and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Swing:
    """The gap between a metric's best angle and its worst.

    Attributes:
        best_angle: In degrees. The first, where several tie.
        best: The metric there.
        worst_angle: In degrees. The first, where several tie.
        worst: The metric there.
        noise: The gap that chance alone stays under, 19 times in 20, among this many angles. None without intervals.
    """

    SIGN: ClassVar[int] = 1  # −1 where less is better
    NEGLIGIBLE: ClassVar[float] = NEGLIGIBLE
    OBVIOUS: ClassVar[float] = OBVIOUS

    best_angle: float
    best: float
    worst_angle: float
    worst: float
    noise: float | None

    @classmethod
    def of(
        cls, angles: Sequence[float], draws: Float[np.ndarray, "angle draw"], size: SampleSize, among: int = 1
    ) -> Self:
        """Find the best and the worst angle.

        Args:
            angles: In degrees.
            draws: The metric's resamples at each of them.
            size: What the metric rests on.
            among: How many such swings are looked at together, each of which is another chance of a fluke.
        """
        values = draws[:, 0]
        best, worst = int((cls.SIGN * values).argmax()), int((cls.SIGN * values).argmin())
        gaps = np.ptp(draws[:, 1:] - values[:, None], axis=0)
        gaps = gaps[~np.isnan(gaps)]
        noise = size.margin(float(np.quantile(gaps, 1 - 0.05 / among))) if size.units > 1 and len(gaps) else None
        return cls(angles[best], float(values[best]), angles[worst], float(values[worst]), noise)

    @property
    def size(self) -> float:
        """The gap."""
        return abs(self.best - self.worst)

    @property
    def real(self) -> bool:
        """Whether the gap is large enough to matter, and beyond noise."""
        return self.size >= self.NEGLIGIBLE and self.size > (self.OBVIOUS if self.noise is None else self.noise)


class AxisSwing(Swing):
    """A swing of the axis error, in degrees. The best angle has the least error."""

    SIGN, NEGLIGIBLE, OBVIOUS = -1, 3.0, 10.0


def share(part: Draws, whole: Draws) -> Draws:
    """Divide, with NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def class_mean(draws: Float[np.ndarray, "class draw"]) -> Float[np.ndarray, " draw"]:
    """Average over the classes that have labels in each resample."""
    return share(np.nansum(draws, axis=0), (~np.isnan(draws)).sum(axis=0))
