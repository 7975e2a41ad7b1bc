import numpy as np
import pytest
import torch
from oracles.geometry import iou, largest_gaps, made_up
from PIL import Image

import eqyolo
from eqyolo import Cell, EqyoloError
from eqyolo.inference.affine import turning


@pytest.mark.parametrize(("angle", "scale"), [(0, None), (90, 1.15), (-12, 0.9)])
def test_boxes_are_in_the_pixels_of_the_turned_picture(shipped, digit_scene, angle, scale):
    found = shipped("digits-eq").detect(digit_scene.read(), angle, scale)
    for truth in digit_scene.labels.moved(turning((134, 134), angle)).boxes:
        assert max(iou(truth, box) for box in found.boxes) > 0.65


def test_an_observation_gives_the_same_detections_and_knows_their_cells(shipped, digit_scene):
    model = shipped("digits-eq")
    observation, found = model.observe(digit_scene.read(), 30), model.detect(digit_scene.read(), 30)
    assert list(observation.detections()) == list(found)
    best = next(iter(found))
    assert observation.grid(best.cell.stride)[best.cell.row, best.cell.col] == best.score
    with pytest.raises(EqyoloError, match="no cell 8,99,0"):
        observation.index(Cell(8, 99, 0))


def test_boxes_are_cut_to_the_picture():
    found = made_up([[-5, 2, 8, 30], [41, 0, 50, 9]], size=(40, 20)).clipped()
    assert found.boxes.tolist() == [[0, 2, 8, 20]]


@pytest.mark.parametrize("turns", [1, 4, 8])
def test_an_empty_picture_gives_no_detections(shipped, turns):
    assert list(shipped("digits-eq").detect(np.zeros((40, 50, 3), np.uint8), turns=turns)) == []


def test_pil_images_and_grey_or_deep_arrays_are_pictures(shipped, digit_scene):
    model, rgb = shipped("digits-eq"), digit_scene.read()
    expected = model.detect(rgb, conf=0.5)
    for picture in (Image.fromarray(rgb), rgb[..., 0], rgb[..., 0] * np.uint16(257), rgb / 255):
        found = model.detect(picture, conf=0.5)
        assert len(found) and max(largest_gaps(found, expected.boxes, expected.scores, expected.classes)) < 0.2


@pytest.mark.parametrize("picture", [np.zeros(8), np.zeros((2, 8, 8, 3), np.uint8), np.zeros((0, 8, 3), np.uint8)])
def test_an_array_that_is_no_picture_is_refused(shipped, picture):
    with pytest.raises(EqyoloError, match="shape"):
        shipped("digits-eq").detect(picture)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_gives_the_cpus_detections(shipped, digit_scene):
    expected = shipped("digits-eq").detect(digit_scene.read(), 30)
    found = eqyolo.load("digits-eq", "cuda").detect(digit_scene.read(), 30)
    assert max(largest_gaps(found, expected.boxes, expected.scores, expected.classes)) < 1e-3
