"""From each picture's annotations, in whatever format, to a `Dataset`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from eqyolo.data.classes import Classes
from eqyolo.data.dataset import Dataset, Item, ValueRange
from eqyolo.data.formats.annotations import OUTSIDE, Annotation, box_corners, is_upright_box, to_labels
from eqyolo.data.formats.disk import ALL, absolute
from eqyolo.data.formats.reading import Reading
from eqyolo.data.labels import Labels
from eqyolo.data.notes import Notes
from eqyolo.data.pictures import describe_range, read_header, read_picture
from eqyolo.data.pictures.raster import Header
from eqyolo.errors import EqyoloError

UPRIGHT, STORED = "upright", "stored"  # the frames that labels can lie in: after the EXIF turn, and before it
MANY_BOXES = 20  # of this many rotated boxes, some would be turned


@dataclass(eq=False)
class Entry:
    """One picture, with its labels as they were written."""

    name: str
    path: Path
    header: Header
    annotations: list[Annotation]
    size: tuple[float, float] | None = None  # the width and height that its labels are said to be for
    frame: str | None = None  # UPRIGHT, if the format says that its labels follow the EXIF turn


def header_or_note(path: Path, notes: Notes) -> Header | None:
    """Return a picture's header and pass its notes on or, if it cannot be read, note that and return None."""
    try:
        header = read_header(path)
    except EqyoloError as error:
        notes.count("Pictures left out as unreadable", str(error).rstrip("."))
        return None
    for note in header.notes:
        notes.count(f"Pictures with the note '{note.rstrip('.')}'", path)
    return header


def stated_size(width: float, height: float) -> tuple[float, float] | None:
    """Return the size that a file of labels states. Some tools write zeros, or nothing."""
    return (width, height) if width >= 1 and height >= 1 else None


def assemble(entries: list[Entry], names: Mapping[str, str] | None, reading: Reading) -> Dataset:
    """Place, repair and number the labels. `names` gives the class names by id, and is None if there are no labels."""
    classes = Classes(names or {}, None if names is None else reading.choice, reading.notes)
    _check_pixels(entries)
    _settle_outlines(entries, reading.notes)
    frames = _frames(entries, reading)
    ranges = _ranges(entries, reading)
    items, sound = [], 0
    for entry in entries:
        if (labels := _placed(entry, frames.get(entry, UPRIGHT), classes, reading)) is not None:
            path = absolute(entry.path)
            read = partial(read_picture, path, ranges.get(entry.header.dtype))
            items.append(Item(entry.name, *entry.header.upright_size, labels, read, path))
            sound += len(entry.annotations)
    reading.check_faults(sound)
    if reading.notes.times(OUTSIDE) == sound > 0:
        first = next(entry.annotations[0] for entry in entries if entry.annotations)
        raise EqyoloError(f"{first.where}: every label lies outside its picture, so they are for other pictures.")
    if names is not None and items and not sound:
        reading.notes.say("Its label files hold no objects, so every picture is background.")
    if any(len(item.labels) for item in items) and all(item.labels.crowd.all() for item in items):
        reading.notes.say("Every label is marked as a crowd or as difficult, so none counts as an object to find.")
    return Dataset("", ALL, classes.names, items, names is not None, value_range=next(iter(ranges.values()), None))


def _check_pixels(entries: list[Entry]) -> None:
    sized = [each for entry in entries for each in entry.annotations if each.box[2] > each.box[0]]
    if sized and all(min(each.box) > -1 and max(each.box) < 2 and each.box[2] - each.box[0] < 1 for each in sized):
        raise EqyoloError(f"{sized[0].where}: every box is in fractions of its picture, but they should be in pixels.")


def _settle_outlines(entries: list[Entry], notes: Notes) -> None:
    """Decide from the rest of the split whether boxes at 0° are oriented labels or upright ones.

    CVAT's are oriented if any of them is turned. Polygons are upright if there are many, and all are level rectangles.
    """
    outlined = [each for entry in entries for each in entry.annotations if each.outline is not None]
    if any(each.rotatable for each in outlined):
        for entry in entries:
            for index, each in enumerate(entry.annotations):
                if each.rotatable and each.outline is None:
                    corners = box_corners(each.box)
                    entry.annotations[index] = replace(each, outline=corners, corners=corners)
    elif len(outlined) >= MANY_BOXES and all(is_upright_box(each.outline) for each in outlined):  # type: ignore[arg-type]
        notes.say(f"All {len(outlined)} polygons are upright rectangles, so they were read as plain boxes.")
        for entry in entries:
            entry.annotations = [replace(each, outline=None, corners=None) for each in entry.annotations]


