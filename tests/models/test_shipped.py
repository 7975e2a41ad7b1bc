"""What the model card promises of the shipped weights, as far as the shipped pictures can show it."""

from importlib.resources import files

import numpy as np
import pytest

from eqyolo import read_picture
from eqyolo.geometry.boxes import box_centre
from eqyolo.models.shipped import SHIPPED

DIGIT_MODELS = [name for name in SHIPPED if name.startswith("digits")]


@pytest.fixture
def portrait():
    return read_picture((files("eqyolo_assets") / "samples" / "everyday.jpg").read_bytes()).copy()


@pytest.mark.parametrize("name", SHIPPED)
def test_a_portrait_holds_no_object(shipped, portrait, name):
    assert len(shipped(name).detect(portrait)) == 0


@pytest.mark.parametrize("name", DIGIT_MODELS)
def test_digits_pasted_into_a_photo_are_found_and_nothing_round_them(shipped, portrait, digit_scene, name):
    portrait[300:434, 300:434] = digit_scene.read()
    found = shipped(name).detect(portrait)
    apart = np.linalg.norm(box_centre(found.boxes)[:, None] - 300 - box_centre(digit_scene.labels.boxes), axis=2)
    assert (apart.min(axis=0) < 3).all() and (apart.min(axis=1) < 3).all()


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("name", DIGIT_MODELS)
def test_a_thin_one_is_found_at_every_shift_and_quarter_turn_that_the_model_knows(shipped, name, width):
    for shift in range(8):
        picture = np.zeros((96, 96, 3), np.uint8)
        picture[38:58, 44 + shift : 44 + shift + width] = 255
        for angle in (0,) if name == "digits-yolo" else (0, 90):
            best = next(iter(shipped(name).detect(picture, angle)))
            assert best.label == "1" and best.score >= 0.6
