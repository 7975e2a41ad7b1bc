"""The geometry of the report's charts. The templates draw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqyolo.audit.bootstrap import Estimate
from eqyolo.audit.results import ModelResult, Remedy

RADIUS = 400  # large, so that whole numbers are precise enough and paths are short
ARC_STEP = 7.5  # between measured angles a curve follows the circle, where a straight chord would suggest a dip
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM = 46, 388, 12, 232


@dataclass(frozen=True)
class PolarCurve:
    line: str  # SVG paths
    band: str
    dots: tuple[tuple[int, int], ...]


def polar_curve(angles: Sequence[float], estimates: Sequence[Estimate]) -> PolarCurve:
    """0° points right and angles run anticlockwise. The centre is 0 and the rim is 1."""
    fine = np.union1d(angles, np.arange(0, 360, ARC_STEP))
    values = [estimate.value for estimate in estimates]

    def ring(radii: Sequence[float]) -> str:
        points = _polar_points(fine, np.interp(fine, angles, radii, period=360))
        return "M" + " ".join(f"{x} {y}" for x, y in points) + "Z"

    lows, highs = zip(*(estimate.interval or (estimate.value,) * 2 for estimate in estimates), strict=True)
    return PolarCurve(ring(values), ring(lows) + ring(highs), _polar_points(np.array(angles), np.array(values)))


def _polar_points(angles: np.ndarray, radii: np.ndarray) -> tuple[tuple[int, int], ...]:
    points = np.round(RADIUS * radii * np.exp(-1j * np.radians(angles)))
    return tuple((int(point.real), int(point.imag)) for point in points)


@dataclass(frozen=True)
class RemedyPoint:
    remedy: Remedy
    x: float
    y: float
    whisker: tuple[float, float] | None


@dataclass(frozen=True)
class RemedyChart:
    """Accuracy against time, which is on a logarithmic axis."""

    series: tuple[tuple[RemedyPoint, ...], ...]  # one for each model
    x_ticks: tuple[tuple[float, float], ...]  # place, seconds
    y_ticks: tuple[tuple[float, float], ...]  # place, mAP50

    @classmethod
    def of(cls, models: Sequence[ModelResult]) -> "RemedyChart":
        remedies = [remedy for model in models for remedy in model.remedies]
        fastest, slowest = min(one.seconds for one in remedies) / 1.6, max(one.seconds for one in remedies) * 1.6
        lowest = min((one.map50.interval or (one.map50.value,))[0] for one in remedies)
        floor_tenths = min(max(math.floor(10 * lowest - 0.2), 0), 8)

        def x(seconds: float) -> float:
            along = math.log(seconds / fastest) / math.log(slowest / fastest)
            return round(PLOT_LEFT + along * (PLOT_RIGHT - PLOT_LEFT), 1)

        def y(map50: float) -> float:
            return round(PLOT_TOP + (1 - map50) / (1 - floor_tenths / 10) * (PLOT_BOTTOM - PLOT_TOP), 1)

        def point(remedy: Remedy) -> RemedyPoint:
            interval = remedy.map50.interval
            whisker = (y(interval[0]), y(interval[1])) if interval else None
            return RemedyPoint(remedy, x(remedy.seconds), y(remedy.map50.value), whisker)

        digits = (1, 2, 5) if slowest / fastest < 200 else (1,)
        times = [digit * 10.0**power for power in range(-4, 5) for digit in digits]
        return cls(
            tuple(tuple(map(point, model.remedies)) for model in models),
            tuple((x(time), time) for time in times if fastest <= time <= slowest),
            tuple(
                (y(tenths / 10), tenths / 10) for tenths in range(10, floor_tenths - 1, -1 if floor_tenths > 3 else -2)
            ),
        )
