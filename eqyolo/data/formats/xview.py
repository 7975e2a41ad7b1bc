"""xView's GeoJSON: a feature for each object, with its picture, its class's id and its box in pixels."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from eqyolo.data.dataset import Dataset
from eqyolo.data.formats.annotations import Annotation
from eqyolo.data.formats.assemble import Entry, assemble, header_or_note
from eqyolo.data.formats.fields import identifier, numbers, refuse_angles, required
from eqyolo.data.formats.named_pictures import find_pictures
from eqyolo.data.formats.reading import Reading
from eqyolo.data.xview import XVIEW_CLASSES

STRAY_IDS = ("75", "82")  # in the published labels, but not among the 60 classes


def read_xview(file: Path, content: dict[str, Any], reading: Reading) -> Dataset:
    """Return the data set that an xView file describes, given its parsed `content`."""
    names = {str(class_id): name for class_id, name in XVIEW_CLASSES.items()}
    annotations: dict[str, list[Annotation]] = defaultdict(list)
    with required(str(file)):
        features = list(content["features"])
    for index, feature in enumerate(features):
        where = f"{file}, features[{index}]"
        with reading.one_label(where):
            properties = feature["properties"]
            listed, class_id = annotations[str(properties["image_id"])], identifier(properties["type_id"])
            if reading.choice:  # which may pick ids of the user's own
                names.setdefault(class_id, class_id)
            if class_id not in names and class_id in STRAY_IDS:
                reading.notes.count("Labels left out as their type_id, 75 or 82, is no xView class", where)
            elif class_id not in names:
                raise ValueError(f"type_id {class_id} is no xView class. Name it, or leave it out, with a class map")
            elif not properties["bounds_imcoords"]:
                reading.notes.count("Labels left out as they have no box", where)
            else:
                refuse_angles(properties, where, "xView has upright boxes only: convert the labels to DOTA's form")
                left, top, right, bottom = numbers(properties["bounds_imcoords"], "bounds_imcoords", 4)
                listed.append(Annotation(where, class_id, (left, top, right, bottom)))
    entries = [
        Entry(name, path, header, annotations[name])
        for name, path in sorted(find_pictures(file, annotations.keys(), reading.notes).items())
        if (header := header_or_note(path, reading.notes))
    ]
    return assemble(entries, names, reading)
