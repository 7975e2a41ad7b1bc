"""One COCO JSON file."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from eqyolo.data.classes import ClassChoice, Classes, listing
from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.disk import ALL, header_or_note, parts_of
from eqyolo.data.fields import four_numbers, identifier, reading
from eqyolo.data.labels import Labels, Outline
from eqyolo.data.marks import Mark, box_round, tidy
from eqyolo.data.named_pictures import find_pictures
from eqyolo.data.notes import Notes
from eqyolo.data.pictures import read_picture
from eqyolo.data.pictures.pixels import ORIENTATIONS, Header
from eqyolo.errors import EqyoloError

AGREEMENT_PIXELS = 1.5  # how far an edge of a polygon's bounds may be from that of its bbox,
AGREEMENT_SHARE = 0.02  # or this share of the bbox's side, if that is more


def read_coco(file: Path, content: dict[str, Any], choice: ClassChoice, notes: Notes) -> Dataset:
    with reading(str(file)):
        images = _images(file, content["images"])
        annotations = content.get("annotations") or []
        names = _categories(file, content.get("categories") or [])
        marks = defaultdict(list)
        for index, annotation in enumerate(annotations):
            where = f"{file}, annotations[{index}]"
            with reading(where):
                image_id = identifier(annotation["image_id"])
                if image_id in images:
                    marks[image_id].append(_mark(annotation, where, names, notes))
                else:
                    notes.count("Labels left out as their image_id is not among the images", where)
        _check_pixels([mark for listed in marks.values() for mark in listed])
        used = {mark.class_id for listed in marks.values() for mark in listed}
        for class_id in _headings(content.get("categories") or []) - used:
            notes.say(f"The category {class_id} ({names.pop(class_id)}) only groups the others, so it is not a class.")

    labelled = bool(annotations)
    if not labelled:
        notes.say(f"{file} has no annotations.")
    classes = Classes(names if labelled else {}, choice if labelled else None, notes)
    paths = find_pictures(file, [str(image["file_name"]) for image in images.values()], notes)
    items = []
    for image_id, image in images.items():
        name = str(image["file_name"])
        if name in paths and (header := header_or_note(paths[name], notes)):
            with reading(f"{file}, the image '{name}'"):
                labels = _labels(marks[image_id], image, header, classes, notes)
            read = partial(read_picture, paths[name])
            items.append(Item("/".join(parts_of(name)), *header.upright_size, labels, read, paths[name]))
    return Dataset(str(file), ALL, classes.names, items, labelled)


def _images(file: Path, entries: list[Any]) -> dict[str, dict[str, Any]]:
    images, names = {}, set()
    for index, image in enumerate(entries):
        with reading(f"{file}, images[{index}]"):
            image_id, name = identifier(image["id"]), parts_of(str(image["file_name"]))
            if image_id in images:
                raise ValueError(f"the id {image_id} belongs to an earlier image too")
            if name in names:
                raise ValueError(f"'{image['file_name']}' is listed twice, so its labels are ambiguous")
            images[image_id] = image
            names.add(name)
    return images


def _categories(file: Path, entries: list[Any]) -> dict[str, str]:
    names: dict[str, str] = {}
    for index, category in enumerate(entries):
        with reading(f"{file}, categories[{index}]"):
            class_id, name = identifier(category["id"]), str(category["name"])
            if category["name"] is None or not name.strip():
                raise ValueError("the name is empty")
            if names.setdefault(class_id, name) != name:
                raise ValueError(f"the id {class_id} is both '{names[class_id]}' and '{name}'")
    return dict(sorted(names.items(), key=lambda pair: (len(pair[0]), pair[0])))  # numeric order, for numbers


def _headings(categories: list[dict[str, Any]]) -> set[str]:
    """Return the ids of categories like the one that Roboflow puts first, as the supercategory of the real ones."""
    parents = {category.get("supercategory") for category in categories}
    tops = [category for category in categories if category.get("supercategory") == "none"]
    return {identifier(category["id"]) for category in tops if category["name"] in parents}


def _mark(annotation: dict[str, Any], where: str, names: dict[str, str], notes: Notes) -> Mark:
    class_id = identifier(annotation["category_id"])
    if class_id not in names:
        known = listing(f"{known_id} ({name})" for known_id, name in names.items()) or "missing"
        raise ValueError(f"unknown category_id {class_id}. The categories are {known}")
    crowd = identifier(annotation.get("iscrowd")).lower() in ("1", "true")
    outline = _outline(annotation.get("segmentation"))
    if outline is not None and not annotation.get("bbox"):
        return Mark(where, class_id, box_round(outline), outline, crowd)
    left, top, width, height = four_numbers(annotation["bbox"], "bbox")
    if width < 0 or height < 0:
        notes.count("Boxes with a negative side, read as drawn from the opposite corner", where)
    (left, right), (top, bottom) = sorted((left, left + width)), sorted((top, top + height))
    box = (left, top, right, bottom)
    if outline is not None:
        slack = np.maximum(AGREEMENT_PIXELS, AGREEMENT_SHARE * np.abs([width, height, width, height]))
        if (np.abs(np.subtract(box_round(outline), box)) <= slack).all():
            # Stretched to the bbox, so that a turn by 0° gives the box that other tools score against.
            low, span = outline.min(axis=0), np.ptp(outline, axis=0)
            outline = (outline - low) / span * (right - left, bottom - top) + (left, top)
        else:
            notes.count("Polygons ignored as they disagree with their bbox", where)
            outline = None
    return Mark(where, class_id, box, outline, crowd)


def _outline(segmentation: Any) -> Outline | None:
    """Return an object's polygon, or the hull of its several polygons. A run-length mask gives none."""
    if not isinstance(segmentation, list) or not segmentation:
        return None
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    flat = [np.asarray(polygon, float).ravel() for polygon in polygons]
    if any(len(values) % 2 or not np.isfinite(values).all() for values in flat):
        raise ValueError("each polygon in segmentation must be a list of x, y pairs")
    points = np.concatenate(flat).reshape(-1, 2)
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return None
    return points if len(flat) == 1 else points[cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel()]


