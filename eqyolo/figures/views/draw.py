"""From a picture and one or two models to a view's sheet."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from eqyolo.data.classes import listing
from eqyolo.data.pictures import PictureSource, as_picture
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.explain.layers import joined_names
from eqyolo.explain.names import check_names
from eqyolo.explain.saliency import why_no_target
from eqyolo.explain.subject import Subject
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.catalogue import VIEWS
from eqyolo.figures.views.options import ViewOptions
from eqyolo.figures.views.request import SIDE_NAMES, ViewRequest, answer_of
from eqyolo.inference.detections import Cell
from eqyolo.inference.merging import Merge
from eqyolo.inference.model import Model
from eqyolo.inference.pairing import on_half_the_cores
from eqyolo.progress import Progress, silent

Setting = TypeVar("Setting", int, Merge)


def for_each(models: Sequence[Model], setting: Setting | Sequence[Setting], default: Setting) -> list[Setting]:
    """Return a setting for each model, given one for all, one for each, or none."""
    given: list[Any] = (list(setting) or [default]) if isinstance(setting, list | tuple) else [setting]
    if len(given) not in (1, len(models)):
        raise EqyoloError(f"Give test-time rotation once, or once for each model; not {len(given)} times.")
    return given * (len(models) // len(given))


def model_names(models: Sequence[Model], turns: Sequence[int]) -> list[str]:
    """Return what to call each model in a figure, so that two with one name can be told apart."""
    names = [model.name + f", {count} turns" * (count > 1) for model, count in zip(models, turns, strict=True)]
    if len(names) == 2 and names[0] == names[1]:
        return [f"{name} ({side})" for name, side in zip(names, SIDE_NAMES, strict=True)]
    return names


def subjects_for(
    models: Model | Sequence[Model],
    picture: PictureSource,
    angle: float = 0.0,
    scale: float | None = None,
    cell: Cell | None = None,
    class_name: str | None = None,
    turns: int | Sequence[int] = 1,
    merge: Merge | Sequence[Merge] = "mean",
) -> list[Subject]:
    """Select a cell or the strongest detection of the first model, and show a second model the same.

    The arguments are those of `look_inside`.
    """
    models = [models] if isinstance(models, Model) else list(models)
    if len(models) not in (1, 2):
        raise EqyoloError(f"A view shows one model or compares two, not {len(models)}.")
    pixels = as_picture(picture)
    if class_name is not None and all(find_class(class_name, model.class_names) is None for model in models):
        lines = (
            f"{model.name} has no class '{class_name}'. Its classes are {listing(model.class_names)}."
            for model in models
        )
        raise EqyoloError(" ".join(dict.fromkeys(lines)))
    first = replace(Subject.of(models[0], pixels, angle, scale, cell), class_name=class_name)
    settings = zip(models, for_each(models, turns, 1), for_each(models, merge, "mean"), strict=True)
    return [replace(first.seen_by(model, pixels), turns=count, merge=how) for model, count, how in settings]


def check_view(name: str, models: Sequence[Model], options: ViewOptions) -> list[str | None]:
    """Return, for each model, the line that says why it cannot serve a view, or None. Runs no model.

    Raises:
        EqyoloError: There is no such view, no model can serve it, or no model has one of the layers.
    """
    check_names("view", [name], VIEWS)
    view = VIEWS[name]
    reasons = [
        view.why_not(model) or (why_no_target(model, options.target) if "target" in view.controls else None)
        for model in models
    ]
    if all(reasons):
        raise EqyoloError(" ".join(dict.fromkeys(map(str, reasons))))
    if {"layer", "layers"} & set(view.controls):
        able = [model.network for model, reason in zip(models, reasons, strict=True) if not reason]
        check_names("layer", options.layers, joined_names(list(network.layers) for network in able if network))
    return reasons


def preface(name: str, subjects: Sequence[Subject]) -> Sheet:
    """Return what a view can say before it has a picture: what it shows, and each model's answer or size."""
    view = VIEWS[name]
    names = model_names([subject.model for subject in subjects], [1] * len(subjects))
    facts = [
        answer_of(each, name) if "selection" in view.follows else f"{name}: {each.model.parameter_count:,} parameters"
        for each, name in zip(subjects, names, strict=True)
        if not view.why_not(each.model)
    ]
    return Sheet(view.title, f"Working out {view.summary}.", [], {}, facts, complete=False)


