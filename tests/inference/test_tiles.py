from itertools import pairwise

import numpy as np
import pytest
from oracles.geometry import iou, made_up

from eqyolo.data.digits import od_mnist
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.merging import merge_tiles
from eqyolo.inference.tiles import CORE, RIM, cuts, tile_at, tiles_of


def test_cuts_lie_on_the_lattice_mirror_each_other_and_bound_the_tiles():
    for length in range(32, 20_000, 32):
        places = cuts(length)
        assert places[0] == 0 and places == [length - place for place in reversed(places)]
        assert all(stop % 32 == 0 and 0 < stop - start <= CORE + 2 * RIM for start, stop in pairwise(places))


def test_each_point_belongs_to_one_tile():
    size = 4000, 2080
    for point in np.random.default_rng(0).integers(np.array(size) // 32, size=(100, 2)) * 32:
        assert [tile for tile in tiles_of(size) if tile.core.holds(point)] == [tile_at(size, *point)]


def test_one_object_seen_from_both_sides_of_a_seam_counts_once():
    assert cuts(2048) == [0, 1024, 2048]
    left = made_up([[1010, 10, 1036, 22], [5, 5, 30, 20]], [0.6, 0.5], size=(2048, 64))
    right = made_up([[1011, 10, 1037, 22], [1011, 24, 1037, 36]], [0.8, 0.7], size=(2048, 64))
    assert merge_tiles([left, right], 0.5).scores.tolist() == [0.8, 0.7, 0.5]


@pytest.mark.parametrize(("name", "angle"), [("digits-eq", 0), ("digits-eq", 90), ("digits-yolo", 0)])
def test_digits_on_a_seam_are_found_once_and_whole(shipped, name, angle):
    model, picture, truths = shipped(name), np.zeros((288, 2048, 3), np.uint8), []
    for row, item in enumerate(od_mnist("test").items[:8]):
        left, top, right, bottom = item.labels.boxes[0].astype(int)
        x, y = 1024 - (right - left) // 2 + 2 * (row - 4), 8 + 34 * row
        picture[y : y + bottom - top, x : x + right - left] = item.read()[top:bottom, left:right]
        box = [x, y, x + right - left, y + bottom - top]
        truths.append([box[1], 2048 - box[2], box[3], 2048 - box[0]] if angle else box)
    canvas = Canvas(model.resize(picture), angle)
    tiled, whole = model.detect_canvas(canvas), model.look(canvas, canvas.whole).detections()
    assert len(tiles_of(canvas.size)) == 2 and len(tiled) == len(whole)
    np.testing.assert_allclose(tiled.scores, whole.scores, atol=0.02)
    assert all(max(iou(truth, box) for box in tiled.boxes) > 0.6 for truth in truths)


def test_a_cell_of_a_far_tile_can_be_observed(shipped, digit_scene):
    model, picture = shipped("digits-eq"), np.pad(digit_scene.read(), [(0, 0), (2000, 0), (0, 0)])
    best = next(iter(model.detect(picture)))
    observation = model.observe(picture, cell=best.cell)
    assert observation.window.left > 0
    assert observation.boxes[observation.index(best.cell)] == pytest.approx(best.box)
