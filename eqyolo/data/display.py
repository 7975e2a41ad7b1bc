"""A data set as HTML, for notebooks. Users' text is escaped."""

import base64
from collections.abc import Callable, Sequence
from html import escape

import cv2
import numpy as np

from eqyolo.data.labels import Labels
from eqyolo.errors import EqyoloError

PREVIEW_SIDE = 220
LISTED_CLASSES = 12
OUTLINE_BGR = (0, 220, 255)


def dataset_html(title: str, previews: list[str], counts: list[tuple[str, int]], notes: Sequence[str]) -> str:
    """Return the whole display: a title, the previews, the commonest classes and the notes."""
    commonest = sorted(counts, key=lambda pair: -pair[1])[:LISTED_CLASSES]
    rows = "".join(f"<tr><td>{escape(name)}</td><td>{count:,}</td></tr>" for name, count in commonest)
    if len(counts) > len(commonest):
        rows += f"<tr><td>and {len(counts) - len(commonest):,} more</td><td></td></tr>"
    table = f"<table><tr><th>class</th><th>labels</th></tr>{rows}</table>" if rows else ""
    listed = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return (
        f"<div><code>{escape(title)}</code>"
        f'<div style="display:flex;flex-wrap:wrap;gap:8px;margin:8px 0">{"".join(previews)}</div>'
        f"{table}<ul>{listed}</ul></div>"
    )


def preview_html(name: str, read: Callable[[], np.ndarray], labels: Labels) -> str:
    """Return a small picture with its labels' rectangles, or the reason why it cannot be read."""
    try:
        picture = read()
    except EqyoloError as error:
        return f"<p>{escape(str(error))}</p>"
    scale = PREVIEW_SIDE / max(picture.shape[:2])
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    small = cv2.cvtColor(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    cv2.polylines(
        small, list(np.rint(labels.corners * scale - 0.5).astype(np.int32)), True, OUTLINE_BGR, 1, cv2.LINE_AA
    )
    data = base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()).decode()
    return f'<img src="data:image/jpeg;base64,{data}" alt="{escape(name)}" title="{escape(name)}">'
