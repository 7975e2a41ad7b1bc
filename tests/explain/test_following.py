import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from oracles.detectors import bar

from eqyolo import Cell, look_inside
from eqyolo.errors import EqyoloError
from eqyolo.explain.costs import layer_costs
from eqyolo.explain.shift import SHIFTS, Handover
from eqyolo.explain.subject import SelectedObject, Subject
from eqyolo.explain.sweep import follower, object_at
from eqyolo.geometry.boxes import box_iou
from eqyolo.geometry.rotated import corners_to_boxes
from eqyolo.inference.affine import turning
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.loading import model_of
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.detector import Detector


@pytest.mark.parametrize("angle", [0, 33, 90])
def test_with_no_cell_the_subject_is_the_strongest_detection(shipped, picture, angle):
    strongest = next(iter(shipped("digits-yolo").detect(picture, angle, scale=1.2)))
    subject = Subject.of(shipped("digits-yolo"), picture, angle, scale=1.2)
    assert (subject.cell, subject.label) == (strongest.cell, strongest.label)


def test_on_a_tiled_picture_a_cell_answers_as_it_does_in_detect(shipped, picture):
    wide = np.zeros((134, 2400, 3), np.uint8)
    wide[:, 2100:2234] = picture
    found = next(iter(shipped("digits-eq").detect(wide)))
    for subject in (Subject.of(shipped("digits-eq"), wide), Subject.of(shipped("digits-eq"), wide, cell=found.cell)):
        assert subject.window.left > 0
        assert subject.cell == found.cell
        assert subject.answer.scores[0] == pytest.approx(found.score, abs=1e-5)


def test_a_selected_object_is_followed_to_any_angle(shipped, digit_scene, picture):
    for index, box in enumerate(digit_scene.labels.boxes.tolist()):
        upright = Subject.of(shipped("digits-eq"), picture)
        subject = Subject(upright.model, upright.canvas, SelectedObject(tuple(box)))
        for angle in (40, 135, 290):
            truth = digit_scene.labels.moved(turning((134, 134), angle)).boxes[index : index + 1]
            assert box_iou(subject.turned(angle).answer.boxes, truth)[0] > 0.5


def test_a_selected_cell_is_followed_through_a_quarter_turn(shipped, picture):
    assert Subject.of(shipped("digits-eq"), picture, cell=Cell(16, 2, 7)).turned(90).cell == Cell(16, 2, 2)
    assert Subject.of(shipped("digits-eq"), picture, cell=Cell(8, 1, 3)).turned(90).cell == Cell(8, 16, 1)


def test_a_cell_that_does_not_exist_lists_those_that_do(shipped, picture):
    with pytest.raises(EqyoloError, match="stride 8 has rows 0–19 and columns 0–19; stride 16"):
        Subject.of(shipped("digits-eq"), picture, cell=Cell(8, 20, 0))


def test_the_next_bar_in_a_diagonal_row_is_not_taken_for_the_selected_one(eq):
    own, neighbour = bar(60, 60, 60, 8, 45), bar(67, 67, 60, 8, 45)
    corners = np.array([own, neighbour])
    subject = replace(eq, selection=SelectedObject(tuple(corners_to_boxes(own).tolist())))
    assert subject.holds_object(corners_to_boxes(corners), corners).tolist() == [True, False]


def test_a_full_turn_repeats_every_quarter_for_eq_yolo_and_fades_for_yolov8(eq, yolo):
    steady, fading = (
        np.array([object_at(follower(subject), angle).scores[subject.class_index] for angle in range(0, 360, 30)])
        for subject in (eq, yolo)
    )
    np.testing.assert_allclose(np.roll(steady, 3), steady, atol=1e-3)
    assert steady[0] == pytest.approx(eq.answer.scores[0], abs=1e-5)
    assert fading.min() < fading[0] / 2


@pytest.mark.parametrize(("turns", "merge"), [(4, "mean"), (8, "mean"), (4, "max")])
def test_with_test_time_rotation_the_object_scores_what_detect_gives_it(yolo, picture, turns, merge):
    subject = follower(replace(yolo, turns=turns, merge=merge))
    for angle in (0, 95):
        found = yolo.model.detect(picture, angle, conf=0.03, turns=turns, merge=merge)
        expected = found.take(box_iou(found.boxes, subject.turned(angle).expected_box()) > 0.5)
        assert object_at(subject, angle).scores[expected.classes[0]] == pytest.approx(expected.scores[0], abs=1e-5)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_a_shift_gives_the_scores_of_a_whole_pass_and_after_one_stride_the_neighbour_has_taken_over(eq, axis):
    handover = Handover(eq, axis)
    scores = {shift: handover.scores_at(shift) for shift in SHIFTS}
    own = handover.cells.index(eq.cell)
    assert scores[0][own] == pytest.approx(eq.answer.scores[0], abs=1e-5)
    assert scores[eq.cell.stride][own + 1] == pytest.approx(scores[0][own], abs=0.2)
    assert min(each[own] for each in scores.values()) < 0.25
    whole = eq.model.look(Canvas(eq.canvas.resized, shift=(-3, 0) if axis == "x" else (0, -3)), eq.window)
    np.testing.assert_allclose(scores[-3], [whole.best_scores[whole.index(cell)] for cell in handover.cells], atol=1e-5)


def test_layer_costs_add_up_and_the_stem_is_as_worked_out_by_hand():
    yolov8n = model_of("new", Checkpoint(Detector(Architecture("yolo", 10)), tuple("0123456789")))
    [costs] = layer_costs([yolov8n], rounds=1)
    assert (costs[0].flops, costs[0].parameters) == (2 * 320 * 320 * 16 * 27, 16 * 27 + 2 * 16)
    assert sum(cost.parameters for cost in costs) == 3_012_798 - 16  # the published count, less the fixed DFL weights
    assert sum(cost.flops for cost in costs) == pytest.approx(8.1e9, rel=0.01)


def test_no_cache_keeps_a_dropped_model_alive(shipped, picture):
    model = model_of("mine", shipped("digits-eq").checkpoint)
    for view in ("map", "deletion", "channels"):
        look_inside(model, picture[:64, :64], view)
    gone = weakref.ref(model)
    del model
    gc.collect()
    assert gone() is None
