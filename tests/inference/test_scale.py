import cv2
import numpy as np
import pytest

from eqyolo.inference.scale import best_scale, busiest_place


@pytest.mark.parametrize("enlargement", [1, 2.5, 7])
def test_the_scale_undoes_an_enlargement(shipped, digit_scene, enlargement):
    picture = cv2.resize(digit_scene.read(), None, fx=enlargement, fy=enlargement, interpolation=cv2.INTER_CUBIC)
    assert best_scale(shipped("digits-eq"), picture) * enlargement == pytest.approx(1, abs=0.15)


def test_objects_in_a_corner_that_no_probe_sees_are_found(shipped, digit_scene):
    picture = np.zeros((1300, 1500, 3), np.uint8)
    picture[:201, -201:] = cv2.resize(digit_scene.read(), (201, 201), interpolation=cv2.INTER_CUBIC)
    scale = best_scale(shipped("digits-eq"), picture)
    x, y = busiest_place(shipped("digits-eq"), picture, scale, 416)
    assert scale == pytest.approx(2 / 3, abs=0.1)
    assert x > 1300 and y < 200


def test_with_nothing_to_see_the_models_own_scale_stays(shipped):
    assert best_scale(shipped("aerial-eq"), np.full((90, 120, 3), 80, np.uint8)) == 1
