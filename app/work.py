"""The long jobs that the page can start: a view, a fit of scale and place, and an audit."""

import base64
import threading
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from eqyolo.figures.views.options import ViewOptions
from eqyolo.inference.scale import best_scale, busiest_place
from eqyolo.progress import Progress

from .frames import cut, subjects_of
from .images import data_url, encode
from .questions import Audit, Fit, View
from .shelf import Shelf


@cache
def import_views_soon() -> None:
    """Spend the moment in which a newcomer reads the first screen on the imports that a first click would wait for."""
    timer = threading.Timer(
        0.3, lambda: [import_module(name) for name in ("eqyolo.figures.views.catalogue", "captum.attr")]
    )
    timer.daemon = True
    timer.start()


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return data_url(*encode(value))
    if is_dataclass(value):
        shown = {field.name: _as_json(getattr(value, field.name)) for field in fields(value) if field.name != "arrays"}
        return {"kind": type(value).__name__} | shown
    return [_as_json(each) for each in value] if isinstance(value, list | tuple) else value


def _file(contents: bytes) -> dict[str, str]:
    return {"file": base64.b64encode(contents).decode()}


def answer_view(shelf: Shelf, question: View, progress: Progress) -> dict[str, Any]:
    # The first screen needs none of the views, so it does not wait for their imports.
    from eqyolo.figures.drawing import animate_turn
    from eqyolo.figures.views.catalogue import draw_view

    frame = question.frame
    subjects = subjects_of(shelf, frame)
    models = [subject.model for subject in subjects]
    if question.save == "gif":
        window = cut(shelf.scene(frame.picture).pixels, frame.crop)
        return _file(animate_turn(models, window, frame.scale, frame.conf, frame.iou, frame.turns, progress))
    dataset = shelf.dataset(question.dataset) if question.dataset and question.view == "average" else None
    settings = question.model_dump(exclude={"frame", "view", "dataset", "save"})
    options = ViewOptions(
        **settings, conf=frame.conf, iou=frame.iou, dataset=dataset if dataset and dataset.labelled else None
    )
    sheet = draw_view(question.view, subjects, options, progress)
    if max(frame.turns) > 1:
        sheet = replace(sheet, facts=[*sheet.facts, "This view shows one pass, without test-time rotation."])
    if question.save == "csv":
        return _file(sheet.csv().encode("utf-8-sig"))
    if question.save:
        return _file(sheet.png() if question.save == "png" else sheet.npz())
    return _as_json(sheet)


def answer_fit(shelf: Shelf, question: Fit, progress: Progress) -> dict[str, Any]:
    """Choose the scale and the place to start at. An Ultralytics model starts at its letterbox, as `predict` does."""
    models = [shelf.model(model_id) for model_id in question.models]
    pixels = shelf.scene(question.picture).pixels
    height, width = pixels.shape[:2]
    letterboxed = next((model for model in models if model.conventions.letterbox), None)
    if letterboxed and not question.search:
        return {"scale": letterboxed.default_scale(width, height), "x": width / 2, "y": height / 2}
    scale = best_scale(models, pixels, progress)
    fits = max(width, height) * scale <= question.side
    x, y = (width / 2, height / 2) if fits else busiest_place(models[1], pixels, scale, question.side)
    return {"scale": scale, "x": x, "y": y}


def answer_audit(shelf: Shelf, question: Audit, out: Path, progress: Progress, say: Callable[[str], None]) -> list[str]:
    from eqyolo.audit.run import audit
    from eqyolo.audit.settings import AuditSettings

    models = [shelf.model(model_id) for model_id in dict.fromkeys(question.models)]
    class_map = shelf.class_maps.get(question.dataset)
    settings = AuditSettings(**question.model_dump(exclude={"models", "dataset"}), class_map=class_map)
    return list(audit(models, shelf.dataset(question.dataset), out, settings, progress=progress, say=say).verdict)
