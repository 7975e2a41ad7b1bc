"""Drawing blocks with Matplotlib, as PNG, SVG or PDF."""

import io
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, MultipleLocator, PercentFormatter

from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.chart import Chart, Diagram, Series, closed_ring, shortened
from eqyolo.figures.colours import SERIES_COLOURS, colour_table, ink_on
from eqyolo.figures.fonts import drawable, families_for

WIDTH = 9.0  # inches, like every length here
MARGIN = 0.2
LINE = 0.24
GAP = 0.06
ROW_TITLE_WIDTH = 1.25
MAX_THUMBNAIL = 4.2
PLOT_HEIGHT = 2.4
DIAGRAM_ROW = 0.21
LETTERS_ACROSS = 125
DPI = 150
QUIET = "#555555"
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}

_style_lock = threading.Lock()  # Matplotlib's settings belong to the whole process


@contextmanager
def plain_text_style() -> Iterator[None]:
    """Draw with Matplotlib's defaults, and so that a `$` in a class's name is a dollar sign."""
    with _style_lock, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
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
        for line in textwrap.wrap(words, round(LETTERS_ACROSS * 9 / size), break_on_hyphens=False):
            self.figure.text(0, -self.top, line, va="top", size=size, weight=weight, color=colour)
            self.top += LINE * size / 10


def render(blocks: Sequence[Block], format: str, title: str = "", notice: str = "", facts: Sequence[str] = ()) -> bytes:
    """Return a figure's file.

    Args:
        blocks: What it shows, from the top down.
        format: `png`, `svg` or `pdf`.
        title: The heading.
        notice: A line under the heading.
        facts: Lines at the foot.
    """
    with plain_text_style():
        page = _Page()
        page.text(title, 14, "bold")
        page.text(notice, colour=QUIET)
        for block in blocks:
            page.top += LINE / 2
            page.text(block.title, 10, "bold", "black" if block.side is None else SERIES_COLOURS[block.side])
            _draw_block(page, block)
        page.top += LINE / 2
        for fact in facts:
            page.text(fact)
        _choose_fonts(page.figure)
        file = io.BytesIO()
        page.figure.savefig(file, format=format, dpi=DPI, bbox_inches="tight", pad_inches=MARGIN)
    return file.getvalue()


def _choose_fonts(figure: Figure) -> None:
    for text in figure.findobj(Text):
        text.set_text(drawable(text.get_text()))
        if not text.get_text().isascii():
            text.set_fontfamily(families_for(text.get_text()))


def _draw_block(page: _Page, block: Block) -> None:
    indent = ROW_TITLE_WIDTH if block.row_titles else 0
    pitch = (WIDTH - indent) / block.columns
    page.top += LINE * bool(block.column_titles)
    for row, items in enumerate(block.rows):
        heights = []
        for col, item in enumerate(items):
            left = indent + col * pitch
            if isinstance(item, Thumbnail):
                side = min(pitch - GAP, MAX_THUMBNAIL)
                axes = page.axes(left, side, side)
                axes.imshow(item.picture)
                axes.set(xticks=[], yticks=[], xlabel=item.caption, frame_on=False)
                if block.column_titles and row == 0:
                    axes.set_title(block.column_titles[col], size=9)
                if block.row_titles and col == 0:
                    axes.set_ylabel(block.row_titles[row], rotation=0, ha="right", va="center")
                heights.append(side + GAP + LINE * bool(item.caption))
            elif isinstance(item, Chart):
                heights.append(_place_chart(page, item, left, pitch))
            else:
                height = DIAGRAM_ROW * len(item.nodes)
                _draw_diagram(page.axes(left + 1.3, min(pitch - 1.5, 5), height, down=2 * LINE), item)
                heights.append(height + 2.5 * LINE)
        page.top += max(heights)
    if block.legend:
        _draw_legend(page.axes(indent + 0.15, 3, 0.1, down=GAP), block.legend)
        page.top += 2 * LINE


