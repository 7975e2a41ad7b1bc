from itertools import pairwise

import numpy as np
import pytest
from oracles.detectors import bar, draw_bars, find_bars, find_upright_bars
from oracles.geometry import iou, made_up, made_up_rotated, polygon_iou

from eqyolo.data.digits import od_mnist
from eqyolo.inference.affine import transform, turning
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.functions import wrap
from eqyolo.inference.merging import merge_tiles
from eqyolo.inference.tiles import CORE, RIM, Tiling, cuts


def test_cuts_lie_on_the_lattice_mirror_each_other_and_bound_the_tiles():
    for length in range(32, 20_000, 32):
        places = cuts(length)
        assert places[0] == 0 and places == [length - place for place in reversed(places)]
        assert all(stop % 32 == 0 and 0 < stop - start <= CORE + 2 * RIM for start, stop in pairwise(places))


def blank(width, height, angle=0):
    return Canvas(Resized.of(np.broadcast_to(np.uint8(0), (height, width, 3)), 1, 0), angle)


@pytest.mark.parametrize(
    ("size", "angle"), [((4000, 2080), 0), ((4000, 2080), 33), ((9000, 8), 45), ((200, 7000), 160)]
)
def test_each_point_of_the_picture_belongs_to_one_tile(size, angle):
    canvas = blank(*size, angle)
    tiling, shares = Tiling(canvas), np.random.default_rng(0).random((200, 2))
    tiles = tiling.tiles()
    for point in transform(canvas.from_picture, np.vstack([shares, shares.round() * 0.99999]) * size):
        assert [tile for tile in tiles if tile.core.holds(point)] == [tiling.tile_at(*point)]
    assert not any(edge % 32 for tile in tiles for edge in vars(tile.window).values())


def test_a_thin_picture_at_45_degrees_costs_in_proportion_to_its_area():
    def pixels_run(length):
        return sum(np.prod(tile.window.size) for tile in Tiling(blank(length, 8, 45)).tiles())

    assert pixels_run(20_000) < 10 * pixels_run(2_000)
    assert pixels_run(200_000) < 11 * pixels_run(20_000)


def test_a_thin_pictures_tiles_turn_with_it():
    canvas = blank(9000, 40, 30)
    cores, width = {tuple(vars(tile.core).values()) for tile in Tiling(canvas).tiles()}, canvas.size[0]
    turned = {tuple(vars(tile.core).values()) for tile in Tiling(blank(9000, 40, 120)).tiles()}
    assert turned == {(top, width - right, bottom, width - left) for left, top, right, bottom in cores}


@pytest.mark.parametrize(("size", "tile_size"), [((700, 500), 200), ((6000, 44), None)])
@pytest.mark.parametrize("angle", [0, 35])
@pytest.mark.parametrize("function", [find_bars, find_upright_bars])
def test_without_cells_each_object_is_found_once_and_whole(size, tile_size, angle, function):
    places = [(x, y) for x in range(22, size[0] - 20, 47) for y in range(22, size[1] - 20, 43)]
    bars = np.stack([bar(x, y, 36, 12, 7 * x + y) for x, y in places])
    found = wrap(function, ["bar"], tile_size=tile_size).detect(draw_bars(size, bars), angle)
    truth = made_up_rotated(transform(turning(size, angle), bars))
    assert len(found) == len(bars)
    assert np.abs(truth.boxes[:, None] - found.boxes).max(axis=-1).min(axis=1).max() < 2.5


@pytest.mark.parametrize("threshold", [0.5, 1])
def test_rotated_neighbours_across_a_seam_both_stay(threshold):
    first, second = bar(1022, 50, 60, 4, 45), bar(1026, 54, 60, 4, 45)
    left, right = (made_up_rotated(each, size=(2048, 99)) for each in ([first], [second, first + 0.3]))
    assert polygon_iou(merge_tiles([left, right], threshold).corners, np.stack([first, second])) == pytest.approx(1)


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
    assert len(model.tiles(canvas)) == 2 and len(tiled) == len(whole)
    np.testing.assert_allclose(tiled.scores, whole.scores, atol=0.02)
    assert all(max(iou(truth, box) for box in tiled.boxes) > 0.6 for truth in truths)


def test_a_cell_of_a_far_tile_can_be_observed(shipped, digit_scene):
    model, picture = shipped("digits-eq"), np.pad(digit_scene.read(), [(0, 0), (2000, 0), (0, 0)])
    best = next(iter(model.detect(picture)))
    observation = model.observe(picture, cell=best.cell)
    assert observation.window.left > 0
    assert observation.boxes[observation.index(best.cell)] == pytest.approx(best.box)
