"""One LabelMe JSON file, as LabelMe and X-AnyLabeling write it: a list of shapes."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eqyolo.data.classes import plain
from eqyolo.data.formats.annotations import Annotation, LabelFile, box_round, hull, is_upright_box
from eqyolo.data.formats.assemble import stated_size
from eqyolo.data.formats.disk import UnreadableFileError, read_json
from eqyolo.data.formats.fields import is_set, number_or_nan, numbers, refuse_angles
from eqyolo.data.formats.reading import Reading

LABELME_SIGN = re.compile(rb'"shapes"\s*:')
NO_AREA = ("point", "points", "line", "linestrip")
POLYGONS = ("polygon", "rotation", "oriented_rectangle", "quadrilateral")
NO_CLASS = ("__ignore__", "_background_")  # for LabelMe's export of masks


def read_labelme(path: Path, reading: Reading) -> LabelFile:
    """Return a file's labels. Points and lines are left out with a note."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(shapes := content.get("shapes"), list):
        raise UnreadableFileError(f"{path} is not LabelMe JSON, which has a list of 'shapes'.")
    size = stated_size(number_or_nan(content.get("imageWidth")), number_or_nan(content.get("imageHeight")))
    objects: dict[object, Annotation] = {}
    for index, shape in enumerate(shapes):
        where = f"{path}, shapes[{index}]"
        with reading.one_label(where):
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            if shape["label"] in NO_CLASS:
                reading.notes.count(f"Shapes left out as they are named {shape['label']}", where)
            elif kind in NO_AREA or not shape["points"]:
                reading.notes.count("Shapes left out as they are points or lines", where)
            else:
                annotation = _annotation(shape, kind, where)
                grouped = kind == "polygon" and shape.get("group_id") is not None
                key = (annotation.class_id, shape["group_id"]) if grouped else index
                objects[key] = _joined(objects[key], annotation) if key in objects else annotation
    return LabelFile(list(objects.values()), size)


def _annotation(shape: dict[str, Any], kind: str, where: str) -> Annotation:
    if shape["label"] is None or not (name := plain(str(shape["label"]))):
        raise ValueError("the label is empty")
    points = np.array([numbers(point, "a point", 2) for point in shape["points"]])
    difficult = is_set(shape.get("difficult")) or is_set((shape.get("flags") or {}).get("difficult"))
    if kind == "circle" and len(points) == 2:  # its centre, and a point on it
        (x, y), radius = points[0], math.dist(*points)
        return Annotation(where, name, (x - radius, y - radius, x + radius, y + radius), crowd=difficult)
    if kind in ("rectangle", "mask") and (len(points) == 2 or is_upright_box(points)):
        refuse_angles(
            {"angle": shape.get("direction")} | shape,
            where,
            "Give the box's four corners, with the shape_type 'rotation'",
        )
        return Annotation(where, name, box_round(points), crowd=difficult)
    if kind not in (*POLYGONS, "rectangle"):
        raise ValueError(f"the shape_type {kind!r:.40} with {len(points)} points is not known")
    if len(points) < 3:
        raise ValueError(f"a shape of the type {kind} needs 3 points or more")
    return Annotation.of_polygon(where, name, points, difficult)


def _joined(first: Annotation, second: Annotation) -> Annotation:
    """Polygons with one label and one group_id are the parts of one object."""
    outline = hull(np.concatenate([each.outline for each in (first, second) if each.outline is not None]))
    return replace(first, box=box_round(outline), outline=outline, corners=None)
