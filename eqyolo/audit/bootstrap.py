"""How much a figure would move on other pictures of the same kind.

Every figure is computed on the same resamples, so a difference of two figures is paired by plain subtraction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.groups import Group

RESAMPLES = 500
MAX_UNITS = 100  # more groups are dealt at random into this many, which bounds memory and costs little precision
NORMAL_95 = 1.96
STUDENT_95 = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78}  # by degrees of freedom
NEGLIGIBLE = 0.02  # a swing that nobody would act on, however sure it is
OBVIOUS = 0.1  # what a change must reach to be believed where there is no interval

Draws = Float[np.ndarray, "*any draw"]  # the first is the pictures as they are; NaN where a resample has no label


@dataclass(frozen=True, eq=False)
class Bootstrap:
    unit_of: Int[np.ndarray, " picture"]
    weights: Float[np.ndarray, "draw unit"]  # how often each unit is drawn

    @classmethod
    def over(cls, groups: Sequence[Group], seed: int) -> "Bootstrap":
        random, units = np.random.default_rng(seed), min(len(groups), MAX_UNITS)
        unit_of = np.zeros(sum(len(group.members) for group in groups), int)
        for group, place in zip(groups, random.permutation(len(groups)), strict=True):
            unit_of[list(group.members)] = place % units
        resamples = random.multinomial(units, np.full(units, 1 / units), RESAMPLES)
        return cls(unit_of, np.vstack([np.ones(units), resamples]))

    @property
    def units(self) -> int:
        return self.weights.shape[1]


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. There is none where all the evidence comes from one picture or sequence."""

    value: float
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, draws: Draws, units: int, lowest: float = 0.0) -> "Estimate":
        value = float(draws[0])
        if units < 2:
            return cls(value, None)
        reach = NORMAL_95 * _widening(units) * float(draws[~np.isnan(draws)].std())
        return cls(value, (max(value - reach, lowest), min(value + reach, 1.0)))

    @classmethod
    def of_change(cls, draws: Draws, units: int) -> "Estimate":
        return cls.of(draws, units, lowest=-1.0)

    @property
    def clear(self) -> bool:
        """Whether this change is large enough to matter, and its interval leaves out 0."""
        if self.interval is None:
            return abs(self.value) > OBVIOUS
        return abs(self.value) >= NEGLIGIBLE and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Swing:
    """The gap between a figure's best angle and its worst."""

    best_angle: float
    best: float
    worst_angle: float
    worst: float
    noise: float | None  # the gap that chance alone stays under, 19 times in 20, among this many angles

    @classmethod
    def of(cls, angles: Sequence[float], draws: Float[np.ndarray, "angle draw"], units: int, among: int = 1) -> "Swing":
        """`among` is how many such swings are looked at together, each of which is another chance of a fluke."""
        values = draws[:, 0]
        best, worst = int(values.argmax()), int(values.argmin())
        gaps = np.ptp(draws[:, 1:] - values[:, None], axis=0)
        noise = _widening(units) * float(np.nanquantile(gaps, 1 - 0.05 / among)) if units > 1 else None
        return cls(angles[best], float(values[best]), angles[worst], float(values[worst]), noise)

    @property
    def size(self) -> float:
        return self.best - self.worst

    @property
    def real(self) -> bool:
        return self.size >= NEGLIGIBLE and self.size > (OBVIOUS if self.noise is None else self.noise)


def _widening(units: int) -> float:
    """A bootstrap of few units is too sure of itself. Student's t and Bessel's correction make up for that."""
    freedom = units - 1
    student = STUDENT_95.get(freedom, NORMAL_95 + 2.4 / freedom + 3 / freedom**2)
    return student / NORMAL_95 * math.sqrt(units / freedom)


def share(part: Draws, whole: Draws) -> Draws:
    return part / np.where(whole > 0, whole, np.nan)


def class_mean(draws: Float[np.ndarray, "class draw"]) -> Float[np.ndarray, " draw"]:
    """Average over the classes that have labels in each resample."""
    return share(np.nansum(draws, axis=0), (~np.isnan(draws)).sum(axis=0))
