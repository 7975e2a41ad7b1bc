import cv2
import numpy as np
import pytest
from skimage import data

from eqyolo.data.labels import Labels
from eqyolo.inference.functions import wrap
from eqyolo.inference.scale import best_scale, scale_from_labels, search_scale


@pytest.mark.parametrize("enlargement", [1, 2.5, 7])
def test_the_scale_undoes_an_enlargement(shipped, digit_scene, enlargement):
    picture = cv2.resize(digit_scene.read(), None, fx=enlargement, fy=enlargement, interpolation=cv2.INTER_CUBIC)
    assert best_scale(shipped("digits-eq"), picture) * enlargement == pytest.approx(1, abs=0.15)


def test_objects_in_a_corner_that_no_probe_sees_are_found(shipped, digit_scene, monkeypatch):
    monkeypatch.setattr("eqyolo.inference.scale.MAX_SEARCHED_PIXELS", 2_000_000)
    monkeypatch.setattr("eqyolo.inference.scale.PROBE_SIDE", 160)
    picture = np.zeros((1100, 1200, 3), np.uint8)
    picture[:201, -201:] = cv2.resize(digit_scene.read(), (201, 201), interpolation=cv2.INTER_CUBIC)
    scale = best_scale(shipped("digits-eq"), picture)
    assert scale == pytest.approx(2 / 3, abs=0.1)


def test_with_nothing_to_see_the_models_own_scale_stays(shipped):
    assert best_scale(shipped("aerial-eq"), np.full((90, 120, 3), 80, np.uint8)) == 1


def test_a_portrait_is_not_magnified_for_the_aerial_models_but_cars_are(shipped, aerial_photo):
    models = [shipped("aerial-yolo"), shipped("aerial-eq")]
    portrait = search_scale(models, data.astronaut()[:300, 100:400])
    assert portrait.weak and portrait.scale == models[0].conventions.scale and "was trained to find" in portrait.note
    cars = search_scale(models, cv2.resize(aerial_photo, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA))
    assert not cars.weak and cars.note is None and cars.scale > 1.5 * portrait.scale


def test_labels_give_the_scale_where_a_model_knows_its_objects_size(shipped):
    model, unknowing = shipped("digits-eq"), wrap(list, ["a"])
    labels = Labels.of_boxes(np.array([[0, 0, 4, 1], [0, 0, 2, 4], [0, 0, 50, 50]]) * model.object_size, [0] * 3)
    assert scale_from_labels([unknowing, model], labels) == 0.25
    assert scale_from_labels(unknowing, labels) is scale_from_labels(model, labels[np.zeros(3, bool)]) is None
