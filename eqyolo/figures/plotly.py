"""Drawing a `Chart` or a `Diagram` with Plotly, for the page, the audit's report and notebooks."""

import html
import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from eqyolo.figures.chart import Chart, Diagram, Series, closed_ring, shortened
from eqyolo.figures.colours import ink_on

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

CONFIG = {
    "displaylogo": False,
    "responsive": True,
    "showSendToCloud": False,
    "modeBarButtonsToRemove": ["select2d", "lasso2d"],
}
FONT = "Inter, system-ui, sans-serif"
TITLE_LETTERS = 44  # on one line, in a column 360 px wide
ROW_HEIGHT = 19  # of a diagram, in pixels

Json = dict[str, Any]


@dataclass(frozen=True)
class _Theme:
    ink: str
    quiet: str
    grid: str


THEMES = {
    False: _Theme("#16181d", "#5f6672", "#e2e5ea"),
    True: _Theme("#eceef2", "#a3aab6", "#363b45"),
    None: _Theme("#7d8490", "#7d8490", "rgba(125,132,144,0.25)"),
}


def to_plotly(chart: Chart | Diagram, dark: bool | None = False, height: int | None = None) -> "Figure":
    """Return an interactive figure with a transparent ground, which takes the width of its container.

    `layout.meta["click"]` says what a click sets: `angle`, `shift`, `layer` or None. The value is the clicked point's
    `customdata`. Names stay text: Plotly finds no tag or formula in them.

    Args:
        chart: What to draw.
        dark: Whether it lies on a dark ground. None gives greys that read on either.
        height: In pixels. By default, what the chart needs.

    Returns:
        A `plotly.graph_objects.Figure`.
    """
    from plotly.graph_objects import Figure

    return Figure(plotly_json(chart, dark, height))


def plotly_json(chart: Chart | Diagram, dark: bool | None = False, height: int | None = None) -> Json:
    """Return `to_plotly`'s figure as plain `data` and `layout`, without the time that Plotly takes to check them."""
    theme = THEMES[dark]
    traces, layout = _diagram(chart, theme) if isinstance(chart, Diagram) else _chart(chart, theme)
    layout |= {
        "template": {},  # the default one is 7 kB of JSON in every figure
        "height": height or layout["height"],
        "font": {"family": FONT, "size": 11, "color": theme.quiet},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": theme.quiet, "orientation": "v"}
        | {"remove": ["select", "lasso", "sendChartToCloud"]},
        "hovermode": "closest",
        "hoverdistance": 40,
    }
    return {"data": traces, "layout": layout}


