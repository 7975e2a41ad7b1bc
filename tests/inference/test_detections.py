import json

import numpy as np
import pytest
import supervision
from oracles.detectors import bar
from oracles.geometry import made_up, made_up_rotated

from eqyolo.inference.detections import Detections
from eqyolo.inference.results import as_json


def test_the_repr_is_short_and_the_table_keeps_names_as_text():
    names = ("<b>car</b>", *map(str, range(99)))
    found = made_up([[1, 2, 3, 4]] * 5000, classes=np.arange(5000) % 110 % 100, names=names)
    assert repr(found).startswith("Detections(5,000 in 1000×1000: 91 × '<b>car</b>', ") and len(repr(found)) < 150
    table = found._repr_html_()
    assert "<b>" not in table and "&lt;b&gt;car" in table and "4,988 more" in table and len(table) < 3000
    assert repr(made_up([])) == "Detections(0 in 1000×1000)"
    assert "<td>30°</td>" in made_up_rotated([bar(9, 9, 8, 2, 30)])._repr_html_()


@pytest.mark.parametrize("found", [made_up([]), made_up([[1, 2, 3, 4], [0, 0, 9, 9]], classes=[2, 0])])
def test_upright_detections_go_to_supervision_and_back(found):
    theirs = found.to_supervision()
    assert isinstance(theirs, supervision.Detections) and list(theirs["class_name"]) == [each.label for each in found]
    back = Detections.from_supervision(theirs, found.class_names, found.size)
    assert np.array_equal(back.boxes, found.boxes) and np.array_equal(back.classes, found.classes)
    assert back.scores == pytest.approx(found.scores) and back.corners is None and back.cells is None


def test_corners_are_where_supervisions_annotator_looks_for_them():
    found = made_up_rotated([bar(50, 50, 80, 10, 45)], size=(100, 100))
    drawn = supervision.OrientedBoxAnnotator().annotate(np.zeros((100, 100, 3), np.uint8), found.to_supervision())
    assert drawn[15:35, 65:85].any() and not drawn[15:35, 15:35].any()
    back = Detections.from_supervision(found.to_supervision(), found.class_names, found.size)
    np.testing.assert_allclose(back.corners, found.corners, atol=1e-4)


def test_json_has_corners_exactly_where_the_detections_do():
    corners = bar(50, 50, 80, 10, 45)
    (upright,), (rotated,) = (
        json.loads(json.dumps(as_json("a.png", found)))["detections"]
        for found in (made_up([[1, 2, 3, 4]]), made_up_rotated([corners]))
    )
    assert upright == {"box": [1, 2, 3, 4], "score": 0.9, "label": "a", "cell": {"stride": 8, "row": 0, "col": 0}}
    assert rotated["corners"] == corners.tolist() == list(map(list, next(iter(made_up_rotated([corners]))).corners))
