"""One COCO JSON file."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from eqyolo.data.classes import listing
from eqyolo.data.dataset import Dataset
from eqyolo.data.formats.annotations import Annotation, Box, box_round, hull, is_upright_box, open_ring
from eqyolo.data.formats.assemble import Entry, assemble, header_or_note, stated_size
from eqyolo.data.formats.disk import parts_of
from eqyolo.data.formats.fields import (
    ANGLE_FIELDS,
    LARGEST,
    identifier,
    is_set,
    number,
    number_or_nan,
    numbers,
    required,
    unknown_angle,
)
from eqyolo.data.formats.named_pictures import find_pictures
from eqyolo.data.formats.reading import Reading
from eqyolo.data.labels import Outline
from eqyolo.data.notes import Notes

AGREEMENT_PIXELS = 1.5  # how far an edge of a polygon's bounds may be from that of its bbox,
AGREEMENT_SHARE = 0.02  # or this share of the bbox's side, if that is more
ROTATED_FIELDS = ("rbox", "rbbox", "obb", "obbox", "robndbox", "rotated_bbox", "rotated_box", "poly")
REMEDY = "Give each box's four corners as its segmentation, or its turn as attributes.rotation, in degrees clockwise"


def read_coco(file: Path, content: dict[str, Any], reading: Reading) -> Dataset:
    """Return the data set that a COCO file describes, given its parsed `content`."""
    notes = reading.notes
    with required(str(file)):
        images = _images(file, content["images"])
        written = content.get("annotations") or []
        names = _categories(file, content.get("categories") or [])
        annotations = defaultdict(list)
        for index, fields in enumerate(written):
            where = f"{file}, annotations[{index}]"
            with reading.one_label(where):
                if (image_id := identifier(fields["image_id"])) not in images:
                    notes.count("Labels left out as their image_id is not among the images", where)
                elif annotation := _annotation(fields, where, names, notes):
                    annotations[image_id].append(annotation)
        used = {each.class_id for listed in annotations.values() for each in listed}
        for class_id in sorted(_headings(content.get("categories") or []) - used):
            notes.say(f"The category {class_id} ({names.pop(class_id)}) only groups the others, so it is not a class.")
    if not written:
        notes.say(f"{file} has no annotations.")
    paths = find_pictures(file, [str(image["file_name"]) for image in images.values()], notes)
    entries = []
    for image_id, image in images.items():
        name = str(image["file_name"])
        if name in paths and (header := header_or_note(paths[name], notes)):
            size = stated_size(number_or_nan(image.get("width")), number_or_nan(image.get("height")))
            entries.append(Entry("/".join(parts_of(name)), paths[name], header, annotations[image_id], size))
    return assemble(entries, names if written else None, reading)


def _images(file: Path, entries: list[Any]) -> dict[str, dict[str, Any]]:
    images, names = {}, set()
    for index, image in enumerate(entries):
        with required(f"{file}, images[{index}]"):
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
        with required(f"{file}, categories[{index}]"):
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


def _annotation(fields: dict[str, Any], where: str, names: dict[str, str], notes: Notes) -> Annotation | None:
    class_id = identifier(fields["category_id"])
    if class_id not in names:
        known = listing(f"{known_id} ({name})" for known_id, name in names.items()) or "missing"
        raise ValueError(f"unknown category_id {class_id}. The categories are {known}")
    crowd = is_set(fields.get("iscrowd"))
    attributes = fields["attributes"] if isinstance(fields.get("attributes"), dict) else {}
    outline = _outline(fields.get("segmentation"))
    shaped = outline is not None and not is_upright_box(outline)  # a polygon that repeats the box tells nothing
    values = numbers(fields["bbox"], "bbox", 4, 5, 8) if fields.get("bbox") else []
    if len(values) == 8:
        return Annotation.of_polygon(where, class_id, np.reshape(values, (4, 2)), crowd)
    if outline is not None and shaped and len(values) != 4:
        return Annotation.of_polygon(where, class_id, outline, crowd)
    if not shaped:
        for field in filter(fields.get, ROTATED_FIELDS):
            if len(rotated := numbers(fields[field], field, 8, 5)) == 8:
                return Annotation.of_polygon(where, class_id, np.reshape(rotated, (4, 2)), crowd)
            _refuse_angle(f"'{field}' has a fifth number,", rotated[4], outline, where)
        if len(values) == 5:  # from the centre in degrees, or from the corner in radians, as each tool likes
            _refuse_angle("bbox has a fifth number,", values[4], outline, where)
        for field, value in [*fields.items(), *(pair for pair in attributes.items() if pair[0] != "rotation")]:
            if field in ANGLE_FIELDS and abs(angle := number_or_nan(value)) > 0:
                _refuse_angle(f"'{field}' is", angle, outline, where)
    if len(values) != 4:
        if outline is None:
            notes.count("Labels left out as they have no box", where)
            return None
        return Annotation(where, class_id, box_round(outline), crowd=crowd)

    if values[2] < 0 or values[3] < 0:
        notes.count("Boxes with a negative side, read as drawn from the opposite corner", where)
    box = _box(values)
    if outline is not None and shaped:
        return _with_polygon(Annotation(where, class_id, box, crowd=crowd), outline, notes)
    if attributes.get("rotation") is not None and not isinstance(
        fields.get("segmentation"), dict
    ):  # a mask's box is turned already
        return Annotation.of_cvat_box(where, class_id, box, number(attributes["rotation"], "rotation"), crowd)
    return Annotation(where, class_id, box, crowd=crowd)


def _box(bbox: list[float]) -> Box:
    x, y, width, height = bbox
    return min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)


def _refuse_angle(found: str, angle: float, level_outline: Outline | None, where: str) -> None:
    """Stop at an angle of unknown convention, unless it is whole quarter turns and a polygon gives the shape."""
    quarter_turns = any(abs(math.remainder(angle, quarter)) < 0.01 for quarter in (90, math.pi / 2))
    if level_outline is None or not quarter_turns:
        raise unknown_angle(where, f"{found} {angle:g}", REMEDY)


def _agrees(outline: Outline, box: Box) -> bool:
    slack = np.maximum(AGREEMENT_PIXELS, AGREEMENT_SHARE * np.tile(np.subtract(box[2:], box[:2]), 2))
    return bool((np.abs(np.subtract(box_round(outline), box)) <= slack).all())


def _with_polygon(plain: Annotation, outline: Outline, notes: Notes) -> Annotation:
    """Join a bbox and the polygon that comes with it."""
    low, high = np.array(plain.box[:2]), np.array(plain.box[2:])
    corners = outline if len(outline) == 4 else None
    if _agrees(outline, plain.box):
        # Stretched to the bbox, so that a turn by 0° gives the box that other tools score against.
        fitted = (outline - outline.min(axis=0)) / np.ptp(outline, axis=0) * (high - low) + low
        return Annotation(plain.where, plain.class_id, plain.box, fitted, plain.crowd, corners)
    if corners is not None and (outline.min(axis=0) < high).all() and (outline.max(axis=0) > low).all():
        # Tools write a rotated box's bbox clipped to the picture, or as it was before its turn.
        notes.count("Rotated boxes read from their four corners, as their bbox differs", plain.where)
        return Annotation.of_polygon(plain.where, plain.class_id, corners, plain.crowd)
    notes.count("Polygons ignored as they disagree with their bbox", plain.where)
    return plain


def _outline(segmentation: Any) -> Outline | None:
    """Return an object's polygon, or the hull of its several polygons. A run-length mask gives none."""
    if not isinstance(segmentation, list) or not segmentation:
        return None
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    flat = [np.asarray(polygon, float).ravel() for polygon in polygons]
    if any(len(values) % 2 or not (np.abs(values) < LARGEST).all() for values in flat):
        raise ValueError("each polygon in segmentation must be a list of x, y pairs")
    points = np.concatenate(flat).reshape(-1, 2)
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return None
    return open_ring(points) if len(flat) == 1 else hull(points)
