import numpy as np
import pytest
import torch
from oracles.folders import write_digits

from eqyolo import Recipe
from eqyolo.data.dataset import Item
from eqyolo.data.labels import Labels
from eqyolo.training import crop_scenes
from eqyolo.training.crop_scenes import CropScenes
from eqyolo.training.feed import open_feed
from eqyolo.training.turns import Turns


@pytest.mark.parametrize(("turns", "scale"), [("quarter", 1), ("full", 0.4), ("10", 2)])
def test_labels_follow_their_objects_into_a_crop(turns, scale, monkeypatch):
    monkeypatch.setattr(crop_scenes, "rephotograph", lambda crop, random: crop)
    picture = np.zeros((150, 250, 3), np.uint8)
    picture[60:80, 100:140] = 255
    labels = Labels.of_outlines([np.array([[100.0, 60], [140, 60], [140, 80], [100, 80]])], [0])
    scenes, checked = CropScenes([Item("", 250, 150, labels, picture.copy)], 192, scale, Turns.parse(turns, True), 0), 0
    for step in range(40):
        crop, moved = scenes.draw(step, np.random.default_rng(step))
        if len(moved) and moved.boxes.min() > 0 and moved.boxes.max() < 192:
            white = np.argwhere(crop[..., 0] > 135)[:, ::-1]
            np.testing.assert_allclose([*white.min(axis=0), *white.max(axis=0) + 1], moved.boxes[0], atol=2.5)
            checked += 1
    assert checked > 5


def test_a_scene_does_not_depend_on_how_the_batch_is_shared():
    feed = open_feed("od-mnist", Recipe("yolo", turns="full"))
    assert torch.equal(feed.batch(5, range(4))[0][1::2], feed.batch(5, range(1, 4, 2))[0])
    assert not torch.equal(feed.batch(5, range(2))[0], feed.batch(6, range(2))[0])


def test_without_a_val_split_some_pictures_are_held_out(tmp_path):
    feed = open_feed(write_digits(tmp_path, {"train": 20}), Recipe("yolo"))
    learnt, held_out = ({item.name for item in items} for items in (feed.scenes.items, feed.validation.items))
    assert (len(learnt), len(held_out), learnt & held_out) == (18, 2, set())
    assert "2 of the 20" in feed.notes[-1]


def test_a_small_fraction_still_has_an_object_to_learn_from(tmp_path):
    data = write_digits(tmp_path, {"train": 3})
    (tmp_path / "labels" / "train" / "train-000.txt").write_text("")
    assert open_feed(data, Recipe("yolo", fraction=0.01)).scenes.object_count == 4
