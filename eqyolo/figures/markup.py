"""A block's thumbnails and legend as HTML that needs no style sheet or script."""

import base64
from html import escape

import cv2

from eqyolo.data.dataset import Picture
from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.colours import SERIES_COLOURS, colour_table

SMALL = "font-size:11.5px;text-align:center;overflow-wrap:anywhere"


def block_html(block: Block) -> str:
    """Return a block's title, thumbnails and legend, with all text escaped. Its charts are left to Plotly."""
    colour = "inherit" if block.side is None else SERIES_COLOURS[block.side]
    title = f'<div style="font-weight:600;color:{colour};margin:6px 0 3px">{escape(block.title)}</div>'
    cells = [f'<div style="{SMALL}">{escape(name)}</div>' for name in block.column_titles]
    for index, item in enumerate(block.items):
        if block.row_titles and index % block.columns == 0:
            name = escape(block.row_titles[index // block.columns])
            cells.append(f'<div style="font-size:11.5px;grid-column:1/-1;line-height:1.1">{name}</div>')
        if isinstance(item, Thumbnail):
            caption = f'<div style="{SMALL}">{escape(item.caption)}</div>' * bool(item.caption)
            image = f'<img alt="{escape(item.caption)}" src="{_data_url(item.picture)}" style="width:100%;margin:0">'
            cells.append(f'<div style="line-height:1.3">{image}{caption}</div>')
    grid = f'<div style="display:grid;grid-template-columns:repeat({block.columns},minmax(0,1fr));gap:3px">'
    legend = _legend_html(block.legend) if block.legend else ""
    return f'<div class="sheet-block">{title * bool(block.title)}{grid}{"".join(cells)}</div>{legend}</div>'


def _data_url(picture: Picture) -> str:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), quality)[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _legend_html(legend: Legend) -> str:
    stops = ",".join(f"#{colour.tobytes().hex()}" for colour in colour_table(legend.colour_map)[::15])
    bar = f'<span style="width:110px;height:8px;border-radius:2px;background:linear-gradient(90deg,{stops})"></span>'
    low, high, label = (f"<span>{escape(text)}</span>" for text in (legend.low, legend.high, legend.label))
    style = "display:flex;flex-wrap:wrap;align-items:center;gap:2px 6px;font-size:11.5px;margin-top:4px"
    return f'<div style="{style}">{low}{bar}{high}{label}</div>'
