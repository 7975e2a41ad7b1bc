import numpy as np
import pytest

from eqyolo import Cell
from eqyolo.errors import EqyoloError
from eqyolo.explain.costs import layer_costs
from eqyolo.explain.shift import handover
from eqyolo.explain.subject import Subject, Thing
from eqyolo.explain.sweep import full_turn
from eqyolo.inference.affine import turning
from eqyolo.inference.boxes import overlaps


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
        subject = Subject(upright.model, upright.canvas, Thing(tuple(box)))
        for angle in (40, 135, 290):
            truth = digit_scene.labels.moved(turning((134, 134), angle)).boxes[index : index + 1]
            assert overlaps(subject.turned(angle).answer.boxes, truth)[0] > 0.5


def test_a_selected_cell_is_followed_through_a_quarter_turn(shipped, picture):
    assert Subject.of(shipped("digits-eq"), picture, cell=Cell(16, 2, 7)).turned(90).cell == Cell(16, 2, 2)
    assert Subject.of(shipped("digits-eq"), picture, cell=Cell(8, 1, 3)).turned(90).cell == Cell(8, 16, 1)


def test_a_cell_that_does_not_exist_lists_those_that_do(shipped, picture):
    with pytest.raises(EqyoloError, match="stride 8 has rows 0–19 and columns 0–19; stride 16"):
        Subject.of(shipped("digits-eq"), picture, cell=Cell(8, 20, 0))


def test_the_full_turn_repeats_every_quarter_for_eq_yolo_and_fades_for_yolov8(eq, yolo, picture):
    steady, fading = full_turn(eq), full_turn(yolo)
    np.testing.assert_allclose(np.roll(steady.scores, 18), steady.scores, atol=1e-3)
    assert steady.scores[0] == pytest.approx(eq.model.detect(picture).scores[0], abs=1e-5)
    assert fading.scores[0] > 0.5
    assert fading.scores[list(fading.angles).index(fading.worst_angle)] == fading.scores.min() < 0.25


@pytest.mark.parametrize("axis", ["x", "y"])
def test_after_a_shift_of_one_stride_the_neighbour_has_taken_over(eq, axis):
    result = handover(eq, axis)
    own, still = result.cells.index(eq.cell), list(result.shifts).index(0)
    assert result.scores[own, still] == pytest.approx(eq.answer.scores[0], abs=1e-5)
    assert result.scores[own + 1, still + eq.cell.stride] == pytest.approx(result.scores[own, still], abs=0.15)
    assert result.scores[own].min() < 0.25


def test_layer_costs_add_up_and_the_stem_is_as_worked_out_by_hand(shipped):
    [costs] = layer_costs([shipped("digits-yolo")], rounds=1)
    assert (costs[0].flops, costs[0].parameters) == (2 * 320 * 320 * 16 * 27, 16 * 27 + 2 * 16)
    assert sum(cost.parameters for cost in costs) == 3_012_798 - 16  # the published count, less the fixed DFL weights
    assert sum(cost.flops for cost in costs) == pytest.approx(8.1e9, rel=0.01)
