"""Properties of all the label readers, against Shapely."""

import json
import math
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from shapely import Polygon, affinity, box

from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError

WIDTH, HEIGHT = 120, 80
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def corners_of(x, y, width, height, degrees):
    upright = box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return np.array(affinity.rotate(upright, degrees).exterior.coords[:4])  # clockwise on screen, where y is down


def coco(**fields):
    images = [{"id": 1, "file_name": "a.png", "width": WIDTH, "height": HEIGHT}]
    annotations = [{"image_id": 1, "category_id": 1, **fields}]
    return json.dumps({"images": images, "categories": [{"id": 1, "name": "ship"}], "annotations": annotations})


def written(kind, x, y, width, height, degrees):
    """Return the name and text of a file that holds one rotated box."""
    corners = corners_of(x, y, width, height, degrees)
    turned = f"<cx>{x}</cx><cy>{y}</cy><w>{width}</w><h>{height}</h><angle>{math.radians(degrees)}</angle>"
    shape = {"label": "ship", "shape_type": "rotation", "points": corners.tolist()}
    bbox = [*corners.min(axis=0), *np.ptp(corners, axis=0)]
    return {
        "yolo": ("a.txt", "0 " + " ".join(map(str, (corners / (WIDTH, HEIGHT)).ravel()))),
        "dota": ("a.txt", " ".join(map(str, corners.ravel())) + " ship 0"),
        "voc": ("a.xml", f"<annotation><object><name>ship</name><robndbox>{turned}</robndbox></object></annotation>"),
        "labelme": ("a.json", json.dumps({"shapes": [shape], "imageWidth": WIDTH, "imageHeight": HEIGHT})),
        "coco": ("coco.json", coco(bbox=bbox, segmentation=[corners.ravel().tolist()])),
        "cvat": (
            "coco.json",
            coco(bbox=[x - width / 2, y - height / 2, width, height], attributes={"rotation": degrees}),
        ),
    }[kind]


def opened(name, text):
    with tempfile.TemporaryDirectory() as folder:
        Image.new("L", (WIDTH, HEIGHT)).save(Path(folder, "a.png"))
        Path(folder, name).write_text(text)
        return open_dataset(folder)


KINDS = ["yolo", "dota", "voc", "labelme", "coco", "cvat"]
SIDES = st.floats(4, 100)


@pytest.mark.parametrize("kind", KINDS)
@SEEDED
@given(st.floats(0, WIDTH), st.floats(0, HEIGHT), SIDES, SIDES, st.floats(2, 88), st.integers(-2, 3))
def test_a_rotated_box_keeps_its_corners_and_its_outline_is_the_part_inside(kind, x, y, width, height, angle, quarters):
    values = (x, y, width, height, angle + 90 * quarters)
    labels = opened(*written(kind, *values)).items[0].labels
    whole = Polygon(corners_of(*values))
    inside = whole & box(0, 0, WIDTH, HEIGHT)
    assert labels.oriented.tolist() == [True]
    assert Polygon(labels.corners[0]).hausdorff_distance(whole) < 0.01
    assert Polygon(labels.outlines[0]).area == pytest.approx(inside.area, rel=1e-3)
    assert labels.boxes[0] == pytest.approx(inside.bounds, abs=0.01)


SCRAPS = ["", " ", "\n", "-", "0", "1e39", "1e999", "NaN", "null", "true", "[]", "{}", '""', ",", "<", "\0", "9" * 5000]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("error")
@settings(SEEDED, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 99), st.sampled_from(SCRAPS)), min_size=1, max_size=3))
@example([(0, "[" * 100_000)])
def test_a_damaged_file_gives_sound_labels_or_one_line(kind, edits):
    name, text = written(kind, 100, 40, 50, 20, 30)
    tokens = re.findall(r'"[^"]*"|<[^>]*>|[\w.-]+|.', text)
    for place, scrap in edits:
        tokens[place % len(tokens)] = scrap
    try:
        dataset = opened(name, "".join(tokens))
    except EqyoloError as error:
        assert "\n" not in str(error)
        return
    for item in dataset.items:
        boxes = item.labels.boxes
        assert np.isfinite(item.labels.corners).all() and (boxes[:, 2:] > boxes[:, :2]).all()
        assert (boxes >= 0).all() and (boxes[:, 2:] <= (WIDTH + 0.01, HEIGHT + 0.01)).all()
        assert (item.labels.classes < len(dataset.class_names)).all()
