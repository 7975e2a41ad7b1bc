"""A figure as data: tiles, charts and legends, with the numbers behind them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.files import csv_text, write_file


@dataclass(frozen=True)
class Legend:
    colour_map: str
    low: str
    high: str
    label: str


@dataclass(frozen=True, eq=False)
class Tile:
    picture: Picture
    caption: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    x: list[float]
    y: list[float]
    colour: int  # 0 is the left model's, 1 the right one's
    dashed: bool = False
    notes: list[str] | None = None  # a word for each point
    points_only: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    series: list[Series]
    x_label: str = ""
    y_label: str = ""
    polar: bool = False  # x is an angle in degrees
    y_range: tuple[float, float] | None = None
    x_names: list[str] | None = None  # for x = 0, 1, 2, …
    x_means: Literal["angle", "shift", "layer"] | None = None  # what a click on the chart sets
    threshold: float | None = None


@dataclass(frozen=True)
class Node:
    layer: str
    x: float
    y: float
    values: list[float]  # one for each model
    colours: list[str]


@dataclass(frozen=True)
class Diagram:
    """The network, with a value for each layer."""

    nodes: list[Node]
    edges: list[tuple[int, int]]
    chosen: str


@dataclass(frozen=True)
class Block:
    title: str
    items: Sequence[Tile | Chart | Diagram]
    columns: int
    side: int | None = None  # which model it belongs to
    column_titles: Sequence[str] = ()
    row_titles: Sequence[str] = ()
    legend: Legend | None = None


@dataclass(frozen=True, eq=False)
class Sheet:
    title: str
    notice: str  # one line that says what to look for
    blocks: list[Block]
    arrays: dict[str, np.ndarray]
    facts: list[str] = field(default_factory=list)
    chosen: dict[str, object] = field(default_factory=dict)  # what the view settled where the options left it open

    @property
    def charts(self) -> list[Chart]:
        return [item for block in self.blocks for item in block.items if isinstance(item, Chart)]

    def png(self) -> bytes:
        from eqyolo.figures.render import render_png  # Matplotlib's drawing half is slow to import

        return render_png(self)

    def npz(self) -> bytes:
        file = io.BytesIO()
        arrays: dict[str, Any] = self.arrays
        np.savez_compressed(file, **arrays)
        return file.getvalue()

    def csv(self) -> str:
        """Return the charts' points, one a row."""
        rows: list[Sequence[object]] = [("chart", "series", "x", "y", "note")]
        for chart in self.charts:
            for series in chart.series:
                for x, y, note in zip(series.x, series.y, series.notes or [""] * len(series.x), strict=True):
                    rows.append((chart.title, series.name, chart.x_names[int(x)] if chart.x_names else x, y, note))
        return csv_text(rows)

    def save(self, folder: str | Path, name: str) -> list[Path]:
        """Write NAME.png and NAME.npz, and NAME.csv if there are charts."""
        files: dict[str, bytes | str] = {"png": self.png(), "npz": self.npz()}
        if self.charts:
            files["csv"] = self.csv()
        paths = [Path(folder) / f"{name}.{suffix}" for suffix in files]
        for path, contents in zip(paths, files.values(), strict=True):
            write_file(path, contents)
        return paths
