"""What the viewer writes and outlines in a frame. All of it reaches the page as text, never as markup."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from eqyolo.data.labels import Labels
from eqyolo.figures.colours import CHANGE_COLOURS, CLASS_COLOURS
from eqyolo.geometry.rotated import boxes_to_corners
from eqyolo.inference.affine import transform
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import Detections
from eqyolo.inference.model import Model
from eqyolo.inference.observation import Observation
from eqyolo.inference.oriented import octagon_corners, oriented_corners, why_not_oriented
from eqyolo.inference.tracking import Changes

from ..settings import TURNS, Settings

MAX_TAGGED = 14  # with more objects, only the rarer classes and the box under the pointer have tags
FAINT = 0.1  # a box that scores more is hidden by the threshold; with less, the model has seen nothing
GUESSES = "After a +: other classes for boxes that are already counted"
SECOND_GUESS = "second guess"


def counted(count: int, one: str, many: str = "") -> str:
    """Return a number with its noun, such as `1 box` or `2,000 boxes`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def class_colour(name: str) -> str:
    """Return a class's colour, which is the same for every model and data set."""
    return CLASS_COLOURS[(int(name) if name.isdecimal() else zlib.crc32(name.encode(errors="replace"))) % 10]


def _outlines(found: Detections, oriented: bool = False) -> list[Any]:
    if oriented and found.octagons is not None:
        return oriented_corners(found).round(2).tolist()
    return (boxes_to_corners(found.boxes) if found.corners is None else found.corners).round(2).tolist()


def _tagged_classes(labels: list[str]) -> set[str]:
    tagged, room = set(), MAX_TAGGED
    for label, count in reversed(Counter(labels).most_common()):
        if count <= room and (len(labels) <= MAX_TAGGED or count <= len(labels) / 2):
            tagged.add(label)
            room -= count
    return tagged


def describe_objects(
    found: Detections, changed: Changes, shown: np.ndarray, settings: Settings, chosen: Detections | None
) -> dict[str, Any]:
    """Describe the detections, and after them the objects that were lost since 0°.

    Args:
        found: The detections.
        changed: How they differ from those at 0°.
        shown: Which of both lie in the window.
        settings: The tab's.
        chosen: The selection's box, if the user has made one.
    """
    lost, oriented = changed.lost, settings.boxes == "oriented"
    kinds = [*changed.changes, *["lost"] * len(lost)]
    labels = [found.class_names[index] for index in (*found.classes.tolist(), *lost.classes.tolist())]
    boxes, scores = [*found.boxes.tolist(), *lost.boxes.tolist()], found.scores.tolist()
    outlines = _outlines(found, oriented) + _outlines(lost)
    octagons = octagon_corners(found).round(2).tolist() if oriented and found.octagons is not None else []
    indices = np.flatnonzero(shown).tolist()
    tagged = _tagged_classes([labels[index] for index in indices if kinds[index] != SECOND_GUESS])
    pressed = -1
    if chosen is not None and len(found):
        apart = np.abs(found.boxes - chosen.boxes[0]).max(axis=1)
        pressed = int(apart.argmin()) if apart.min() < 0.2 * np.ptp(chosen.boxes[0].reshape(2, 2), axis=0).max() else -1
    objects = []
    for index in indices:
        kind, label = kinds[index], labels[index]
        brief = f"{changed.former_labels[index]}→{label}" if kind == "relabelled" else label
        brief, tag = (f"{label} lost",) * 2 if kind == "lost" else (brief, f"{brief} · {scores[index]:.2f}")
        objects.append(
            {
                "box": boxes[index],
                "outline": None if kind == SECOND_GUESS else outlines[index],
                "octagon": octagons[index] if index < len(octagons) else None,
                "change": kind,
                "colour": CHANGE_COLOURS.get(kind),
                "text": {"lost": label, SECOND_GUESS: f"or {tag}"}.get(kind, tag),
                "tag": tag,
                "brief": brief,
                "tagged": label in tagged,
                "chosen": index == pressed,
            }
        )
    return {"objects": objects, "changes": Counter(kinds)}


def describe_candidates(candidates: Detections) -> list[dict[str, Any]]:
    """Return the outline and colour of each box before NMS."""
    colours = [class_colour(candidates.class_names[index]) for index in candidates.classes.tolist()]
    return [
        {"outline": outline, "colour": colour} for outline, colour in zip(_outlines(candidates), colours, strict=True)
    ]


