import re

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError

BOX = [[40, 10, 60, 30]]  # of "1 0.5 0.4 0.2 0.4" in a picture of 100×50


@pytest.fixture
def read(write):
    def read_rows(rows, description="names: [car, bus]", picture=(100, 50)):
        dataset = open_dataset(write({"data.yaml": description, "images/a.png": picture, "labels/a.txt": rows}))
        return dataset.items[0].labels, " ".join(dataset.notes)

    return read_rows


@pytest.mark.parametrize(
    "rows",
    [
        "1 0.5 0.4 0.2 0.4",
        "\ufeff1 0.5 0.4 0.2 0.4\r\n\r\n",
        "\r1\t0.5\t0.4\t0.2\t0.4\t\r",
        "1,0.5,0.4,0.2,0.4\n,,,,\n",
        "1, 0.5, 0.4, 0.2, 0.4",
        "1;0,5;0,4;0,2;0,4",
        "1 0,5 0,4 0,2 0,4",
        "# by a script\n  1.0  .5 4e-1 0.2 0.4 # a bus",
        "1.000e+00 5.000e-01 4.000e-01 2.000e-01 4.000e-01",
        "1 0.5 0.4 0.2 0.4\r\n".encode("utf-16"),
    ],
)
def test_a_row_is_read_however_it_was_saved(read, rows):
    labels, notes = read(rows)
    assert_allclose(labels.boxes, BOX)
    assert (labels.classes.tolist(), labels.outlines, notes) == ([1], (None,), "")


def test_boxes_corners_and_polygons_mix_in_one_file(read):
    labels, _ = read("1 0.5 0.4 0.2 0.4\n0 0.2 0.2 0.3 0.4 0.2 0.6 0.1 0.4\n0 0.5 0 1 1 0.6 0.8")
    assert_allclose(labels.boxes, [*BOX, [10, 10, 30, 30], [50, 0, 100, 50]])
    assert labels.outlines[0] is None
    assert_allclose(labels.outlines[1], [[20, 10], [30, 20], [20, 30], [10, 20]])
    assert_allclose(labels.outlines[2], [[50, 0], [100, 50], [60, 40]])


def test_fractions_are_of_the_upright_picture(read):
    assert_allclose(read("1 0.5 0.4 0.2 0.4", picture=(50, 100, 6))[0].boxes, BOX)


def test_keypoints_are_not_taken_for_a_polygon(read):
    labels, notes = read("1 0.5 0.4 0.2 0.4 0.1 0.1 2 0.9 0.9 2", "names: [car, bus]\nkpt_shape: [2, 3]")
    assert_allclose(labels.boxes, BOX)
    assert "keypoints were ignored: 1" in notes


@pytest.mark.parametrize(
    ("row", "boxes", "note"),
    [
        ("0 0.95 0.1 0.2 0.4", [[85, 0, 100, 15]], "clipped"),
        ("0 0.1 0.1 0.2 0.2 0.93", [[0, 0, 20, 10]], "sixth column"),
        ("1 0.50 0.40 0.20 0.40", [], "repeats"),
        ("0 0.5 0.5 0 0.1", [], "no area"),
        ("0 2.6 1.1 2.7 1.1 2.7 1.2 2.6 1.2", [], "outside"),
        ("0 0.1 0.1 0.2 0.2 0.3 0.3", [], "no area"),
        ("0 1.2 0.5 0.1 0.1", [], "outside"),
        ("0 -0.2 0.1 0.1 -0.3 -0.3 -0.3", [], "outside"),
    ],
)
def test_each_repair_is_noted_with_its_line(read, row, boxes, note):
    labels, notes = read(f"1 0.5 0.4 0.2 0.4\n\n{row}")
    assert_allclose(labels.boxes, BOX + boxes, atol=1e-5)
    assert note in notes and "a.txt, line 3" in notes


