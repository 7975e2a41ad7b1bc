"""Test-time rotation."""

import numpy as np
import pytest
from oracles.detectors import bar, draw_bars, find_bars
from oracles.geometry import iou, made_up, made_up_rotated, polygon_iou

from eqyolo.errors import EqyoloError
from eqyolo.geometry.rotated import axis_angle
from eqyolo.inference.affine import transform, turning
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.functions import wrap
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


def test_max_keeps_the_score_and_the_box_of_an_objects_best_turn():
    copies = [made_up([[10, 10, 30, 30]], [0.3]), made_up([]), made_up([[14, 10, 34, 30]], [0.9]), made_up([])]
    merged = vote(copies, 0.25, 0.7, "max")
    assert (merged.scores.tolist(), merged.boxes.tolist()) == ([0.9], [[14, 10, 34, 30]])


def test_max_takes_an_oblique_turns_score_but_a_quarter_turns_box():
    merged = vote([made_up([[10, 10, 30, 30]], [0.3]), made_up([[8, 8, 32, 32]], [0.8])] * 4, 0.25, 0.7, "max")
    assert (merged.scores.tolist(), merged.boxes.tolist()) == ([0.8], [[10, 10, 30, 30]])


@pytest.mark.parametrize("merge", ["mean", "max"])
@pytest.mark.parametrize("threshold", [0.7, 1])
def test_two_people_who_overlap_stay_two(merge, threshold):
    pair = np.array([[0, 0, 30, 80], [10, 0, 40, 80]])  # IoU 0.5
    merged = vote([made_up(pair + shift, [0.9, 0.7]) for shift in (0, 1, 0.5, 1)], 0.25, threshold, merge)
    assert merged.scores.tolist() == pytest.approx([0.9, 0.7])
    np.testing.assert_allclose(merged.boxes, pair, atol=1)


def test_rotated_boxes_are_averaged_whichever_corner_comes_first():
    one, other = bar(50, 50, 40, 10, 176), bar(50, 50, 40, 10, 10)
    merged = vote([made_up_rotated([each], [0.8]) for each in (one, other[::-1], np.roll(one, 1, 0), other)], 0.25, 0.5)
    assert axis_angle(merged.corners) == pytest.approx([3], abs=0.01) and merged.scores == pytest.approx([0.8])


@pytest.mark.parametrize(("turns", "merge"), [(4, "mean"), (8, "mean"), (8, "max")])
def test_a_diagonal_row_keeps_its_count_though_the_upright_boxes_coincide(turns, merge):
    bars = np.stack([bar(70 + 9 * index, 70 + 9 * index, 120, 8, 45) for index in range(4)])
    found = wrap(find_bars, ["bar"], iou=0.5).detect(draw_bars((170, 170), bars), 0, turns=turns, merge=merge)
    assert len(found) == 4 and found.scores == pytest.approx(0.9)
    assert (polygon_iou(bars[:, None], found.corners).max(axis=1) > 0.8).all()


def test_max_keeps_what_only_one_turn_finds():
    def level_bars(picture):
        boxes = [
            box for box in find_bars(picture, oriented=False)[0] if box[2] - box[0] > box[3] - box[1] and box[1] < 50
        ]
        return boxes, [0.8] * len(boxes), [0] * len(boxes)

    model, picture = wrap(level_bars, ["bar"]), draw_bars((120, 120), [bar(100, 60, 50, 10, 90)])
    assert not len(model.detect(picture)) and not len(model.detect(picture, turns=4))
    (found,) = model.detect(picture, turns=4, merge="max")
    assert found.score == 0.8 and found.box == pytest.approx((95, 35, 105, 85), abs=1)
    with pytest.raises(EqyoloError, match="'mean' or 'max'"):
        model.detect(picture, turns=4, merge="median")