def _frames(entries: list[Entry], reading: Reading) -> dict[Entry, str]:
    """Return the frame that the labels lie in, for each labelled picture that has an EXIF turn."""
    turned = [entry for entry in entries if entry.header.orientation != 1 and entry.annotations]
    if reading.exif_labels:
        return dict.fromkeys(turned, reading.exif_labels)
    frames = {entry: frame for entry in turned if (frame := _evident_frame(entry))}
    evident = set(frames.values())
    for entry in turned:
        if entry in frames:
            continue
        if not entry.frame and (len(evident) != 1 or _size_frame(entry)):
            raise EqyoloError(
                f"{entry.path} has an EXIF turn, and its labels do not show whether they were drawn before or after "
                "it. Give --exif-labels upright if they fit the picture as viewers show it, or --exif-labels stored "
                "if they fit its pixels as stored."
            )
        frames[entry] = entry.frame or next(iter(evident))
        if not entry.frame:
            kind = f"Pictures with an EXIF turn whose labels were taken to be {frames[entry]}, as the others' are"
            reading.notes.count(kind, entry.name)
    for entry, frame in frames.items():
        if frame == STORED:
            kind = (
                "Pictures labelled before their EXIF turn, whose labels were turned (--exif-labels upright undoes this)"
            )
            reading.notes.count(kind, entry.name)
    return frames


def _size_frame(entry: Entry) -> str | None:
    """Return the one frame that has the shape which the labels' file states, if only one has."""
    fitting = [frame for frame in (UPRIGHT, STORED) if entry.size and _same_shape(entry.size, _size(entry, frame))]
    return fitting[0] if len(fitting) == 1 else None


def _evident_frame(entry: Entry) -> str | None:
    """Return the frame that the stated size shows, unless the labels stick out of it and would fit the other."""
    if not entry.size or not (frame := _size_frame(entry)):
        return None
    right, bottom = np.max([each.box[2:] for each in entry.annotations], axis=0) * 0.98
    width, height = entry.size
    return None if (right > width or bottom > height) and right <= height and bottom <= width else frame


def _size(entry: Entry, frame: str) -> tuple[int, int]:
    return entry.header.upright_size if frame == UPRIGHT else (entry.header.width, entry.header.height)


def _same_shape(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(*first, *second)  # to a pixel


def _placed(entry: Entry, frame: str, classes: Classes, reading: Reading) -> Labels | None:
    """Return the labels in pixels of the upright picture, or None if they are for a picture of another shape."""
    actual = _size(entry, frame)
    stated = entry.size if entry.size and entry.annotations else actual
    if _size_frame(entry) not in (None, frame) and entry.annotations:  # the size was taken in the other frame
        stated = stated[::-1]
    if not _same_shape(stated, actual):
        reading.fault(
            "Pictures left out as their labels are for another size",
            f"{entry.annotations[0].where}: the picture '{entry.name}' is said to be {stated[0]:g}×{stated[1]:g} but "
            f"is {actual[0]}×{actual[1]}, so its labels cannot be placed. Correct its width and height, or restore it.",
        )
        return None
    labels = to_labels(entry.annotations, stated[0], stated[1], classes, reading.notes)
    if stated == actual and frame == UPRIGHT:
        return labels
    if stated != actual:
        reading.notes.count("Pictures resized since they were labelled, whose labels were scaled", entry.name)
    matrix = np.diag([actual[0] / stated[0], actual[1] / stated[1], 1])
    return labels.moved((entry.header.to_upright @ matrix if frame == STORED else matrix).astype(np.float32))


def _ranges(entries: list[Entry], reading: Reading) -> dict[str, ValueRange]:
    """Return the range for each type of deep sample among the pictures, the commonest first."""
    dtypes = [dtype for dtype, _ in Counter(entry.header.dtype for entry in entries if entry.header.deep).most_common()]
    if reading.value_range:
        if entries and not dtypes:
            reading.notes.say("The range was not used, as every picture has 8 bits.")
        return dict.fromkeys(dtypes, reading.value_range)
    shared = reading.shared_ranges() if dtypes else {}
    for dtype in dtypes:
        if dtype in shared:
            reading.notes.say(f"The {dtype} pictures share one stretch: {describe_range(shared[dtype])}")
        else:
            reading.notes.say(f"The few {dtype} pictures were each stretched alone. For one stretch, give --range.")
    return {dtype: shared[dtype] for dtype in dtypes if dtype in shared}
