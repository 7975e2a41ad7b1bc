"""One frame of the live view: what both models make of the picture's window at one angle."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from eqyolo.errors import EqyoloError
from eqyolo.explain.subject import Place, Selection, Subject, Thing, look, strongest
from eqyolo.inference.affine import transform, translation, turning, turning_between
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import merge_turns
from eqyolo.inference.model import Model
from eqyolo.inference.observation import Observation
from eqyolo.inference.oriented import octagon_corners, oriented_corners
from eqyolo.inference.tracking import changes
from eqyolo.memo import Memo

from .questions import Chosen, Crop, Frame
from .shelf import Shelf

MAX_WINDOW = 1280  # in the model's pixels
MAX_SHOWN = 1000  # detections on one side
STEPS_PER_CELL = 4096  # a distance is under 16 cells, so it fits 16 bits

_windows = Memo(max_bytes=40_000_000, max_entries=32)
_other_side = ThreadPoolExecutor(1, "side")


@dataclass(frozen=True)
class _Run:
    found: Detections
    upright: Detections
    seconds: float  # of the passes behind `found`


def cut(pixels: np.ndarray, crop: Crop) -> np.ndarray:
    left, top, width, height = crop
    if left + width > pixels.shape[1] or top + height > pixels.shape[0]:
        raise EqyoloError("The window lies outside the picture.")
    return pixels[top : top + height, left : left + width]


@_windows
def _resized(shelf: Shelf, picture_id: str, crop: Crop, scale: float, fill: int, letterboxed: bool) -> Resized:
    if round(max(crop[2:]) * scale) > MAX_WINDOW:
        raise EqyoloError(
            f"The page shows a model at most {MAX_WINDOW} pixels a side. Zoom in, or use `eqyolo detect`."
        )
    window = cut(shelf.scene(picture_id).pixels, crop)
    # At scale 1 a view would be kept as it is, and would hold the whole picture in memory.
    return Resized.of(
        window.copy() if round(max(crop[2:]) * scale) >= max(crop[2:]) else window, scale, fill, letterboxed
    )


def _selection(chosen: Chosen, crop: Crop) -> Selection:
    point = np.array([chosen.x - crop[0], chosen.y - crop[1]])
    if chosen.stride:
        return Place(float(point[0]), float(point[1]), chosen.stride)
    centre, half = transform(turning(crop[2:], chosen.angle), point), np.array(chosen.size) / 2
    return Thing(tuple(np.concatenate([centre - half, centre + half]).tolist()), chosen.angle)


def subjects_of(shelf: Shelf, frame: Frame) -> list[Subject]:
    """With nothing chosen, the selection is the right-hand model's strongest box at 0°."""
    models = [shelf.model(model_id) for model_id in frame.models]
    resized = [
        _resized(
            shelf, frame.picture, frame.crop, frame.scale, model.conventions.fill, bool(model.conventions.letterbox)
        )
        for model in models
    ]
    selection = _selection(frame.selection, frame.crop) if frame.selection else strongest(models[1], Canvas(resized[1]))
    return [
        Subject(model, Canvas(own, frame.angle % 360, frame.shift), selection, frame.class_name)
        for model, own in zip(models, resized, strict=True)
    ]


def _observe(model: Model, canvas: Canvas) -> Observation:
    return look(model, canvas, canvas.whole)


def _detect(model: Model, canvas: Canvas, frame: Frame, turns: int) -> tuple[Detections, float]:
    """Return the detections, and the time of the passes behind them."""
    seconds = []

    def one_pass(turned: Canvas, conf: float) -> Detections:
        observation = _observe(model, turned)
        seconds.append(observation.seconds)
        return observation.detections(conf, frame.iou)

    found = one_pass(canvas, frame.conf) if turns == 1 else merge_turns(one_pass, canvas, turns, frame.conf, frame.iou)
    return found, sum(seconds)


def _cells(observation: Observation) -> dict[str, Any]:
    """Every cell's best score, its class and its four distances, so that hovering needs no request."""
    columns = {
        "scores": observation.best_scores.astype("<f4"),
        "classes": observation.scores.argmax(axis=0).astype("<u2"),
        "distances": (observation.distances[:4] * STEPS_PER_CELL + 0.5).astype("<u2"),
    }
    return {
        "size": observation.canvas.size,
        "toTurned": observation.canvas.to_turned[:2].T.ravel().tolist(),
        "stepsPerCell": STEPS_PER_CELL,
        "columns": {name: base64.b64encode(column.tobytes()).decode() for name, column in columns.items()},
    }


def _run(subject: Subject, frame: Frame, turns: int) -> _Run:
    found, seconds = _detect(subject.model, subject.canvas, frame, turns)
    return _Run(found, _detect(subject.model, Canvas(subject.canvas.resized), frame, turns)[0], seconds)


def _side(subject: Subject, run: _Run, frame: Frame) -> dict[str, Any]:
    model, canvas = subject.model, subject.canvas
    found, upright = (each.take(slice(MAX_SHOWN)) for each in (run.found, run.upright))
    changed = changes(upright, found, turning_between(frame.crop[2:], 0, canvas.angle))
    detections = [
        vars(detection) | {"cell": vars(detection.cell), "fate": fate, "was": was}
        for detection, fate, was in zip(found, changed.fates, changed.former_labels, strict=True)
    ]
    if found.octagons is not None:
        outlines = zip(oriented_corners(found).round(2).tolist(), octagon_corners(found).round(2).tolist(), strict=True)
        for detection, (corners, octagon) in zip(detections, outlines, strict=True):
            detection |= {"corners": corners, "octagon": octagon}
    return {
        "milliseconds": 1000 * run.seconds,
        "count": len(run.found),
        "detections": detections,
        "lost": [asdict(detection) for detection in changed.lost],
        "selected": asdict(next(iter(subject.answer))),
        "cells": _cells(_observe(model, canvas)),
    }


def answer_frame(shelf: Shelf, frame: Frame) -> dict[str, Any]:
    subjects = subjects_of(shelf, frame)
    # Only the passes run at once. Two threads of plain Python would take turns, and more slowly than one.
    right = _other_side.submit(_run, subjects[1], frame, frame.turns[1])
    runs = _run(subjects[0], frame, frame.turns[0]), right.result()
    answer: dict[str, Any] = {
        "size": subjects[0].canvas.turned_size,
        "sides": [_side(subject, run, frame) for subject, run in zip(subjects, runs, strict=True)],
        "labels": [],
    }
    if frame.labels and (scene := shelf.scene(frame.picture)).labels is not None:
        left, top, width, height = frame.crop
        centres = (scene.labels.boxes[:, :2] + scene.labels.boxes[:, 2:]) / 2 - (left, top)
        within = scene.labels[((centres >= 0) & (centres <= (width, height))).all(axis=1)]
        moved = within.moved(turning((width, height), frame.angle) @ translation(-left, -top))
        answer["labels"] = [
            {"box": box, "label": scene.class_names[index]}
            for box, index in zip(moved.boxes.tolist(), moved.classes, strict=True)
        ]
    return answer
