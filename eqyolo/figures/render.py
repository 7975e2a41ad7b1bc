"""Drawing a `Sheet` with Matplotlib."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from eqyolo.figures.colours import SERIES_COLOURS, colour_table
from eqyolo.figures.sheet import Block, Chart, Diagram, Legend, Sheet, Tile

WIDTH = 9.0  # inches, like every length here
MARGIN = 0.3
LINE = 0.24
GAP = 0.06
ROW_TITLE_WIDTH = 1.25
MAX_TILE = 4.2
CHART_HEIGHT = 3.9
DIAGRAM_HEIGHT = 3.0
LETTERS_ACROSS = 125
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}

_style_lock = threading.Lock()  # Matplotlib's settings belong to the whole process


@contextmanager
def plain_text_style() -> Iterator[None]:
    """Draw so that a `$` in a class's name is a dollar sign."""
    with _style_lock, matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class _Page:
    """Lays things out from the top down. The figure is cropped to them at the end."""

    def __init__(self) -> None:
        self.figure = Figure(figsize=(1, 1))
        self.top = 0.0

    def axes(self, left: float, width: float, height: float, down: float = 0, polar: bool = False) -> Axes:
        return self.figure.add_axes((left, -self.top - down - height, width, height), polar=polar)

    def text(self, words: str, size: float = 9, weight: str = "normal", colour: str = "black") -> None:
        for line in textwrap.wrap(words, LETTERS_ACROSS):
            self.figure.text(0, -self.top, line, va="top", size=size, weight=weight, color=colour)
            self.top += LINE * size / 10


def render_png(sheet: Sheet) -> bytes:
    with plain_text_style():
        page = _Page()
        page.text(sheet.title, 14, "bold")
        page.text(sheet.notice, colour="#555555")
        for block in sheet.blocks:
            page.top += LINE / 2
            page.text(block.title, 10, "bold", "black" if block.side is None else SERIES_COLOURS[block.side])
            _draw_block(page, block)
        page.top += LINE / 2
        for fact in sheet.facts:
            page.text(fact)
        file = io.BytesIO()
        page.figure.savefig(file, format="png", dpi=150, bbox_inches="tight", pad_inches=MARGIN)
    return file.getvalue()


def _draw_block(page: _Page, block: Block) -> None:
    indent = ROW_TITLE_WIDTH if block.row_titles else 0
    pitch = (WIDTH - indent) / block.columns
    page.top += LINE * bool(block.column_titles)
    for row in range(math.ceil(len(block.items) / block.columns)):
        height = 0.0
        for col, item in enumerate(block.items[row * block.columns : (row + 1) * block.columns]):
            left = indent + col * pitch
            if isinstance(item, Tile):
                side = min(pitch - GAP, MAX_TILE)
                axes = page.axes(left, side, side)
                _draw_tile(axes, item)
                if block.column_titles and row == 0:
                    axes.set_title(block.column_titles[col], size=9)
                if block.row_titles and col == 0:
                    axes.set_ylabel(block.row_titles[row], rotation=0, ha="right", va="center")
                height = side + GAP + LINE * bool(item.caption)
            elif isinstance(item, Chart):
                draw_chart(page.axes(left + 0.55, pitch - 0.9, CHART_HEIGHT - 1.5, down=0.5, polar=item.polar), item)
                height = CHART_HEIGHT + 0.7 * bool(item.x_names) if not col else height
            else:
                _draw_diagram(page.axes(0, WIDTH, DIAGRAM_HEIGHT), item)
                height = DIAGRAM_HEIGHT + GAP
        page.top += height
    if block.legend:
        _draw_legend(page.axes(indent, 3, 0.1, down=GAP), block.legend)
        page.top += 2 * LINE


def _draw_tile(axes: Axes, tile: Tile) -> None:
    axes.imshow(tile.picture)
    axes.set(xticks=[], yticks=[], xlabel=tile.caption, frame_on=False)


def draw_chart(axes: Axes, chart: Chart) -> None:
    lines = []
    for series in chart.series:
        x, y, colour = np.array(series.x), np.array(series.y), SERIES_COLOURS[series.colour % len(SERIES_COLOURS)]
        x = np.radians(x) if chart.polar else x
        if series.points_only:
            axes.plot(x, y, "o", color=colour, markersize=3)
            for index, note in enumerate(series.notes or ()):
                if index == 0 or note != (series.notes or [])[index - 1]:
                    axes.annotate(note, (x[index], y[index]), (3, 3), textcoords="offset points", color=colour)
            continue
        if chart.polar:
            x, y = np.append(x, x[:1]), np.append(y, y[:1])
        lines.append((axes.plot(x, y, "--" if series.dashed else "-", color=colour, linewidth=1.5)[0], series.name))
    if chart.threshold is not None:
        span = np.linspace(0, 2 * np.pi, 90) if chart.polar else np.array(axes.get_xlim())
        axes.plot(span, np.full(len(span), chart.threshold), ":", color="grey", linewidth=1)
    if chart.y_range:
        axes.set_ylim(*chart.y_range)
    if chart.polar:
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params("y", labelsize=7, colors="#555555")
    if chart.x_names:
        axes.set_xticks(range(len(chart.x_names)), chart.x_names, rotation=90, size=7)
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid(alpha=0.3)
    below = -0.45 if chart.x_names else -0.13 if chart.polar else -0.2
    axes.legend(
        *zip(*lines, strict=True), loc="upper center", bbox_to_anchor=(0.5, below), ncols=2, frameon=False, fontsize=8
    )


def _draw_diagram(axes: Axes, diagram: Diagram) -> None:
    width, height = 0.7, 0.36
    for start, end in diagram.edges:
        first, second = diagram.nodes[start], diagram.nodes[end]
        axes.plot([first.x, second.x], [first.y, second.y], color="#bbbbbb", linewidth=1, zorder=0)
    for node in diagram.nodes:
        part = width / len(node.values)
        for index, (value, colour) in enumerate(zip(node.values, node.colours, strict=True)):
            left = node.x - width / 2 + index * part
            axes.add_patch(Rectangle((left, node.y - height / 2), part, height, color=colour))
            axes.text(
                left + part / 2,
                node.y,
                f"{value:.2f}",
                ha="center",
                va="center",
                color="white" if value < 0.65 else "black",
            )
        weight = "bold" if node.layer == diagram.chosen else "normal"
        axes.text(node.x, node.y - height / 2 - 0.04, node.layer, ha="center", va="bottom", size=8, weight=weight)
    axes.set(
        xlim=(-0.5, max(node.x for node in diagram.nodes) + 0.5),
        ylim=(max(node.y for node in diagram.nodes) + 0.3, -0.6),
    )
    axes.set_axis_off()


def _draw_legend(axes: Axes, legend: Legend) -> None:
    axes.imshow(colour_table(legend.colour_map)[None], aspect="auto")
    axes.set(yticks=[], frame_on=False)
    axes.set_xticks([0, 255], [legend.low, legend.high])
    axes.text(1.06, 0.5, legend.label, transform=axes.transAxes, va="center")