def _check_pixels(marks: list[Mark]) -> None:
    sized = [mark for mark in marks if mark.box[2] > mark.box[0]]
    if sized and all(max(mark.box) < 2 and mark.box[2] - mark.box[0] < 1 for mark in sized):
        raise EqyoloError(f"{sized[0].where}: every bbox is in fractions of its picture, but COCO's are in pixels.")


def _labels(marks: list[Mark], image: dict[str, Any], header: Header, classes: Classes, notes: Notes) -> Labels:
    """Return the labels in pixels of the upright picture, from those of the size that the file states."""
    size = header.upright_size
    width, height = (float(image.get("width") or 0), float(image.get("height") or 0))
    if (width, height) == size or min(width, height) <= 0 or not marks:
        return tidy(marks, *size, classes, notes)
    if (width, height) == (header.width, header.height):
        notes.count("Pictures labelled before their EXIF turn, whose labels were turned", image["file_name"])
        swap, *mirrors = ORIENTATIONS[header.orientation]
        linear = np.where(mirrors, -1, 1)[:, None] * np.eye(2)[:: -1 if swap else 1]
        matrix = np.column_stack([linear, np.multiply(mirrors, size)])
    elif abs(width * size[1] - height * size[0]) <= max(width, height, *size):  # the same shape, to a pixel
        notes.count("Pictures resized since they were labelled, whose labels were scaled", image["file_name"])
        matrix = np.array([[size[0] / width, 0, 0], [0, size[1] / height, 0]])
    else:
        raise ValueError(
            f"it is said to be {width:g}×{height:g} but is {size[0]}×{size[1]}, so its labels cannot be placed. "
            "Correct its width and height, or restore the picture"
        )
    return tidy(marks, width, height, classes, notes).moved(matrix.astype(np.float32))
