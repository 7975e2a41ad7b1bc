"""Detections drawn on their picture, still or through a full turn."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from eqyolo.data.dataset import Picture
from eqyolo.data.labels import bounds
from eqyolo.figures.colours import CLASS_COLOURS, FATE_COLOURS
from eqyolo.inference.affine import Affine, transform, translation, turning
from eqyolo.inference.boxes import intersections
from eqyolo.inference.canvas import Canvas, turn_picture, warp
from eqyolo.inference.detections import DEFAULT_CONF, Detections
from eqyolo.inference.model import Model, PictureSource, as_picture
from eqyolo.inference.oriented import oriented_corners
from eqyolo.inference.tracking import changes, second_guesses
from eqyolo.progress import Progress, silent

MAX_TAGS = 500
TAG_HEIGHT = 14
DRAWN_LENGTH = 80  # of the median box, if the picture is small enough to enlarge
MAX_ENLARGED_SIDE = 1300
FRAME_SIDE = 420
TITLE_HEIGHT = 30
ANIMATION_STEP = 5
FRAME_MILLISECONDS = 90


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", size)


@dataclass(frozen=True, eq=False)
class _Mark:
    outline: np.ndarray
    colour: str
    tag: str


def _marks(
    found: Detections, colours: Sequence[str], prefixes: Sequence[str] = (), oriented: bool = False
) -> list[_Mark]:
    """Return a mark for each object. A second class for the same box gets none."""
    outlines = oriented_corners(found) if oriented else found.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    hidden = second_guesses(found) if len(found) <= MAX_TAGS else np.zeros(len(found), bool)
    return [
        _Mark(outlines[index], colours[index], f"{prefixes[index] if prefixes else ''}{each.label} · {each.score:.2f}")
        for index, each in enumerate(found)
        if not hidden[index]
    ]


def _draw_marks(image: Image.Image, marks: list[_Mark], to_image: Affine) -> None:
    """Tags go above or below their boxes, strongest first, and only where they cover no box and no other tag."""
    pen, font = ImageDraw.Draw(image), _font(11)
    outlines = [transform(to_image, mark.outline) for mark in marks]
    taken = np.array([bounds(outline) for outline in outlines])
    for mark, (left, top, _, bottom) in zip(marks[:MAX_TAGS], taken, strict=False):
        text = " ".join(mark.tag.split())
        width = font.getlength(text) + 4
        left = max(min(left, image.width - width), 0)
        places = np.array(
            [
                (left, y, left + width, y + TAG_HEIGHT)
                for y in (top - TAG_HEIGHT, bottom)
                if 0 <= y <= image.height - TAG_HEIGHT
            ]
        ).reshape(-1, 4)
        for place in places[intersections(places[:, None], taken).max(axis=1) < TAG_HEIGHT][:1]:
            pen.rectangle(place.tolist(), mark.colour)
            pen.text((place[0] + 2, place[1]), text, "black", font)
            taken = np.vstack([taken, place])
    for mark, outline in reversed(list(zip(marks, outlines, strict=True))):
        pen.line([*outline.ravel(), *outline[0]], mark.colour, width=2, joint="curve")


def draw_detections(
    picture: Picture, found: Detections, angle: float = 0.0, fill: int = 0, oriented: bool = False
) -> Image.Image:
    """Return the turned picture with its boxes. A small one is enlarged by a whole factor, so that tags can be read."""
    image = Image.fromarray(turn_picture(picture, angle, fill))
    length = np.median((found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1)) if len(found) else DRAWN_LENGTH
    zoom = max(int(min(DRAWN_LENGTH / length, MAX_ENLARGED_SIDE / max(image.size))), 1)
    if zoom > 1:
        image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC)
    colours = [CLASS_COLOURS[index % len(CLASS_COLOURS)] for index in found.classes]
    _draw_marks(image, _marks(found, colours, oriented=oriented), np.diag([zoom, zoom, 1]))
    return image


def _changed_marks(upright: Detections, found: Detections, turn: Affine) -> tuple[list[_Mark], str]:
    """Return marks in the colours of what became of each object since 0°, and a count of the kept."""
    changed = changes(upright, found, turn)
    prefixes = [
        f"{was}→" * (fate == "relabelled") for fate, was in zip(changed.fates, changed.former_labels, strict=True)
    ]
    marks = _marks(found, [FATE_COLOURS.get(fate, "white") for fate in changed.fates], prefixes)
    lost = [replace(mark, tag="lost") for mark in _marks(changed.lost, [FATE_COLOURS["lost"]] * len(changed.lost))]
    kept = changed.fates.count("kept")
    return marks + lost, f"keeps {kept} of {kept + changed.fates.count('relabelled') + len(changed.lost)}"


def animate_turn(
    models: Sequence[Model],
    picture: PictureSource,
    scale: float | None = None,
    conf: float = DEFAULT_CONF,
    iou: float | None = None,
    turns: Sequence[int] = (),
    progress: Progress = silent,
) -> bytes:
    """Return a GIF of the models side by side through a full turn. `turns` gives each one's test-time rotation."""
    pixels = as_picture(picture)
    height, width = pixels.shape[:2]
    zoom = FRAME_SIDE / math.hypot(width, height)
    small = np.asarray(
        Image.fromarray(pixels).resize((math.ceil(width * zoom), math.ceil(height * zoom)), Image.Resampling.BICUBIC)
    )
    from_small = np.diag([width / small.shape[1], height / small.shape[0], 1])
    resized = [model.resize(pixels, scale) for model in models]
    frames, upright = [], dict[int, Detections]()
    for angle in range(0, 360, ANIMATION_STEP):
        frame = Image.new("RGB", (FRAME_SIDE * len(models), FRAME_SIDE + TITLE_HEIGHT), "#16181d")
        for side, model in enumerate(models):
            found = model.detect_canvas(Canvas(resized[side], angle), conf, iou, turns[side] if turns else 1)
            found = found.take(slice(MAX_TAGS))
            marks, count = _changed_marks(upright.setdefault(side, found), found, turning((width, height), angle))
            to_panel = (
                translation(FRAME_SIDE / 2, FRAME_SIDE / 2)
                @ np.diag([zoom, zoom, 1])
                @ translation(*-np.array(found.size) / 2)
            )
            turned = to_panel @ turning((width, height), angle) @ from_small
            panel = Image.fromarray(warp(small, turned, (FRAME_SIDE, FRAME_SIDE), model.conventions.fill))
            _draw_marks(panel, marks, to_panel)
            frame.paste(panel, (side * FRAME_SIDE, TITLE_HEIGHT))
            ImageDraw.Draw(frame).text(
                (side * FRAME_SIDE + 8, 6), f"{model.name}   {angle}°   {count}", "white", _font(15)
            )
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
        progress(len(frames), 360 // ANIMATION_STEP)
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MILLISECONDS, loop=0)
    return file.getvalue()
