"""A full turn as a GIF, with each box in the colour of what became of it since 0°."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from eqyolo.data.pictures import PictureSource, as_picture
from eqyolo.figures.chart import shortened
from eqyolo.figures.colours import CHANGE_COLOURS
from eqyolo.figures.drawing import MAX_TAGS, Annotation, annotations_of, draw_annotations
from eqyolo.figures.fonts import text_mask
from eqyolo.figures.views.draw import for_each, model_names
from eqyolo.inference.affine import Affine, translation, turning
from eqyolo.inference.canvas import Canvas, Resized, warp
from eqyolo.inference.detections import DEFAULT_CONF, Detections
from eqyolo.inference.merging import Merge, check_turns, merge_turns
from eqyolo.inference.model import Model
from eqyolo.inference.tracking import changes
from eqyolo.progress import Progress, silent

ANGLES = range(0, 360, 5)
FRAME_SIDE = 420
TITLE_HEIGHT = 30
FRAME_MILLISECONDS = 90


def _changed(upright: Detections, found: Detections, turn: Affine) -> tuple[list[Annotation], str]:
    """Return annotations in the colours of what became of each object since 0°, and a count of the kept."""
    changed = changes(upright, found, turn)
    labels = [
        f"{was}→" * (change == "relabelled") + each.label
        for change, was, each in zip(changed.changes, changed.former_labels, found, strict=True)
    ]
    present = annotations_of(found, [CHANGE_COLOURS.get(change, "white") for change in changed.changes], labels)
    lost = annotations_of(changed.lost, [CHANGE_COLOURS["lost"]] * len(changed.lost))
    kept = changed.changes.count("kept")
    count = f"keeps {kept} of {kept + changed.changes.count('relabelled') + len(lost)}"
    return present + [replace(each, texts=("lost",)) for each in lost], count


class _Turning:
    """One model's detections at any angle. Test-time rotation reuses the passes of other frames."""

    def __init__(
        self, model: Model, resized: Resized, conf: float, iou: float | None, turns: int, merge: Merge
    ) -> None:
        check_turns(turns, merge)
        self.resized, self.conf, self.turns, self.merge = resized, conf, turns, merge
        self.iou = model.conventions.iou if iou is None else iou
        self.one_pass = cache(lambda angle, floor: model.detect_canvas(Canvas(resized, angle), floor, iou))

    def at(self, angle: float) -> Detections:
        if self.turns == 1:
            return self.one_pass(angle, self.conf).take(slice(MAX_TAGS))
        merged = merge_turns(
            lambda canvas, floor: self.one_pass(canvas.angle % 360, floor),
            Canvas(self.resized, angle),
            self.turns,
            self.conf,
            self.iou,
            self.merge,
        )
        return merged.take(slice(MAX_TAGS))


def animate_turn(
    models: Model | Sequence[Model],
    picture: PictureSource,
    scale: float | None = None,
    conf: float = DEFAULT_CONF,
    iou: float | None = None,
    turns: int | Sequence[int] = 1,
    progress: Progress = silent,
    merge: Merge | Sequence[Merge] = "mean",
) -> bytes:
    """Show models side by side through a full turn, with a real pass every 5°.

    Args:
        models: Any detectors.
        picture: A path, a PIL image or an array.
        scale: Resizes what the models see; by default each one's own.
        conf: The score threshold.
        iou: The NMS threshold; by default each model's own.
        turns: Test-time rotation: 1, 4 or 8, for all models or for each.
        progress: Called with the frames done and the frames in all.
        merge: How those turns are merged: `mean` or `max`, for all models or for each.

    Returns:
        The contents of a GIF file.
    """
    models, pixels = [models] if isinstance(models, Model) else models, as_picture(picture)
    counts, merges = for_each(models, turns, 1), for_each(models, merge, "mean")
    names = [shortened(name, 28) for name in model_names(models, counts)]
    sides = [
        _Turning(model, model.resize(pixels, scale), conf, iou, count, how)
        for model, count, how in zip(models, counts, merges, strict=True)
    ]
    size = pixels.shape[1], pixels.shape[0]
    zoom = FRAME_SIDE / math.hypot(*size)
    small = Image.fromarray(pixels).resize(
        (math.ceil(size[0] * zoom), math.ceil(size[1] * zoom)), Image.Resampling.BICUBIC
    )
    from_small = np.diag([size[0] / small.width, size[1] / small.height, 1])
    frames, upright = [], [side.at(0) for side in sides]
    for angle in ANGLES:
        frame, turn = (
            Image.new("RGB", (FRAME_SIDE * len(models), FRAME_SIDE + TITLE_HEIGHT), "#16181d"),
            turning(size, angle),
        )
        for place, side in enumerate(sides):
            found = side.at(angle)
            annotations, count = _changed(upright[place], found, turn)
            centred = translation(FRAME_SIDE / 2, FRAME_SIDE / 2) @ np.diag([zoom, zoom, 1])
            to_panel = centred @ translation(*-np.array(found.size) / 2)
            turned = warp(np.asarray(small), to_panel @ turn @ from_small, (FRAME_SIDE, FRAME_SIDE), side.resized.fill)
            panel = Image.fromarray(turned)
            draw_annotations(panel, annotations, to_panel)
            frame.paste(panel, (place * FRAME_SIDE, TITLE_HEIGHT))
            title = text_mask(f"{names[place]} · {angle}° · {count}", 15)
            ImageDraw.Draw(frame).bitmap((place * FRAME_SIDE + 8, 8), title, "white")
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
        progress(len(frames), len(ANGLES))
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=FRAME_MILLISECONDS, loop=0)
    return file.getvalue()
