"""Views of one object run on its neighbourhood, and must still agree with a pass over the whole picture."""

import math
from dataclasses import replace

import numpy as np
import pytest
from oracles.ultralytics_files import sample_pictures

from eqyolo.explain import cropping
from eqyolo.explain.cropping import cropped, padded
from eqyolo.explain.deletion import DeletionTest
from eqyolo.explain.passes import CellPass
from eqyolo.explain.shift import Handover
from eqyolo.explain.subject import SelectedCell, Subject
from eqyolo.explain.sweep import follower, object_at
from eqyolo.inference.canvas import Canvas, Window

AGREEMENT = 0.005  # half the last digit that the page shows


@pytest.fixture(scope="module", params=["aerial-yolo", "aerial-eq"])
def car(request, shipped, aerial_photo):
    return Subject.of(shipped(request.param), np.hstack([aerial_photo, aerial_photo[::-1, :200]]), scale=1.7)


def test_the_window_is_smaller_and_lies_on_the_lattice(car):
    window = cropped(car).window
    assert math.prod(window.size) < 0.8 * math.prod(car.window.size)
    assert not any(edge % 32 for edge in vars(window).values())
    assert cropped(car).cell == car.cell


def test_the_full_turn_agrees_with_whole_passes(car):
    near = follower(car)
    for angle in (35, 140, 265):
        part, whole = object_at(near, angle), object_at(replace(near, reach=None), angle)
        np.testing.assert_allclose(part.scores, whole.scores, atol=AGREEMENT)


def test_a_shift_and_a_deletion_agree_with_whole_passes(car):
    handover, whole = Handover(car, "x"), car.model.look(Canvas(car.canvas.resized, shift=(5, 0)), car.window)
    expected = [whole.best_scores[whole.index(cell)] for cell in handover.cells]
    np.testing.assert_allclose(handover.scores_at(5), expected, atol=AGREEMENT)
    assert DeletionTest(car, "backbone.stage4", "score").at(0).by_map == pytest.approx(
        car.answer.scores[0], abs=AGREEMENT
    )


def test_a_window_that_changes_the_answer_is_not_used(car, monkeypatch):
    monkeypatch.setattr(cropping, "RIMS", (0.1,))
    subject = replace(car, class_name=car.label)  # which no cache knows
    assert cropped(subject) is subject


@pytest.mark.parametrize("place", [(1, 1, 8), (80, 70, 8), (159, 60, 16), (90, 150, 32)])
def test_one_cells_pass_equals_the_whole_pass(oriented_eq, place):
    subject = Subject.of(oriented_eq, sample_pictures()[2])
    subject = replace(subject, selection=SelectedCell(*place))
    near, whole = CellPass(subject)(subject.canvas), subject.observation
    indices = [whole.index(near.cell(index)) for index in range(len(near.cells))]
    assert subject.index in indices
    for part in ("scores", "distances", "rectangles"):
        np.testing.assert_allclose(getattr(near, part), getattr(whole, part)[:, indices], rtol=1e-3, atol=1e-3)


def test_padding_puts_a_map_where_its_window_lies():
    placed = padded(np.ones((1, 1, 2)), Window(32, 64, 96, 96), Window(0, 0, 128, 96))
    assert placed.tolist() == [[[0, 0, 0, 0], [0, 0, 0, 0], [0, 1, 1, 0]]]