def _place_chart(page: _Page, chart: Chart, left: float, width: float) -> float:
    """Draw a chart with its legend below it, and return the height of both."""
    above = 0.1 + LINE * bool(chart.title) + 0.2 * chart.polar
    names = 0.055 * max(len(shortened(name, 24)) for name in chart.x_names) if chart.x_names else 0
    below = 0.3 + names + 0.2 * bool(chart.x_label)
    axes = page.axes(left + 0.55, width - 0.8, PLOT_HEIGHT, down=above, polar=chart.polar)
    entries = _draw_chart(axes, replace(chart, title=shortened(chart.title, int(width * 11))))
    columns = 1
    if entries:
        handles, labels = zip(*entries, strict=True)
        columns = max(int(width / (0.6 + 0.065 * max(map(len, labels)))), 1)
        anchor = (0.5, -below / PLOT_HEIGHT)
        axes.legend(
            handles, labels, loc="upper center", bbox_to_anchor=anchor, ncols=columns, frameon=False, fontsize=8
        )
    return above + PLOT_HEIGHT + below + 0.18 * -(-len(entries) // columns) + 0.15


def _draw_chart(axes: Axes, chart: Chart) -> list[tuple[Any, str]]:
    """Return the legend's entries."""
    stacked: dict[float, float] = {}
    handles = [
        _draw_bars(axes, series, stacked) if series.kind == "bars" else _draw_series(axes, chart, series)
        for series in chart.series
    ]
    if chart.threshold is not None:
        if chart.polar:
            axes.plot(np.linspace(0, 2 * np.pi, 90), np.full(90, chart.threshold), ":", color=QUIET, linewidth=1)
        else:
            axes.axhline(chart.threshold, linestyle=":", color=QUIET, linewidth=1)
    if chart.x_now is not None:
        axes.axvline(np.radians(chart.x_now) if chart.polar else chart.x_now, color="black", linewidth=0.9)
    if chart.polar:
        axes.set_ylim(*chart.radial_range)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params("y", labelsize=7, colors=QUIET)
    else:
        _set_axes(axes, chart)
    if chart.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(chart.title, size=10)
    axes.grid(alpha=0.3)
    return [(handle, shortened(one.name)) for handle, one in zip(handles, chart.series, strict=True) if one.in_legend]


def _set_axes(axes: Axes, chart: Chart) -> None:
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, xscale="log" if chart.log_x else "linear")
    if chart.y_range:
        axes.set_ylim(*chart.y_range)
    elif not chart.log_x:
        axes.set_ylim(bottom=min(axes.dataLim.y0, 0))
    if chart.x_names:
        axes.set_xticks(range(len(chart.x_names)), [shortened(name, 24) for name in chart.x_names], rotation=90, size=7)
    elif chart.x_ticks:
        axes.minorticks_off()
        axes.set_xticks(list(chart.x_ticks), list(chart.x_ticks.values()))
    else:
        axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}{chart.x_unit}")
        if chart.x_unit == "°":
            axes.xaxis.set_major_locator(MultipleLocator(45))


def _draw_bars(axes: Axes, series: Series, stacked: dict[float, float]) -> Any:
    """`stacked` holds the height that earlier bars have reached at each x."""
    bottoms = [stacked.get(x, 0.0) for x in series.x]
    stacked.update({x: bottom + y for x, bottom, y in zip(series.x, bottoms, series.y, strict=True)})
    width = 0.8 * min(np.diff(sorted(series.x)), default=1)
    bars = axes.bar(series.x, series.y, width, bottoms, color=series.hex)
    for bar, faint in zip(bars, series.faint or (), strict=False):
        bar.set_alpha(0.4 if faint else 1)
    return bars


def _draw_series(axes: Axes, chart: Chart, series: Series) -> Any:
    def curve(y: Sequence[float]) -> tuple[np.ndarray, Sequence[float]]:
        x, y = closed_ring(series.x, y) if chart.polar else (series.x, y)
        return np.radians(x) if chart.polar else np.array(x), y

    x, colour = np.radians(series.x) if chart.polar else np.array(series.x), series.hex
    lows, highs = series.bounds
    if chart.has_band(series):
        axes.fill_between(*curve(lows), curve(highs)[1], color=colour, alpha=0.18, linewidth=0)
    elif series.intervals:
        axes.vlines(x, lows, highs, color=colour, linewidth=1)
    for place, label in zip(zip(x, series.y, strict=True), series.labels or (), strict=False):
        if label:
            axes.annotate(shortened(label, 16), place, (3, 3), textcoords="offset points", color=colour, weight="bold")
    handle = None
    if "points" in series.kind or len(x) == 1:
        (handle,) = axes.plot(x, series.y, "o", color=colour, markersize=3.5)
    if series.kind != "points":
        (handle,) = axes.plot(*curve(series.y), "--" if series.dashed else "-", color=colour, linewidth=1.5)
    return handle


def _draw_diagram(axes: Axes, diagram: Diagram) -> None:
    rows = range(len(diagram.nodes))
    for columns, heights in diagram.edges():
        axes.plot(columns, heights, color="#999999", linewidth=0.9, zorder=0.9)
    for model in range(len(diagram.models)):
        lefts, width = diagram.boxes(model)
        for row, left, node in zip(rows, lefts, diagram.nodes, strict=True):
            colour, outline = node.colours[model], 1.2 * (node.layer == diagram.chosen)
            axes.barh(row, width, 0.74, left, color=colour, edgecolor="black", linewidth=outline)
            place = left + width / 2, row
            axes.text(*place, f"{node.values[model]:.2f}", ha="center", va="center_baseline", size=7, c=ink_on(colour))
    axes.set_yticks(rows, [shortened(node.layer, 24) for node in diagram.nodes], size=8)
    for label, node in zip(axes.get_yticklabels(), diagram.nodes, strict=True):
        label.set_fontweight("bold" if node.layer == diagram.chosen else "normal")
    axes.set_xticks(range(len(diagram.strides)), [str(stride) for stride in diagram.strides])
    axes.set(xlim=(-0.7, len(diagram.strides) - 0.1), ylim=(len(rows) - 0.5, -0.5), xlabel="stride", frame_on=False)
    axes.xaxis.set_label_position("top")
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.grid(axis="y", linestyle=":", alpha=0.5)
    axes.set_axisbelow(True)


def _draw_legend(axes: Axes, legend: Legend) -> None:
    axes.imshow(colour_table(legend.colour_map)[None], aspect="auto")
    axes.set(yticks=[], frame_on=False)
    axes.set_xticks([0, 255], [legend.low, legend.high])
    axes.text(1.06, 0.5, legend.label, transform=axes.transAxes, va="center")
