"""xView's GeoJSON: a feature for each object, with its picture, its class's id and its box in pixels."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from eqyolo.data.classes import ClassChoice, Classes
from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.disk import ALL, header_or_note
from eqyolo.data.fields import four_numbers, identifier, reading
from eqyolo.data.marks import Mark, tidy
from eqyolo.data.named_pictures import find_pictures
from eqyolo.data.notes import Notes
from eqyolo.data.pictures import read_picture

# fmt: off
XVIEW_CLASSES = {
    11: "Fixed-wing Aircraft", 12: "Small Aircraft", 13: "Cargo Plane", 15: "Helicopter",
    17: "Passenger Vehicle", 18: "Small Car", 19: "Bus", 20: "Pickup Truck", 21: "Utility Truck",
    23: "Truck", 24: "Cargo Truck", 25: "Truck w/Box", 26: "Truck Tractor", 27: "Trailer",
    28: "Truck w/Flatbed", 29: "Truck w/Liquid", 32: "Crane Truck",
    33: "Railway Vehicle", 34: "Passenger Car", 35: "Cargo Car", 36: "Flat Car", 37: "Tank car", 38: "Locomotive",
    40: "Maritime Vessel", 41: "Motorboat", 42: "Sailboat", 44: "Tugboat", 45: "Barge", 47: "Fishing Vessel",
    49: "Ferry", 50: "Yacht", 51: "Container Ship", 52: "Oil Tanker",
    53: "Engineering Vehicle", 54: "Tower crane", 55: "Container Crane", 56: "Reach Stacker",
    57: "Straddle Carrier", 59: "Mobile Crane", 60: "Dump Truck", 61: "Haul Truck", 62: "Scraper/Tractor",
    63: "Front loader/Bulldozer", 64: "Excavator", 65: "Cement Mixer", 66: "Ground Grader",
    71: "Hut/Tent", 72: "Shed", 73: "Building", 74: "Aircraft Hangar", 76: "Damaged Building", 77: "Facility",
    79: "Construction Site", 83: "Vehicle Lot", 84: "Helipad", 86: "Storage Tank", 89: "Shipping container lot",
    91: "Shipping Container", 93: "Pylon", 94: "Tower",
}
# fmt: on
STRAY_IDS = ("75", "82")  # in the published labels, but not among the 60 classes


def read_xview(file: Path, content: dict[str, Any], choice: ClassChoice, notes: Notes) -> Dataset:
    names = {str(class_id): name for class_id, name in XVIEW_CLASSES.items()}
    marks: dict[str, list[Mark]] = defaultdict(list)
    with reading(str(file)):
        features = list(content["features"])
    for index, feature in enumerate(features):
        where = f"{file}, features[{index}]"
        with reading(where):
            properties = feature["properties"]
            listed, class_id = marks[str(properties["image_id"])], identifier(properties["type_id"])
            if choice:  # which may pick ids of the user's own
                names.setdefault(class_id, class_id)
            if class_id not in names and class_id in STRAY_IDS:
                notes.count("Labels left out as their type_id, 75 or 82, is no xView class", where)
            elif class_id not in names:
                raise ValueError(f"type_id {class_id} is no xView class. Name it, or leave it out, with a class map")
            elif not properties["bounds_imcoords"]:
                notes.count("Labels left out as they have no box", where)
            else:
                listed.append(Mark(where, class_id, four_numbers(properties["bounds_imcoords"], "bounds_imcoords")))

    classes = Classes(names, choice, notes)
    items = []
    for name, path in sorted(find_pictures(file, marks.keys(), notes).items()):
        if header := header_or_note(path, notes):
            labels = tidy(marks[name], *header.upright_size, classes, notes)
            items.append(Item(name, *header.upright_size, labels, partial(read_picture, path), path))
    return Dataset(str(file), ALL, classes.names, items)