def test_a_polygon_over_the_edge_keeps_the_part_inside(read):
    random, frame = np.random.default_rng(1), np.float32([[0, 0], [100, 0], [100, 50], [0, 50]])
    turns = np.sort(random.uniform(0, np.pi / 2, (40, 1)) + np.arange(4) * np.pi / 2)
    corners = random.uniform(0, 1, (40, 1, 2)) + np.dstack([np.cos(turns), np.sin(turns)]) * 0.4
    labels, _ = read("\n".join("0 " + " ".join(map(str, each.ravel())) for each in corners))
    for written, outline, box in zip(corners, labels.outlines, labels.boxes, strict=True):
        area, inside = cv2.intersectConvexConvex(np.float32(written * (100, 50)), frame)
        assert cv2.contourArea(outline) == pytest.approx(area, rel=1e-3)
        assert_allclose(box, [*inside.min(axis=(0, 1)), *inside.max(axis=(0, 1))], atol=1e-2)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 50 20 20 20", "50 is not a fraction.*pixels.*100×50"),
        ("0 10 10 20 10 20 20", "not a fraction"),
        ("2 0.5 0.5 0.1 0.1", r"unknown class 2.*1 \(bus\)"),
        ("-1 0.5 0.5 0.1 0.1", "whole number"),
        ("0.5 0.5 0.1 0.1 0", "whole number"),
        ("car 0.5 0.5 0.1 0.1", "'car' is not a number"),
        ("0 nan 0.5 0.1 0.1", "'nan' is not a number"),
        ("0 0.5 0.5 0.1", "3 numbers"),
        ("0 0.1 0.1 0.2 0.1 0.2 0.2 0.1", "7 numbers"),
        ("0 0.5 0.5 -0.1 0.1", "negative"),
        ("0,0.5,,0.5,0.1,0.1", "'' is not a number"),
        ("0 0.5 0.5 0.1 0.11 0.2 0.2 0.1 0.1 x", "not a number"),
    ],
)
def test_one_bad_row_is_left_out_and_many_refuse_the_set(read, row, cause):
    labels, notes = read(f"1 0.5 0.4 0.2 0.4\r\n{row}")
    assert_allclose(labels.boxes, BOX)
    assert re.search(rf"left out.*a\.txt, line 2: .*{cause}", notes)
    for rows in ([row], ["1 0.5 0.4 0.2 0.4"] * 20 + [row] * 4):
        with pytest.raises(EqyoloError, match=rf"a\.txt, line \d+: .*{cause}"):
            read("\n".join(rows))


def test_a_set_whose_every_label_is_outside_is_refused(read):
    with pytest.raises(EqyoloError, match="every label lies outside"):
        read("0 5 5 1 1\n0 7 5 1 1")


@pytest.mark.parametrize("angle", ["90", "1.57", "-0.3"])
def test_a_sixth_column_that_is_no_score_stops_the_opening(read, angle):
    with pytest.raises(EqyoloError, match=r"line 2: the sixth column.*angle.*degrees or radians.*sixth_column"):
        read(f"0 0.1 0.1 0.1 0.1 0\n0 0.5 0.5 0.3 0.2 {angle}")


@pytest.mark.parametrize(
    ("unit", "angle", "box"),
    [("degrees", 90, [45, 10, 55, 40]), ("radians", np.pi / 2, [45, 10, 55, 40]), ("ignore", 7, [35, 20, 65, 30])],
)
def test_the_yaml_file_can_say_what_the_sixth_column_is(read, unit, angle, box):
    labels, notes = read(f"0 0.5 0.5 0.3 0.2 {angle}", f"names: [car]\nsixth_column: {unit}")
    assert_allclose(labels.boxes, [box])
    assert (labels.oriented.tolist(), notes) == ([unit != "ignore"], "")


def test_many_polygons_that_are_all_upright_are_plain_boxes(read):
    rows = [f"0 {x} 0.1 {x + 0.1} 0.1 {x + 0.1} 0.3 {x} 0.3" for x in np.linspace(0, 0.8, 20)]
    labels, notes = read("\n".join(rows))
    assert not labels.oriented.any() and "upright rectangles" in notes
    assert read("\n".join([*rows, "0 0.2 0.2 0.3 0.4 0.2 0.6 0.1 0.4"]))[0].oriented.all()
