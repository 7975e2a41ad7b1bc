import cv2
import numpy as np
import pytest
import torch
from oracles.folders import write_bars, write_digits
from PIL import Image

from eqyolo import EqyoloError, Recipe
from eqyolo.data.dataset import Item
from eqyolo.data.labels import Labels
from eqyolo.geometry.decode import rectangle_corners
from eqyolo.geometry.rotated import rotated_iou
from eqyolo.training import crop_scenes, negatives
from eqyolo.training.crop_scenes import CropScenes
from eqyolo.training.feed import open_feed
from eqyolo.training.turns import Turns


@pytest.fixture
def no_insets(monkeypatch):
    monkeypatch.setattr(negatives, "INSET_SHARE", 0)


@pytest.mark.parametrize(("turns", "scale"), [("quarter", 1), ("full", 0.4), ("10", 2)])
def test_labels_follow_their_objects_into_a_crop(turns, scale, monkeypatch):
    monkeypatch.setattr(crop_scenes, "rephotograph", lambda crop, random: crop)
    picture = np.zeros((150, 250, 3), np.uint8)
    picture[60:80, 100:140] = 255
    labels = Labels.of_outlines([np.array([[100.0, 60], [140, 60], [140, 80], [100, 80]])], [0])
    scenes, checked = (
        CropScenes([Item("", 250, 150, labels, picture.copy)], lambda item: scale, Turns.parse(turns, True), 0),
        0,
    )
    for step in range(40):
        scene = scenes.draw(step, 192, np.random.default_rng(step))
        crop, moved = scene.picture, scene.labels
        if len(moved) and moved.boxes.min() > 0 and moved.boxes.max() < 192:
            white = np.argwhere(crop[..., 0] > 135)[:, ::-1]
            np.testing.assert_allclose([*white.min(axis=0), *white.max(axis=0) + 1], moved.boxes[0], atol=2.5)
            painted = cv2.boxPoints(cv2.minAreaRect(white.astype(np.float32) + 0.5))
            assert rotated_iou(rectangle_corners(scene.rectangles[0]), painted) > (0.55 if scale < 1 else 0.75)
            checked += 1
    assert checked > 5


def test_a_scene_does_not_depend_on_how_the_batch_is_shared():
    feed = open_feed(["od-mnist"], Recipe("yolo", turns="full"))
    for step in (4, 5):
        assert torch.equal(feed.batch(step, range(8))[0][1::2], feed.batch(step, range(1, 8, 2))[0])
    assert not torch.equal(feed.batch(4, range(2))[0], feed.batch(6, range(2))[0])


def test_a_damaged_picture_teaches_no_object():
    def fail():
        raise EqyoloError("cut off")

    labels, white = Labels.of_boxes([[20, 20, 44, 44]], [0]), np.full((64, 64, 3), 255, np.uint8)
    items = [Item("", 64, 64, labels, read) for read in (fail, white.copy)]
    scenes = CropScenes(items, lambda item: 1, Turns.parse("none", False), 0, fill=0)
    drawn = [scenes.draw(step, 128, np.random.default_rng(step)) for step in range(40)]
    labelled = [scene for scene in drawn if len(scene.labels)]
    assert 5 < len(labelled) < 35 and all(np.ptp(scene.picture) > 60 for scene in labelled)


def test_a_minority_of_oriented_labels_is_learnt_when_asked_and_an_empty_val_split_is_reported(tmp_path):
    data = write_bars(tmp_path / "mixed", oriented=False)
    write_bars(tmp_path / "turned")
    for name in ("0.txt", "1.txt"):
        (tmp_path / "turned/labels/train" / name).replace(tmp_path / "mixed/labels/train" / name)
    for path in (tmp_path / "mixed/labels/val").iterdir():
        path.write_text("")
    feed = open_feed([data], Recipe("eq"))
    assert not feed.recipe.oriented and open_feed([data], Recipe("eq", oriented=True)).recipe.oriented
    assert all(words in " ".join(feed.notes) for words in ("give --oriented", "is not validated"))


def test_digits_stay_upright_and_unmirrored_beside_another_data_set(tmp_path):
    feed = open_feed(["od-mnist", write_bars(tmp_path, oriented=False)], Recipe("eq"))
    assert [each.turns for each in feed.scenes] == [Turns.parse("none", False), Turns.parse("quarter", False)]
    assert not feed.recipe.oriented


def test_with_negatives_every_other_step_has_fewer_and_wider_scenes_and_as_large_a_share_of_backgrounds(no_insets):
    def batches(**options):
        feed = open_feed(["od-mnist"], Recipe("yolo", **options))
        return [feed.batch(step, range(12)) for step in range(8)]

    usual = batches()
    assert [pictures.shape for pictures, _ in usual] == [(12, 3, 96, 96), (3, 3, 192, 192)] * 4
    empty = [int((targets.classes < 0).all(dim=1).sum()) for _, targets in usual]
    assert (sum(empty[::2]), sum(empty[1::2])) == (4 * 12 / 6, 4 * 3 / 6)
    assert {pictures.shape for pictures, _ in batches(clutter=False)} == {(12, 3, 96, 96)}


def test_without_a_val_split_some_pictures_are_held_out(tmp_path):
    feed = open_feed([write_digits(tmp_path, {"train": 20})], Recipe("yolo"))
    learnt, held_out = ({item.name for item in items} for items in (each.items for each in feed.datasets))
    assert (len(learnt), len(held_out), learnt & held_out) == (18, 2, set())
    assert "2 of its 20" in " ".join(feed.notes)