def _escaped(text: str) -> str:
    """Plotly reads tags in any text, and `$…$` too where a notebook has loaded MathJax."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _translucent(colour: str, opacity: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(colour[1:])))},{opacity})"


def _chart(chart: Chart, theme: _Theme) -> tuple[list[Json], Json]:
    title = [_escaped(shortened(line, TITLE_LETTERS)) for line in _lines(chart.title)]
    listed = [series for series in chart.series if series.in_legend]
    legend_rows = math.ceil(len(listed) / (1 if any(len(series.name) > 26 for series in listed) else 2))
    top, bottom = 8 + 17 * len(title) + 18 * chart.polar, 19 * legend_rows + (26 if chart.polar else 44)
    names_height = 5 * max(len(shortened(name, 24)) for name in chart.x_names) if chart.x_names else 0
    layout = {
        "meta": {"click": chart.x_means},
        "title": {
            "text": "<br>".join(title),
            "font": {"size": 12.5, "weight": 600, "color": theme.ink},
            "x": 0.5,
            "yref": "container",
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 6 if len(title) == 1 else 16},
        },
        "height": top + 200 + bottom + names_height,
        "margin": {"l": 38, "r": 38 if chart.polar else 12, "t": top, "b": bottom + names_height},
        "showlegend": bool(listed),
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "yref": "container", "y": 0, "yanchor": "bottom"}
        | {"traceorder": "normal"},
        "barmode": "stack",
        "uirevision": chart.title,  # a zoom outlasts a finer version of the same chart
    }
    traces = [_band(chart, series) for series in chart.series if chart.has_band(series)]
    for number, series in enumerate(chart.series):
        traces += [trace | {"legendgroup": str(number)} for trace in _traces(chart, series)]
    if chart.polar:
        return traces + _polar_guides(chart, theme), layout | _polar_axes(chart, theme)
    return traces, layout | _axes(chart, theme)


def _lines(title: str) -> list[str]:
    return textwrap.wrap(title, TITLE_LETTERS, break_long_words=False, break_on_hyphens=False)


def _points(chart: Chart, x: Any, y: Any) -> Json:
    x, y = [float(each) for each in x], [float(f"{each:.5g}") for each in y]
    return {"type": "scatterpolar", "theta": x, "r": y} if chart.polar else {"type": "scatter", "x": x, "y": y}


def _band(chart: Chart, series: Series) -> Json:
    (x, lows), (_, highs) = (closed_ring(series.x, ends) if chart.polar else (series.x, ends) for ends in series.bounds)
    return _points(chart, [*x, *x[::-1]], [*highs, *lows[::-1]]) | {
        "mode": "lines",
        "line": {"width": 0},
        "fill": "toself",
        "fillcolor": _translucent(series.hex, 0.18),
        "legendgroup": str(chart.series.index(series)),
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _hover_texts(chart: Chart, series: Series) -> list[str]:
    def number(y: float) -> str:
        return f"{y:.1%}" if chart.percent else f"{y:.2f}" if 0.1 <= abs(y) < 100 else f"{y:,.4g}"

    texts = []
    for index, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
        place = chart.x_value(x)
        place = place if isinstance(place, str) else f"{place:.4g}{'°' if chart.polar else chart.x_unit}"
        interval = series.intervals[index] if series.intervals else None
        value = number(y) + (f" ({number(interval[0])} to {number(interval[1])})" if interval else "")
        lines = series.name, f"{place}: {value}", series.notes[index] if series.notes else ""
        texts.append("<br>".join(_escaped(line) for line in lines if line))
    return texts


def _traces(chart: Chart, series: Series) -> list[Json]:
    entry = {"name": _escaped(shortened(series.name)), "showlegend": series.in_legend}
    line = {"color": series.hex, "width": 1.8, "dash": "dash" if series.dashed else "solid"}
    points = _points(chart, series.x, series.y) | {
        "hovertext": _hover_texts(chart, series),
        "hoverinfo": "text",
        "customdata": [chart.x_value(x) for x in series.x],
    }
    if any(series.intervals or ()) and not chart.has_band(series):
        lows, highs = series.bounds
        points["error_y"] = {
            "array": [high - y for high, y in zip(highs, series.y, strict=True)],
            "arrayminus": [y - low for low, y in zip(lows, series.y, strict=True)],
            "color": series.hex,
            "thickness": 1.2,
        }
    if series.kind == "bars":
        opacity = [0.4 if faint else 1 for faint in series.faint] if series.faint else 1
        return [points | entry | {"type": "bar", "marker": {"color": series.hex, "opacity": opacity}}]

    dotted = "points" in series.kind or len(series.x) == 1
    points |= {
        "mode": "markers" + "+text" * bool(series.labels),
        "marker": {"color": series.hex, "size": 6 if len(series.x) <= 36 else 4, "opacity": int(dotted)},
        "cliponaxis": False,
    }
    if series.labels:
        labels = [_escaped(shortened(label, 16)) for label in series.labels]
        points |= {"text": labels, "textposition": "top right", "textfont": {"color": series.hex, "weight": 600}}
    if series.kind == "points":
        return [points | entry]
    # The line is a trace of its own, since on a polar chart it passes through points that were not measured.
    path = _points(chart, *(closed_ring(series.x, series.y) if chart.polar else (series.x, series.y)))
    return [path | entry | {"mode": "lines", "line": line, "hoverinfo": "skip"}, points | {"showlegend": False}]


def _polar_guides(chart: Chart, theme: _Theme) -> list[Json]:
    guide = {"mode": "lines", "hoverinfo": "skip", "showlegend": False}
    guides = []
    if chart.threshold is not None:
        line = {"color": theme.quiet, "width": 1, "dash": "dot"}
        guides.append(_points(chart, *closed_ring([0], [chart.threshold])) | guide | {"line": line})
    if chart.x_now is not None:
        spoke = _points(chart, [chart.x_now] * 2, chart.radial_range)
        guides.append(spoke | guide | {"name": "now", "line": {"color": theme.ink, "width": 1.2}})
    return guides


def _polar_axes(chart: Chart, theme: _Theme) -> Json:
    grid = {"gridcolor": theme.grid, "linecolor": theme.grid, "ticks": ""}
    radial = {"range": chart.radial_range, "angle": 67.5, "tickangle": 67.5, "nticks": 4, "showline": False}
    return {
        "polar": {
            "bgcolor": "rgba(0,0,0,0)",
            "angularaxis": grid | {"dtick": 45},
            "radialaxis": grid | radial | {"tickfont": {"size": 10}, "tickformat": ".0%" * chart.percent},
        }
    }


def _axes(chart: Chart, theme: _Theme) -> Json:
    axis = {"gridcolor": theme.grid, "zeroline": False, "automargin": True}
    x_axis = axis | {"title": {"text": _escaped(chart.x_label), "standoff": 6}, "ticksuffix": _escaped(chart.x_unit)}
    x_axis["type"] = "log" if chart.log_x else "linear"
    if ticks := dict(enumerate(chart.x_names)) if chart.x_names else chart.x_ticks:
        x_axis |= {"tickvals": list(ticks), "ticktext": [_escaped(shortened(text, 24)) for text in ticks.values()]}
    if chart.x_names:
        x_axis |= {"tickangle": -90, "tickfont": {"size": 10}, "range": (-0.5, len(chart.x_names) - 0.5)}
    elif chart.x_unit == "°" and not ticks:
        x_axis["dtick"] = 45
    y_axis = axis | {"title": {"text": _escaped(chart.y_label), "standoff": 6}, "tickformat": "~%" * chart.percent}
    y_axis |= {"range": chart.y_range} if chart.y_range else {"rangemode": "normal" if chart.log_x else "tozero"}
    shapes = []
    if chart.threshold is not None:
        level = {"xref": "paper", "x0": 0, "x1": 1, "y0": chart.threshold, "y1": chart.threshold}
        shapes.append(level | {"type": "line", "line": {"color": theme.quiet, "width": 1, "dash": "dot"}})
    if chart.x_now is not None:
        upright = {"yref": "paper", "y0": 0, "y1": 1, "x0": chart.x_now, "x1": chart.x_now}
        shapes.append(upright | {"type": "line", "name": "now", "line": {"color": theme.ink, "width": 1.2}})
    return {"xaxis": x_axis, "yaxis": y_axis, "shapes": shapes}


def _diagram(diagram: Diagram, theme: _Theme) -> tuple[list[Json], Json]:
    nodes, rows, edges = diagram.nodes, list(range(len(diagram.nodes))), diagram.edges()
    wiring = {
        "type": "scatter",
        "x": [x for xs, _ in edges for x in (*(round(each, 3) for each in xs), None)],
        "y": [y for _, ys in edges for y in (*(round(each, 3) for each in ys), None)],
        "mode": "lines",
        "line": {"color": theme.quiet, "width": 1},
        "hoverinfo": "skip",
        "zorder": -1,
    }
    traces = [wiring]
    for index, model in enumerate(diagram.models):
        lefts, width = diagram.boxes(index)
        colours = [node.colours[index] for node in nodes]
        outline = {"color": theme.ink, "width": [1.5 * (node.layer == diagram.chosen) for node in nodes]}
        traces.append(
            {"type": "bar", "orientation": "h", "y": rows, "base": lefts, "x": [width] * len(nodes), "width": 0.74}
            | {
                "marker": {"color": colours, "line": outline},
                "text": [f"{node.values[index]:.2f}" for node in nodes],
                "textposition": "inside",
                "insidetextanchor": "middle",
                "constraintext": "none",
                "textangle": 0,
                "textfont": {"size": 10, "color": [ink_on(colour) for colour in colours]},
                "hovertext": [_escaped(f"{model}, {node.layer}: {node.values[index]:.3f}") for node in nodes],
                "hoverinfo": "text",
                "customdata": [node.layer for node in nodes],
            }
        )
    names = [_escaped(shortened(node.layer, 24)) for node in nodes]
    names = [
        f"<b>{name}</b>" if node.layer == diagram.chosen else name for name, node in zip(names, nodes, strict=True)
    ]
    columns = list(range(len(diagram.strides)))
    layout = {
        "meta": {"click": "layer"},
        "height": ROW_HEIGHT * len(nodes) + 40,
        "margin": {"l": 8, "r": 8, "t": 36, "b": 4},
        "showlegend": False,
        "barmode": "overlay",
        "xaxis": {"tickvals": columns, "ticktext": diagram.strides, "side": "top", "range": (-0.7, len(columns) - 0.1)}
        | {"title": {"text": "stride", "standoff": 2, "font": {"size": 11}}, "showgrid": False, "zeroline": False},
        "yaxis": {"tickvals": rows, "ticktext": names, "range": (len(nodes) - 0.5, -0.5), "automargin": True}
        | {"gridcolor": theme.grid, "griddash": "dot", "zeroline": False},
    }
    return traces, layout
