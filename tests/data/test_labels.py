import numpy as np
import pytest

from eqyolo.data.labels import Labels
from eqyolo.inference.affine import rotation, turning


def test_a_quarter_turn_moves_a_box_exactly():
    moved = Labels.of_boxes([[10, 5, 40, 15]], [0]).moved(turning((100, 50), 90))
    assert moved.boxes.tolist() == [[5, 60, 15, 90]]


def test_a_turned_box_is_that_of_its_ellipse_and_so_is_not_inflated():
    around = np.linspace(0, 2 * np.pi, 2000)
    ellipse = np.stack([30 * np.cos(around), 10 * np.sin(around)], axis=1)
    for angle in (17, 45, 120):
        points = ellipse @ rotation(angle)[:2, :2].T
        (box,) = Labels.of_boxes([[-30, -10, 30, 10]], [0]).moved(rotation(angle)).boxes
        assert box == pytest.approx([*points.min(axis=0), *points.max(axis=0)], abs=1e-3)


def test_an_outline_gives_the_turned_box_exactly():
    diamond = np.array([[-10.0, 0], [0, -10], [10, 0], [0, 10]])
    (box,) = Labels.of_outlines([diamond], [0]).moved(rotation(45)).boxes
    assert box == pytest.approx(np.array([-1, -1, 1, 1]) * 50**0.5)


def test_choosing_labels_keeps_their_parts_together():
    outlines = [np.array([[0.0, 0], [size, size]]) for size in (1, 2, 3)]
    chosen = Labels.of_outlines(outlines, [7, 8, 9])[np.array([False, True, True])]
    assert (chosen.classes.tolist(), chosen.boxes[:, 2].tolist(), chosen.outlines[0][1, 0]) == ([8, 9], [2, 3], 2)
    assert chosen[np.array([], int)].moved(rotation(30)).boxes.shape == (0, 4)