def test_a_small_fraction_still_has_an_object_to_learn_from(tmp_path):
    data = write_digits(tmp_path, {"train": 3})
    (tmp_path / "labels" / "train" / "train-000.txt").write_text("")
    assert open_feed([data], Recipe("yolo", fraction=0.01)).object_count == 4


def test_oriented_and_upright_data_sets_mix_with_their_own_classes_turns_and_scales(tmp_path):
    upright = write_bars(tmp_path / "a", ["bar", "only here"], length=30, oriented=False)
    oriented = write_bars(tmp_path / "b", ["only there", "Bar"], length=60)
    feed = open_feed([upright, oriented], Recipe("eq", scale=1, batch=40))
    assert feed.class_names == ("bar", "only here", "only there") and feed.recipe.oriented
    assert feed.sizing.scales == pytest.approx((1, 0.5), abs=0.06)
    assert [scenes.turns.within for scenes in feed.scenes] == [0, 180]
    targets = feed.batch(0, range(40))[1]
    first = targets.labelled[:, 1]
    assert targets.labelled[:, 0].all() and torch.equal(first, ~targets.labelled[:, 2])
    assert set(targets.classes[first].unique().tolist()) == {-1, 0, 1} and not targets.rectangles[first].any()
    assert set(targets.classes[~first].unique().tolist()) == {-1, 0, 2} and targets.rectangles[~first].any()

    assert open_feed([upright, oriented], Recipe("eq"), classes={"bar": "x", "only there": "x"}).class_names == ("x",)
    with pytest.raises(EqyoloError, match="None of the data sets has a class 'car'"):
        open_feed([upright, oriented], Recipe("eq"), classes={"bar": "x", "car": "x"})
    with pytest.raises(EqyoloError, match="--oriented needs"):
        open_feed([upright], Recipe("eq", oriented=True))
    assert not open_feed([oriented], Recipe("eq", oriented=False)).recipe.oriented


@pytest.mark.parametrize("dark_share", [0, 0.5, 1])
def test_crops_are_inverted_only_where_objects_are_both_light_and_dark(tmp_path, dark_share):
    feed = open_feed([write_bars(tmp_path, dark_share=dark_share)], Recipe("eq"))
    assert feed.scenes[0].invert == (dark_share == 0.5)


def test_every_sixth_scene_is_a_background_with_no_object(tmp_path, no_insets):
    labelled = write_bars(tmp_path)
    for clutter, backgrounds in ((True, None), (False, labelled)):
        feed = open_feed(["od-mnist"], Recipe("eq", batch=240, clutter=clutter), backgrounds=backgrounds)
        pictures, targets = feed.batch(0, range(5, 240, 6))
        assert (targets.classes < 0).all() and (pictures.std(dim=(1, 2, 3)) > 0.01).sum() > 20
        assert (feed.batch(0, range(5))[1].classes[:, 0] >= 0).all()


@pytest.mark.parametrize("crop", [64, 96])
def test_the_labels_of_digits_inset_in_a_background_lie_on_their_ink(tmp_path, crop, monkeypatch):
    monkeypatch.setattr(crop_scenes, "rephotograph", lambda crop, random: crop)
    Image.new("RGB", (640, 640)).save(tmp_path / "black.png")
    feed = open_feed(["od-mnist"], Recipe("eq", crop=crop, clutter=False), backgrounds=tmp_path)
    scenes = [feed.negatives.draw(0, crop, np.random.default_rng(seed)) for seed in range(60)]
    assert 15 < sum(len(scene.labels) > 0 for scene in scenes) < 45
    for scene in scenes:
        ink = scene.picture[..., 0] > 150
        for left, top, right, bottom in scene.labels.boxes.round().astype(int):
            assert scene.picture[top:bottom, left:right].any()
            ink[top:bottom, left:right] = False
        assert not ink.any()


def test_fine_tuning_cuts_backgrounds_where_the_model_finds_something(tmp_path, shipped, digit_scene, no_insets):
    picture = np.zeros((640, 640, 3), np.uint8)
    picture[100:234, 400:534] = digit_scene.read()  # a twentieth of it
    Image.fromarray(picture).save(tmp_path / "photo.png")
    shares = []
    for start in (None, shipped("digits-eq").checkpoint):
        feed = open_feed(["od-mnist"], Recipe("eq", batch=600, clutter=False), start, backgrounds=tmp_path)
        pictures, targets = feed.batch(0, range(5, 600, 6))
        shares.append((pictures.std(dim=(1, 2, 3)) > 0.06).float().mean())
        assert (targets.classes < 0).all()
    assert shares[0] < 0.35 < 0.55 < shares[1]


def test_too_many_classes_are_refused_before_training(tmp_path):
    with pytest.raises(EqyoloError, match="10,001 classes"):
        open_feed([write_digits(tmp_path, {"train": 1}, map(str, range(10_001)))], Recipe("yolo"))


def test_a_short_run_gets_round_a_data_set_that_its_pool_cannot_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(crop_scenes, "POOL_BYTES", 0)
    (scenes,) = open_feed([write_digits(tmp_path, {"train": 40, "val": 1})], Recipe("yolo", steps=5)).scenes
    visited = {scenes._choose_place(step, np.random.default_rng(seed))[0] for step in range(5) for seed in range(60)}
    assert len(visited) == 40
