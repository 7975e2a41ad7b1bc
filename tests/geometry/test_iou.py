import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.detectors import bar
from oracles.geometry import polygon_iou

from eqyolo.geometry import rotated
from eqyolo.geometry.boxes import box_containment, box_iou
from eqyolo.geometry.decode import rectangle_corners
from eqyolo.geometry.rotated import (
    axis_angle,
    axis_error,
    boxes_to_corners,
    corners_to_boxes,
    rectangle_sides,
    rotated_containment,
    rotated_iou,
)
from eqyolo.inference.affine import rotation, transform, translation

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
# Whole numbers and multiples of 45° make edges touch and coincide.
places = st.integers(-8, 8) | st.floats(-8, 8)
sides = st.integers(1, 16) | st.floats(0.1, 16)
angles = st.sampled_from(range(0, 360, 45)) | st.floats(-360, 360)
rectangles = st.tuples(places, places, sides, sides, angles.map(np.radians)).map(np.array).map(rectangle_corners)
boxes = st.tuples(places, places, sides, sides).map(lambda v: np.array([v[0], v[1], v[0] + v[2], v[1] + v[3]], float))


@seeded
@given(rectangles, rectangles)
def test_rotated_iou_is_shapelys(first, second):
    assert rotated_iou(first, second) == pytest.approx(polygon_iou(first, second), abs=1e-6)


@seeded
@given(rectangles, rectangles, angles, st.floats(-1e5, 1e5), st.integers(0, 3))
def test_rotated_iou_is_symmetric_and_ignores_turns_moves_and_the_order_of_corners(first, second, angle, shift, roll):
    move, iou = translation(shift, -shift) @ rotation(angle), rotated_iou(first, second)
    assert 0 <= iou <= 1 + 1e-12 and rotated_iou(first, first) == pytest.approx(1)
    moved = transform(move, np.roll(second, roll, axis=0)[::-1]), transform(move, first)
    assert rotated_iou(*moved) == pytest.approx(iou, abs=1e-6)


@seeded
@given(boxes, boxes)
def test_upright_boxes_get_the_same_measures_either_way(first, second):
    corners = boxes_to_corners(first), boxes_to_corners(second)
    assert np.array_equal(corners_to_boxes(corners[0]), first)
    assert rotated_iou(*corners) == pytest.approx(box_iou(first, second), abs=1e-9)
    assert rotated_containment(*corners) == pytest.approx(box_containment(first, second), abs=1e-9)


def test_every_pair_is_compared_across_chunks_also_in_single_precision(monkeypatch):
    monkeypatch.setattr(rotated, "CHUNK", 37)
    shapes = np.random.default_rng(0).uniform((9000, 9000, 1, 1, 0), (9030, 9030, 60, 20, 7), (50, 5))
    corners = rectangle_corners(shapes).astype(np.float32)
    expected = polygon_iou(corners[:20, None], corners[20:])
    assert (expected > 0).mean() > 0.5
    np.testing.assert_allclose(rotated_iou(corners[:20, None], corners[20:]), expected, atol=1e-7)


def test_values_worked_out_by_hand():
    square, dot = bar(0, 0, 2, 2, 0), np.zeros((4, 2))
    assert rotated_iou(square, bar(0, 0, 2, 2, 45)) == pytest.approx(2**-0.5)  # they share a regular octagon
    assert rotated_iou(bar(0, 0, 10, 2, 30), bar(0, 0, 10, 2, 120)) == pytest.approx(4 / 36)
    assert rotated_containment(square, bar(0, 0, 9, 9, 17)) == pytest.approx(1)
    assert rotated_iou(dot, dot) == rotated_iou(dot, square) == box_iou(np.zeros(4), np.zeros(4)) == 0
    assert rotated_iou(np.zeros((0, 4, 2)), square).shape == (0,)


def test_the_axis_is_the_longer_sides_anticlockwise_on_screen():
    rising = np.array([[0, 10], [10, 0], [11, 1], [1, 11]], float)
    assert axis_angle(np.stack([rising, np.roll(rising, 1, axis=0), rising[::-1]])) == pytest.approx(45)
    assert rectangle_sides(rising) == pytest.approx([200**0.5, 2**0.5])
    assert axis_error(axis_angle(bar(0, 0, 9, 2, 175)), axis_angle(bar(5, 5, 2, 9, 100))) == pytest.approx(15, abs=1e-3)