def describe_labels(labels: Labels, class_names: Sequence[str], oriented: bool) -> list[dict[str, Any]]:
    """Return each label's box, outline and tag."""
    outlines = (labels.corners if oriented else boxes_to_corners(labels.boxes)).tolist()
    return [
        {"box": box, "outline": outline, "tag": f"label: {class_names[index]}"}
        for box, outline, index in zip(labels.boxes.tolist(), outlines, labels.classes, strict=True)
    ]


def describe_selected(answer: Detections, canvas: Canvas) -> dict[str, Any]:
    """Return the selection's box and, if the model has cells, its cell's square."""
    described = {"outline": _outlines(answer)[0]}
    if answer.cells is not None:
        stride, row, col = answer.cells[0].tolist()
        square = boxes_to_corners(np.array([[col, row, col + 1, row + 1]]) * float(stride))[0]
        described |= {"square": transform(canvas.to_turned, square).tolist(), "cell": [stride, row, col]}
    return described


def describe_model(model: Model, seconds: float) -> dict[str, str]:
    """Return a panel's heading: the model's name, kind, size and time."""
    size = f"{model.parameter_count / 1e6:.2f} M parameters · " if model.parameter_count else ""
    return {"name": model.name, "title": model.title, "figures": f"{size}{1000 * seconds:.0f} ms", "looks": model.name}


def describe_grids(model: Model, observation: Observation, count: int, settings: Settings, side: int) -> dict[str, str]:
    """Return the words round a model's grids: how many cells look and fire, and the `count` boxes that are left."""
    firing = counted(int((observation.best_scores > settings.conf).sum()), "cell fires", "cells fire")
    boxes, is_all = counted(count, "box", "boxes"), observation.window == observation.canvas.whole
    merged = "NMS leaves" if settings.turns[side] == "1" else "merging all turns leaves"
    where = "" if is_all and settings.turns[side] == "1" else " in this pass" if is_all else " in this tile"
    return {
        "looks": f"{model.name} looks {counted(len(observation.best_scores), 'time')}",
        "firing": f"{firing}{where}; {merged} {boxes}.",
    }


def describe_changes(count: int, changed: Changes) -> list[dict[str, str]]:
    """Return the chips under a panel: the `count` boxes found, and each kind of change since 0°."""
    counts = Counter(changed.changes) + Counter({"lost": len(changed.lost)})
    guesses = counts[SECOND_GUESS]
    return [
        {"text": f"{count - guesses} found{f' +{guesses}' * bool(guesses)}", "class": "total", "title": GUESSES},
        *(
            {"text": f"{counts[kind]} {kind}", "class": kind if counts[kind] else "none", "title": "since 0°"}
            for kind in ("kept", "lost", "relabelled", "gained")
        ),
    ]


def nothing_found(model: Model, faint: Detections, conf: float) -> str:
    """Say why a panel is empty: the threshold, or what the model was trained on."""
    if not len(faint):
        return f"Nothing found. {model.purpose}"
    best = next(iter(faint))
    return (
        f"Nothing scores above {conf:.2f}. The best is {best.label} at {best.score:.2f}: lower “Score above” to see it."
    )


def caveat(model: Model, found: Detections, most: int, settings: Settings, side: int) -> str:
    """Return a line on what a panel leaves out or cannot draw, or an empty one."""
    if len(found) > most:
        return f"Only {most:,} of the {len(found):,} are drawn and compared with 0°."
    if settings.boxes == "oriented" and found.corners is None and found.octagons is None:
        return why_not_oriented(model, settings.turns_of(side)[0]) or ""
    return ""


def headline(models: Sequence[Model], sides: Sequence[dict[str, Any]], settings: Settings) -> list[dict[str, str]]:
    """Return the sentence above the panels, in parts that the viewer colours."""
    names = [model.title for model in models]
    if names[0] == names[1]:
        names = [model.name for model in models]
    if names[0] == names[1]:
        names = [f"{name} ({TURNS[turns]})" for name, turns in zip(names, settings.turns, strict=True)]
    results = []
    for side in sides:
        counts = side["changes"]
        before = counts["kept"] + counts["relabelled"] + counts["lost"]
        found = side["count"] - counts[SECOND_GUESS]
        results.append(f" keeps {counts['kept']} of {before}" if settings.angle else f" finds {found}")
    opening = f"Turned by {settings.angle:g}°, " if settings.angle else "Upright, "
    texts = opening, names[0], f"{results[0]} and ", names[1], f"{results[1]}."
    return [{"text": text, "class": kind} for text, kind in zip(texts, ("", "side-0", "", "side-1", ""), strict=True)]
