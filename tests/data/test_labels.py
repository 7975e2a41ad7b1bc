from dataclasses import replace

import cv2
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


def test_corners_are_the_smallest_rectangle_or_else_the_box():
    house = np.array([[0.0, 0], [40, 30], [37, 34], [20, 20], [-3, 4]])
    labels = Labels(np.float32([[-3, 0, 40, 34], [1, 2, 3, 4]]), np.array([0, 0]), (house, None), np.zeros(2, bool))
    assert sorted(labels.corners[0].round(3).tolist()) == [[-3, 4], [0, 0], [37, 34], [40, 30]]
    assert labels.corners[1].tolist() == [[1, 2], [3, 2], [3, 4], [1, 4]]
    assert labels.oriented.tolist() == [True, False]
    assert all(cv2.contourArea(corners, oriented=True) > 0 for corners in labels.corners)  # clockwise, as y is down


def test_a_cut_rectangle_stays_whole_when_chosen_and_moved():
    whole = np.float32([[[-5, 5], [25, 35], [15, 45], [-15, 15]]])
    cut = np.float32([[0, 10], [25, 35], [15, 45], [0, 30]])
    labels = replace(Labels.of_outlines([cut], [0]), unclipped=whole)[np.array([0])].moved(turning((100, 50), 90))
    assert sorted(labels.corners[0].round(3).tolist()) == [[5, 105], [15, 115], [35, 75], [45, 85]]
