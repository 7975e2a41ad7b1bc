"""The shipped Eq-YOLOs are exact under quarter turns at any picture size, and the shipped YOLOv8s are not."""

import cv2
import numpy as np
import pytest
from oracles.geometry import largest_gaps, quarter_turned

from eqyolo.data.digits import ten_digits
from eqyolo.inference import tiles
from eqyolo.inference.canvas import Canvas
from eqyolo.models.shipped import SHIPPED

EQ = [name for name in SHIPPED if "-eq" in name]
TOLERANCE = 1e-3
CASES = [  # width, height, scale
    (128, 128, 1),
    (134, 134, 1),
    (133, 133, 1),
    (160, 97, 1),
    (101, 190, 1),
    (201, 143, 0.8),
    (230, 180, 0.5),
    (91, 70, 1.37),
]


@pytest.fixture(scope="module")
def scene(aerial_photo, shipped):
    """Return a crop, with objects in it, for a model."""
    digits = np.vstack([np.hstack([ten_digits(row + 2 * col)[0] for col in range(3)]) for row in range(2)])
    cars = cv2.resize(aerial_photo, None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC)
    corners = shipped("aerial-yolo").detect(cars, scale=1, conf=0.5).boxes[:, :2]
    busiest = corners[(np.abs(corners[:, None] - corners) < 40).all(axis=2).sum(axis=1).argmax()]

    def crop(model, width, height):
        if model.name.startswith("digits"):
            return digits[:height, :width]
        left, top = np.clip(busiest - 30, 0, np.array(cars.shape[1::-1]) - (width, height)).astype(int)
        return cars[top : top + height, left : left + width]

    return crop


def worst_gaps(model, picture, scale, angle=0, **options):
    """Return the largest change of a score or a box, over quarter turns of the pixels and by `angle=`."""
    upright = model.detect(picture, angle, scale, 0.1, **options)
    assert len(upright)
    gaps = []
    for turns in (1, 2, 3):
        expected = quarter_turned(upright.boxes, upright.size, turns), upright.scores, upright.classes
        gaps.append(largest_gaps(model.detect(picture, angle + 90 * turns, scale, 0.1, **options), *expected))
        if angle == 0:
            gaps.append(largest_gaps(model.detect(np.rot90(picture, turns), 0, scale, 0.1, **options), *expected))
    return np.max(gaps, axis=0)


@pytest.mark.parametrize(("width", "height", "scale"), CASES)
@pytest.mark.parametrize("name", EQ)
def test_eq_yolo_is_exact(shipped, scene, name, width, height, scale):
    seen = scene(shipped(name), round(width * scale), round(height * scale))  # objects keep their size for the model
    assert max(worst_gaps(shipped(name), cv2.resize(seen, (width, height)), scale)) < TOLERANCE


@pytest.mark.parametrize("name", sorted(set(SHIPPED) - set(EQ)))
def test_yolov8_fails_the_same_check(shipped, scene, name):
    assert min(worst_gaps(shipped(name), scene(shipped(name), 134, 134), 1)) > 10 * TOLERANCE


@pytest.mark.parametrize("name", EQ)
def test_eq_yolo_is_exact_from_an_oblique_angle(shipped, scene, name):
    assert max(worst_gaps(shipped(name), scene(shipped(name), 133, 100), 1, angle=-17)) < TOLERANCE


@pytest.mark.parametrize("name", EQ)
def test_eq_yolo_is_exact_in_tiles(shipped, scene, name, monkeypatch):
    monkeypatch.setattr(tiles, "CORE", 96)
    monkeypatch.setattr(tiles, "RIM", 32)
    assert len(shipped(name).tiles(Canvas(shipped(name).resize(np.zeros((192, 352, 3), np.uint8), 1)))) >= 8
    assert max(worst_gaps(shipped(name), scene(shipped(name), 331, 190), 1)) < TOLERANCE


def test_test_time_rotation_makes_yolov8_exact_too(shipped, scene):
    model = shipped("digits-yolo")
    assert max(worst_gaps(model, scene(model, 133, 100), 1, turns=4)) < TOLERANCE


@pytest.mark.parametrize("name", EQ)
def test_every_cell_is_exact_on_tiny_and_random_sizes(shipped, name):
    model, random = shipped(name), np.random.default_rng(0)
    cases = [(1, 1, 1), (1, 2, 1), (3, 1, 7.5), (2, 77, 0.2), (31, 33, 1)]
    cases += [(*random.integers(1, 90, 2), np.exp(random.uniform(-1, 0.7))) for _ in range(10)]
    for width, height, scale in cases:
        picture = random.integers(256, size=(height, width, 3), dtype=np.uint8)
        upright, turned = model.observe(picture, scale=scale), model.observe(np.rot90(picture), scale=scale)
        assert turned.canvas.size == Canvas(upright.canvas.resized, 90).size
        for stride in (8, 16, 32):
            np.testing.assert_allclose(turned.grid(stride), np.rot90(upright.grid(stride)), atol=TOLERANCE)
