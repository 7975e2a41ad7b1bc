"""A view's `Sheet` as what the page shows: HTML for its pictures and words, and a Plotly figure for each chart."""

from dataclasses import dataclass, replace
from html import escape

from plotly.io.json import to_json_plotly

from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.chart import Chart, Diagram, shortened
from eqyolo.figures.colours import colour_table
from eqyolo.figures.plotly import CONFIG, plotly_json
from eqyolo.figures.sheet import Sheet

from .images import data_url


@dataclass(frozen=True)
class Plot:
    """A Plotly figure, ready for `gr.Plot`."""

    figure: str  # as JSON
    classes: list[str]  # for CSS


def _legend(legend: Legend | None) -> str:
    if legend is None:
        return ""
    stops = ",".join(f"#{colour.tobytes().hex()}" for colour in colour_table(legend.colour_map)[::15])
    low, high, label = map(escape, (legend.low, legend.high, legend.label))
    ramp = f'<i style="background:linear-gradient(90deg,{stops})"></i>'
    return f'<div class="colour-bar">{low} {ramp} {high} · {label}</div>'


def _thumbnails(block: Block) -> str:
    if not any(isinstance(item, Thumbnail) for item in block.items):
        return ""
    corner = [""] * bool(block.row_titles and block.column_titles)
    cells = [f"<span>{escape(title)}</span>" for title in (*corner, *block.column_titles)]
    for row, items in enumerate(block.rows):
        cells += [f"<span>{escape(title).replace('.', '.<wbr>')}</span>" for title in block.row_titles[row : row + 1]]
        for item in items:
            if isinstance(item, Thumbnail):
                image = (
                    f'<img src="{data_url(item.picture, lossless=False)}" alt="{escape(item.caption or block.title)}">'
                )
                cells.append(f"<figure>{image}<figcaption>{escape(item.caption)}</figcaption></figure>")
    columns = f"{'62px' * bool(block.row_titles)} repeat({block.columns},minmax(0,1fr))"
    return f'<div class="thumbnails" style="grid-template-columns:{columns}">{"".join(cells)}</div>'


def blocks_html(sheet: Sheet) -> str:
    """Return the blocks' titles, thumbnails and legends, with all text escaped."""
    parts = [
        (block.side, f"<h3>{escape(block.title)}</h3>" * bool(block.title) + _thumbnails(block) + _legend(block.legend))
        for block in sheet.blocks
    ]
    return "".join(f'<section class="side-{side}">{part}</section>' for side, part in parts if part)


def _laid_out(sheet: Sheet) -> list[tuple[Chart | Diagram, bool]]:
    """Return each chart, and whether it takes half the width. Below a diagram, charts have room only side by side."""
    items = [(item, block.columns > 1) for block in sheet.blocks for item in block.items]
    crowded = any(isinstance(item, Diagram) for item, _ in items)
    return [
        (item, half or (crowded and isinstance(item, Chart))) for item, half in items if not isinstance(item, Thumbnail)
    ]


def shared_key(sheet: Sheet) -> str:
    """Return one key for the charts that stand side by side, where a legend each would leave them no room."""
    charts = [item for item, half in _laid_out(sheet) if half and isinstance(item, Chart)]
    lines = [
        (each.hex, "┅" if each.dashed else "━", each.name)
        for chart in charts
        for each in chart.series
        if each.in_legend
    ]
    entry = '<span><b style="color:{}">{}</b> {}</span> '
    entries = [entry.format(colour, line, escape(shortened(name))) for colour, line, name in dict.fromkeys(lines)]
    return f'<p class="key">{"".join(entries)}</p>'


def _for_the_page(chart: Chart, has_legend: bool) -> Chart:
    """The viewer marks the present angle itself, so that the figure stays the same while the slider moves."""
    series = [replace(each, in_legend=each.in_legend and has_legend) for each in chart.series]
    return replace(chart, series=series, x_now=None)


def plots(sheet: Sheet, dark: bool) -> list[Plot]:
    """Return a figure for each of a sheet's charts and diagrams."""
    drawn = []
    for item, half in _laid_out(sheet):
        figure = plotly_json(_for_the_page(item, not half) if isinstance(item, Chart) else item, dark)
        layout = figure["layout"]
        layout["hoverlabel"] = {"bgcolor": "#2a303c", "font": {"color": "#ffffff"}}
        height = layout.pop("height")  # plots share the room that is left
        if isinstance(item, Chart) and item.x_names:  # upright names take height; hovering gives them in full
            layout["xaxis"]["ticktext"] = [name.removeprefix("backbone.") for name in layout["xaxis"]["ticktext"]]
            spared = 5 * (max(map(len, item.x_names)) - max(map(len, layout["xaxis"]["ticktext"]))) + 20
            layout["margin"]["b"], height = layout["margin"]["b"] - spared, height - spared
        layout["meta"]["leastHeight"] = height - 115 if isinstance(item, Chart) else round(0.88 * height)
        drawn.append(Plot(to_json_plotly(figure | {"config": CONFIG}), ["plot", *["half"] * half]))
    return drawn
