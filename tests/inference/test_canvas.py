import numpy as np
import pytest

from eqyolo import EqyoloError
from eqyolo.inference.affine import transform, turned_size, turning
from eqyolo.inference.canvas import Canvas, Resized, Window, turn_picture


def spot(width, height, x, y):
    """Return a black picture with a soft white spot centred on a point."""
    rows, cols = np.mgrid[:height, :width] + 0.5
    return np.repeat(255 * np.exp(-((cols - x) ** 2 + (rows - y) ** 2) / 18)[..., None], 3, axis=2).astype(np.uint8)


def centre_of_light(pixels):
    light = pixels[..., 0].astype(float)
    rows, cols = np.indices(light.shape) + 0.5
    return np.average(cols, weights=light), np.average(rows, weights=light)


@pytest.mark.parametrize(
    ("angle", "size"), [(0, (100, 40)), (90, (40, 100)), (-180, (100, 40)), (45, (99, 99)), (30, (107, 85))]
)
def test_a_turned_picture_keeps_its_corners(angle, size):
    assert turned_size((100, 40), angle) == size


def test_angles_are_anticlockwise_on_screen():
    assert transform(turning((100, 40), 90), np.array([[100, 0], [10, 30]])).tolist() == [[0, 0], [30, 90]]


@pytest.mark.parametrize(
    ("size", "scale", "letterboxed", "canvas_size", "corner"),
    [
        ((100, 40), 1, False, (128, 64), (14, 12)),
        ((101, 64), 1, False, (128, 64), (13.5, 0)),
        ((101, 64), 1, True, (128, 64), (13, 0)),
        ((100, 40), 0.5, False, (64, 32), (7, 6)),
        ((1, 1), 0.01, False, (32, 32), (15.5, 15.5)),
    ],
)
def test_padding_is_even_on_both_sides(size, scale, letterboxed, canvas_size, corner):
    canvas = Canvas(Resized.of(np.zeros((*size[::-1], 3), np.uint8), scale, 0, letterboxed))
    assert canvas.size == canvas_size
    assert transform(canvas.from_picture, np.zeros(2)) == pytest.approx(corner)


def test_an_even_picture_reaches_the_network_untouched():
    picture = np.random.default_rng(0).integers(256, size=(40, 100, 3), dtype=np.uint8)
    padded = np.pad(picture, [(12, 12), (14, 14), (0, 0)], constant_values=114)
    for turns in range(-1, 5):
        canvas = Canvas(Resized.of(picture, 1, 114), 90 * turns)
        np.testing.assert_allclose(canvas.render(canvas.whole) * 255, np.rot90(padded, turns), atol=1e-4)


def test_pixels_land_where_the_maps_say():
    random = np.random.default_rng(0)
    for case in range(60):
        width, height = random.integers(40, 90, 2)
        point = random.uniform(15, (width - 15, height - 15))
        picture = spot(width, height, *point)
        angle = random.uniform(-400, 400) if case % 2 else 90 * random.integers(4)
        resized = Resized.of(picture, random.choice([1, 0.6, 1.7]), 0, letterboxed=case % 3 == 0)
        canvas = Canvas(resized, angle, tuple(random.choice([0, 2.5, -1.3], 2)))
        on_canvas = centre_of_light(canvas.render(canvas.whole))
        assert on_canvas == pytest.approx(transform(canvas.from_picture, point), abs=0.1)
        on_turned = centre_of_light(turn_picture(picture, angle, 0))
        assert on_turned == pytest.approx(transform(canvas.to_turned, np.array(on_canvas)), abs=0.15)


@pytest.mark.parametrize("angle", [0, 90, 180, 270, 33, 200, -1e-20])
def test_a_window_is_that_part_of_the_whole(angle):
    canvas = Canvas(Resized.of(spot(131, 100, 70, 40) // 2 + 100, 1, 30), angle)
    whole = canvas.render(canvas.whole)
    for left, top in ((0, 0), (64, 32), (32, 96)):
        window = Window(left, top, left + 64, top + 32)
        np.testing.assert_allclose(canvas.render(window), whole[top : top + 32, left : left + 64], atol=0.02)


@pytest.mark.parametrize(("angle", "scale"), [(0, 1), (90, 1), (40, 1), (0, 0.7), (40, 1.3)])
def test_planes_and_bytes_show_what_render_shows(angle, scale):
    picture = np.random.default_rng(0).integers(256, size=(45, 70, 3), dtype=np.uint8)
    canvas = Canvas(Resized.of(picture, scale, 114), angle)
    expected, planes = canvas.render(canvas.whole), np.empty((3, *canvas.size[::-1]), np.float32)
    canvas.render_planes(canvas.whole, planes)
    assert np.array_equal(planes.transpose(1, 2, 0), expected)
    np.testing.assert_allclose(canvas.render_bytes(canvas.whole), expected.clip(0, 1) * 255, atol=0.501)


def test_a_400_megapixel_picture_is_not_copied_at_scale_1():
    picture = np.broadcast_to(np.uint8(9), (20_000, 20_000, 3))
    assert Resized.of(picture, 1, 0).pixels is picture


def test_a_picture_too_large_for_16_bits_is_resized_in_8(monkeypatch):
    picture = np.random.default_rng(0).integers(256, size=(45, 70, 3), dtype=np.uint8)
    deep = Resized.of(picture, 0.7, 0).pixels
    monkeypatch.setattr("eqyolo.inference.canvas.MAX_DEEP_BYTES", 1000)
    shallow = Resized.of(picture, 0.7, 0).pixels
    assert shallow.dtype == np.uint8 and np.abs(shallow - deep / 257).max() < 0.51


@pytest.mark.parametrize("scale", [0, -1, float("nan"), float("inf"), 1e6, 1e308])
def test_an_impossible_scale_is_refused(scale):
    with pytest.raises(EqyoloError, match="cale"):
        Resized.of(np.zeros((10, 10, 3), np.uint8), scale, 0)
