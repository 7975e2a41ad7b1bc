"""Detections drawn on their picture, still or through a full turn."""

import io
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from eqyolo.data.dataset import Picture
from eqyolo.figures.colours import CLASS_COLOURS
from eqyolo.inference.canvas import Affine, Canvas, transform, translation, turn_picture, turning, warp
from eqyolo.inference.detections import DEFAULT_CONF, Detections
from eqyolo.inference.model import Model, PictureSource, as_picture
from eqyolo.inference.oriented import oriented_corners
from eqyolo.progress import Progress, silent

MAX_TAGS = 40  # past this many, tags would hide the picture
MIN_DRAWN_SIDE = 600
FRAME_SIDE = 420
TITLE_HEIGHT = 30
ANIMATION_STEP = 5
FRAME_MILLISECONDS = 90


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", size)


def _draw_boxes(image: Image.Image, found: Detections, to_image: Affine, oriented: bool = False) -> None:
    outlines = oriented_corners(found) if oriented else found.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    pen, font = ImageDraw.Draw(image), _font(12)
    for index in reversed(range(len(found))):
        corners, colour = transform(to_image, outlines[index]), CLASS_COLOURS[found.classes[index] % len(CLASS_COLOURS)]
        pen.line([*corners.ravel(), *corners[0]], colour, width=2, joint="curve")
        if len(found) <= MAX_TAGS:
            tag = f"{found.class_names[found.classes[index]]} {found.scores[index]:.2f}".replace("\n", " ")
            left, top = np.maximum(corners.min(axis=0) - (0, 15), 0)
            pen.rectangle((left, top, left + font.getlength(tag) + 4, top + 14), colour)
            pen.text((left + 2, top), tag, "black", font)


def draw_detections(
    picture: Picture, found: Detections, angle: float = 0.0, fill: int = 0, oriented: bool = False
) -> Image.Image:
    """Return the turned picture with its boxes. A small one is enlarged by a whole factor, so that tags can be read."""
    image = Image.fromarray(turn_picture(picture, angle, fill))
    zoom = max(MIN_DRAWN_SIDE // max(image.size), 1)
    if zoom > 1:
        image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC)
    _draw_boxes(image, found, np.diag([zoom, zoom, 1]), oriented)
    return image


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
    frames = []
    for angle in range(0, 360, ANIMATION_STEP):
        frame = Image.new("RGB", (FRAME_SIDE * len(models), FRAME_SIDE + TITLE_HEIGHT), "#16181d")
        for side, model in enumerate(models):
            found = model.detect_canvas(Canvas(resized[side], angle), conf, iou, turns[side] if turns else 1)
            to_panel = (
                translation(FRAME_SIDE / 2, FRAME_SIDE / 2)
                @ np.diag([zoom, zoom, 1])
                @ translation(*-np.array(found.size) / 2)
            )
            turned = to_panel @ turning((width, height), angle) @ from_small
            panel = Image.fromarray(warp(small, turned, (FRAME_SIDE, FRAME_SIDE), model.conventions.fill))
            _draw_boxes(panel, found, to_panel)
            frame.paste(panel, (side * FRAME_SIDE, TITLE_HEIGHT))
            ImageDraw.Draw(frame).text(
                (side * FRAME_SIDE + 8, 6), f"{model.name}   {angle}°   {len(found)} found", "white", _font(15)
            )
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
        progress(len(frames), 360 // ANIMATION_STEP)
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MILLISECONDS, loop=0)
    return file.getvalue()
