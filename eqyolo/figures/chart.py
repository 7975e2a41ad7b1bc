"""Charts as data. Plotly draws them on screen, and Matplotlib for files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eqyolo.figures.colours import SERIES_COLOURS

ARC_STEP = 5  # degrees
MAX_NAME_LENGTH = 40  # letters in a legend's entry

Interval = tuple[float, float]
SeriesKind = Literal["line", "points", "line+points", "bars"]


def shortened(name: str, length: int = MAX_NAME_LENGTH) -> str:
    """Return a name on one line, with its middle left out if it has more than `length` letters."""
    name = " ".join(name.split())
    return name if len(name) <= length else f"{name[: length // 2]}…{name[-((length - 1) // 2) :]}"


@dataclass(frozen=True)
class Series:
    """One curve, set of points or set of bars. Every optional sequence has an entry for each point.

    Attributes:
        name: Its entry in the legend.
        x: Positions; degrees on a polar chart.
        y: Values.
        colour: An index into `SERIES_COLOURS` (0 is the left model, 1 the right), or `#rrggbb`.
        kind: How it is drawn. The bars of one chart stack.
        dashed: Whether its line is dashed.
        intervals: Uncertainty, drawn as a band round a `line` or a polar series, and otherwise as whiskers.
        notes: Words shown on hovering, and written to the CSV.
        labels: Words drawn at the points; empty for none.
        faint: Which bars are drawn pale.
        in_legend: Whether the legend lists it.
    """

    name: str
    x: Sequence[float]
    y: Sequence[float]
    colour: int | str = 0
    kind: SeriesKind = "line"
    dashed: bool = False
    intervals: Sequence[Interval | None] | None = None
    notes: Sequence[str] | None = None
    labels: Sequence[str] | None = None
    faint: Sequence[bool] | None = None
    in_legend: bool = True

    @property
    def hex(self) -> str:
        """Its colour as `#rrggbb`."""
        return self.colour if isinstance(self.colour, str) else SERIES_COLOURS[self.colour % len(SERIES_COLOURS)]

    @property
    def bounds(self) -> tuple[list[float], list[float]]:
        """The lower and the upper end of each point's interval; the point itself where it has none."""
        intervals = self.intervals or [None] * len(self.y)
        ends = [interval or (y, y) for interval, y in zip(intervals, self.y, strict=True)]
        return [low for low, _ in ends], [high for _, high in ends]


@dataclass(frozen=True)
class Chart:
    """Series on one pair of axes.

    Attributes:
        title: Shown above it.
        series: What it plots.
        x_label: The x axis's title.
        y_label: The y axis's title.
        polar: Whether x is an angle in degrees, anticlockwise from the right.
        y_range: The y axis's ends; by default it fits the data.
        x_names: Names for x = 0, 1, 2, …
        x_means: What a click on a point sets.
        threshold: A y value that gets a dotted line.
        x_now: An x value that gets a marker, such as the present angle.
        x_unit: Follows every x value, such as `°`.
        log_x: Whether the x axis is logarithmic.
        x_ticks: The text at each x value that gets a tick; by default round numbers.
        percent: Whether y is a share that is shown as a percentage.
    """

    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    polar: bool = False
    y_range: Interval | None = None
    x_names: Sequence[str] | None = None
    x_means: Literal["angle", "shift", "layer"] | None = None
    threshold: float | None = None
    x_now: float | None = None
    x_unit: str = ""
    log_x: bool = False
    x_ticks: Mapping[float, str] | None = None
    percent: bool = False

    def x_value(self, x: float) -> float | str:
        """Return what a position stands for: its name, if positions have names."""
        return self.x_names[int(x)] if self.x_names else float(x)

    def has_band(self, series: Series) -> bool:
        """Return whether a series has intervals that are drawn as a band, and not as whiskers."""
        return any(series.intervals or ()) and (self.polar or series.kind == "line")

    @property
    def radial_range(self) -> Interval:
        """The values at the centre and at the rim of a polar chart."""
        values = [0.0, *(y for series in self.series for ends in series.bounds for y in ends if math.isfinite(y))]
        return self.y_range or (min(values), max(values) + 0.05 * (max(values) - min(values)) or 1.0)


def closed_ring(angles: Sequence[float], radii: Sequence[float]) -> tuple[list[float], list[float]]:
    """Return a closed polar curve through the points.

    Between them it follows the circle, since a straight chord would suggest a dip that nobody measured.
    """
    if not len(angles):
        return [], []
    fine = np.union1d(np.mod(angles, 360), np.arange(0, 361, ARC_STEP))
    return fine.tolist(), np.interp(fine, angles, radii, period=360).tolist()


@dataclass(frozen=True)
class Node:
    """A layer in a `Diagram`, with a value and a colour for each of the diagram's models."""

    layer: str
    stride: int
    inputs: Sequence[str]
    values: Sequence[float]
    colours: Sequence[str]


@dataclass(frozen=True)
class Diagram:
    """A network. Each layer has a row of its own, so names never meet, and lies in the column of its stride.

    Attributes:
        nodes: The layers, in the order in which they run.
        models: The names of the models whose values the nodes hold.
        chosen: The layer that is highlighted.
    """

    nodes: Sequence[Node]
    models: Sequence[str]
    chosen: str

    @property
    def strides(self) -> list[int]:
        """The stride of each column."""
        return sorted({node.stride for node in self.nodes})

    @property
    def node_width(self) -> float:
        """In columns."""
        return min(0.11 * len(self.strides) * len(self.models), 1.2)

    def boxes(self, model: int) -> tuple[list[float], float]:
        """Return the left edge of one model's part of each node, and the part's width, in columns."""
        width = self.node_width / len(self.models)
        return [self.strides.index(node.stride) - self.node_width / 2 + model * width for node in self.nodes], width

    def edges(self) -> list[tuple[list[float], list[float]]]:
        """Return the columns and rows along each connection. One that skips layers bows out to the right."""
        places = {node.layer: (self.strides.index(node.stride), row) for row, node in enumerate(self.nodes)}
        paths = []
        for node in self.nodes:
            for source in node.inputs:
                (x0, y0), (x1, y1) = places[source], places[node.layer]
                along = np.linspace(0, 1, 2 if y1 - y0 == 1 else 21)
                bow = (self.node_width / 2 + 0.012 * (y1 - y0)) * np.sqrt(np.abs(np.sin(np.pi * along)))
                paths.append(((x0 + (x1 - x0) * along + bow).tolist(), (y0 + (y1 - y0) * along).tolist()))
        return paths
