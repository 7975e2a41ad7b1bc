import numpy as np
import pytest
from oracles.detectors import bar, draw_bars, find_upright_bars
from oracles.geometry import made_up_rotated

from eqyolo.inference.adapters.fixed_size import Windows
from eqyolo.inference.canvas import Window
from eqyolo.inference.foreign import read_detections
from eqyolo.inference.observation import cells_in, centres_of

SIDE, STRIDES = 320, (8, 16, 32)
BARS = [bar(224, 224, 400, 30, 30), bar(224, 60, 110, 20, 0), bar(40, 224, 30, 9, 80), bar(230, 400, 24, 10, 0)]


def boxes_in(planes):
    assert planes.shape == (3, SIDE, SIDE)
    return read_detections(find_upright_bars(planes.transpose(1, 2, 0) * 255), ("bar",), (SIDE, SIDE), "")


def cells_of(planes):
    """Have each box answered by the cells of the finest grid that lie near its centre."""
    cells = cells_in(Window(0, 0, SIDE, SIDE), STRIDES)
    rows = np.vstack([centres_of(cells).T, np.ones((2, len(cells))), np.zeros(len(cells))])
    for box in boxes_in(planes).boxes:
        middle = (box[:2] + box[2:]) / 2
        near = (np.abs(centres_of(cells) - middle) <= 8).all(axis=1) & (cells[:, 0] == 8)
        rows[:, near] = np.array([*middle, *(box[2:] - box[:2]), 0.9])[:, None]
    return rows


@pytest.mark.parametrize("size", [(448, 448), (704, 480)])
def test_small_objects_are_exact_and_one_longer_than_the_input_is_whole(size):
    planes, windows = np.float32(draw_bars(size, BARS).transpose(2, 0, 1) / 255), Windows(size, (SIDE, SIDE), 32, 0)
    truths = made_up_rotated(BARS).boxes
    rows = windows.cells(cells_of, planes, STRIDES, slice(4, 5))
    rows = rows[:, rows[4] > 0].T
    from_cells = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    from_boxes = windows.boxes(boxes_in, planes).boxes
    assert len(from_boxes) == len(BARS)
    for found in (from_boxes, from_cells):
        apart = np.abs(truths[:, None] - found).max(axis=-1)
        assert apart.min(axis=0).max() < 4 and (apart.min(axis=1) <= [4, 4, 1, 1]).all()


@pytest.mark.parametrize("side", [32, 96, 160, 640])
def test_cores_cover_the_picture_once_and_lie_in_their_windows(side):
    for length in range(32, 2000, 32):
        tiles = Windows((length, 32), (side, side), 32, 0).tiles
        assert [tile.core.left for tile in tiles] + [length] == [0] + [tile.core.right for tile in tiles]
        for tile in tiles:
            assert tile.window.left <= tile.core.left < tile.core.right <= tile.window.right <= max(length, side)