def _on_a_half_each(subjects: dict[int, Subject]) -> dict[int, Subject] | None:
    """Return two subjects with each model on half the cores, or None unless there are two that can run so."""
    if len(subjects) != 2:
        return None
    models = {side: on_half_the_cores(subject.model) for side, subject in subjects.items()}
    paired = {side: replace(subjects[side], model=model) for side, model in models.items() if model}
    return paired if len(paired) == 2 else None


def draw_view(
    name: str,
    subjects: Sequence[Subject],
    options: ViewOptions | None = None,
    progress: Progress = silent,
    partial: Callable[[Sheet], None] | None = None,
) -> Sheet:
    """Draw a view. A model that cannot serve it is left out, and a line in `facts` says why.

    Args:
        name: One of `catalogue.VIEWS`.
        subjects: One, or the left and the right one.
        options: The settings.
        progress: Hears of every step, and may raise to cancel.
        partial: Gets true but coarser sheets while a long view is at work, about twice a second.

    Returns:
        The finished sheet.
    """
    options, models = options or ViewOptions(), [subject.model for subject in subjects]
    reasons = check_view(name, models, options)
    view = VIEWS[name]
    able = {side: subject for side, subject in enumerate(subjects) if not reasons[side]}
    remarks = list(dict.fromkeys(filter(None, reasons)))
    turns = [subject.turns if "turns" in view.follows else 1 for subject in subjects]
    if view.follows and any(subject.turns > turns[side] for side, subject in able.items()):
        remarks.append("This view shows one pass, without test-time rotation.")
    paired = _on_a_half_each(able) if view.sweeps else None
    able, at_once = paired or able, paired is not None
    request = ViewRequest(view, able, model_names(models, turns), options, remarks, progress, partial, at_once)
    module, _, function = view.function.partition(".")
    sheet = request.finish(getattr(import_module(f"{__package__}.{module}"), function)(request))
    inputs = [*(model.path for model in models if model.path), *(options.dataset.files if options.dataset else ())]
    return replace(sheet, inputs=tuple(path.absolute() for path in inputs))


def look_inside(
    models: Model | Sequence[Model],
    picture: PictureSource,
    view: str = "saliency",
    *,
    angle: float = 0.0,
    scale: float | None = None,
    cell: Cell | None = None,
    class_name: str | None = None,
    turns: int | Sequence[int] = 1,
    merge: Merge | Sequence[Merge] = "mean",
    options: ViewOptions | None = None,
    progress: Progress = silent,
    partial: Callable[[Sheet], None] | None = None,
) -> Sheet:
    """Return one of the page's views.

    Args:
        models: One model, or two to compare.
        picture: A path, a PIL image or an array.
        view: Its name, such as `map`, `circle` or `equivariance`.
        angle: Turns the picture anticlockwise, in degrees.
        scale: Resizes what the models see; by default the first model's own.
        cell: A cell as the first model's `detect` gives it with the same angle and scale. By default that model's
            strongest detection is explained.
        class_name: The class to explain; by default the selection's best.
        turns: Test-time rotation in the `circle` view: 1, 4 or 8, for all models or for each.
        merge: How those turns are merged: `mean` or `max`, for all models or for each.
        options: The layers, the target and the other settings.
        progress: Called with the steps done and the steps in all.
        partial: Gets coarser sheets while a long view is at work.

    Returns:
        The sheet. A notebook displays it, its numbers are in `arrays`, and `save` writes it.
    """
    subjects = subjects_for(models, picture, angle, scale, cell, class_name, turns, merge)
    sheet = draw_view(view, subjects, options, progress, partial)
    return (
        replace(sheet, inputs=(*sheet.inputs, Path(picture).absolute())) if isinstance(picture, str | Path) else sheet
    )
