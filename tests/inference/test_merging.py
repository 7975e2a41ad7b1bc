"""Test-time rotation."""

import numpy as np
import pytest
from oracles.geometry import iou, made_up

from eqyolo.inference.affine import transform, turning
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.merging import merge_turns, vote


def test_a_score_is_the_mean_over_the_copies_and_a_box_their_weighted_mean():
    copies = [made_up([[10, 10, 30, 30]], [0.9]), made_up([[14, 10, 34, 30]], [0.3]), made_up([]), made_up([])]
    merged = vote(copies, 0.25, 0.5)
    assert merged.scores.tolist() == pytest.approx([0.3])
    assert merged.boxes[0] == pytest.approx([11, 10, 31, 30])
    assert not len(vote(copies, 0.31, 0.5))


def test_each_class_gathers_its_own_votes():
    copies = [made_up([[10, 10, 30, 30]], [0.8], [each]) for each in (0, 1, 1, 1)]
    merged = vote(copies, 0.1, 0.5)
    assert (merged.classes.tolist(), merged.scores.tolist()) == ([1, 0], pytest.approx([0.6, 0.2]))


def test_an_object_that_only_oblique_copies_see_is_kept():
    merged = vote([made_up([]), made_up([[10, 10, 30, 30]], [0.8])] * 4, 0.25, 0.5)
    assert merged.scores.tolist() == pytest.approx([0.4])


@pytest.mark.parametrize("turns", [4, 8])
@pytest.mark.parametrize(("length", "width"), [(26, 11), (70, 13)])
@pytest.mark.parametrize("angle", [0, 20])
def test_a_perfect_detector_stays_perfect_on_long_objects_side_by_side(turns, length, width, angle):
    outlines = np.array([[[0, 0], [length, 0], [length, width], [0, width]]]) + np.array([[[30, 20]], [[30, 60]]])

    def detect(canvas, floor):
        corners = transform(turning((200, 120), canvas.angle), outlines)
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        return made_up(boxes, [0.9, 0.7], size=canvas.turned_size)

    canvas = Canvas(Resized.of(np.zeros((120, 200, 3), np.uint8), 1, 0), angle)
    merged = merge_turns(detect, canvas, turns, 0.25, 0.5)
    assert merged.scores.tolist() == pytest.approx([0.9, 0.7])
    np.testing.assert_allclose(merged.boxes, detect(canvas, 0).boxes, atol=1e-6)


@pytest.mark.parametrize("turns", [4, 8])
def test_merged_detections_lie_on_the_digits_and_on_cells_of_the_asked_angle(shipped, digit_scene, turns):
    found = shipped("digits-yolo").detect(digit_scene.read(), 90, conf=0.1, turns=turns)
    for truth in digit_scene.labels.moved(turning((134, 134), 90)).boxes:
        assert max(iou(truth, box) for box in found.boxes) > 0.6
    for each in found:
        point = np.array(each.cell.centre) - 13  # the padding from 134 to 160
        assert (np.abs(point - np.reshape(each.box, (2, 2)).mean(axis=0)) < 12 + each.cell.stride).all()
