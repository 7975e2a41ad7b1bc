"""Files that the real Ultralytics writes, and its answers, against ours."""

import cv2
import numpy as np
import pytest
import torch
from oracles.folders import write_digits
from oracles.geometry import largest_gaps
from oracles.networks import blotches
from oracles.ultralytics_oracle import ask, their_weights

import eqyolo
from eqyolo.data.digits import od_mnist, ten_digits
from eqyolo.models.decode import boxes_from, cell_table, expected_distances
from eqyolo.models.sources import load_checkpoint

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "九")
INPUT_SIZES = {
    "given.pt": (160, 160),
    "wide.pt": (96, 224),
    "large.pt": (1760, 1760),
    "dill.pt": (160, 160),
    "unfinished.pt": (128, 128),
    "best.pt": (128, 128),
    "saved.pt": (128, 128),
    "fused.pt": (128, 128),
}
OTHER_MODELS = {
    "yolov8n-seg": "a segmentation model",
    "yolov8n-pose": "a pose model",
    "yolov8n-obb": "an oriented-box",
    "yolov8n-cls": "a classification model",
    "yolov8n-p6": "changed layout",
    "yolov8n-ghost": "Ghost",
    "yolo11n": "YOLO11",
    "yolov5n": "YOLOv5",
    "yolov10n": "YOLOv10",
}
CHANGED_MODELS = {
    "old-seg": "a segmentation model",
    "relu": "ReLU in place of SiLU",
    "no-shortcut": "Bottleneck in its layer 4",
    "rewired": "layer 20 is wired",
    "bilinear": "mode bilinear",
    "wide-pool": "kernel_size 7",
    "grey": "takes 1 channels",
}


def pictures_for(name):
    if name == "large.pt":  # longer than a tile
        return [np.hstack([item.read() for item in od_mnist("test").items[:13]])]
    scene = (ten_digits(1)[0] * np.array([1, 0.9, 0.8])).astype(np.uint8)  # tinted, so that the channels' order shows
    sizes = [(134, 134), (101, 77), (333, 251), (215, 320), (256, 256)]
    return [cv2.resize(scene[: 134 * min(h, w) // w, : 134 * min(h, w) // h], (w, h)) for w, h in sizes]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, shipped):
    folder = tmp_path_factory.mktemp("trained")
    return folder, ask(
        "trained_files",
        folder,
        weights=their_weights(shipped("digits-yolo").checkpoint.detector),
        names=NAMES,
        data=str(write_digits(folder / "data", {"train": 8, "val": 2}, NAMES)),
        pictures={name: [torch.tensor(picture) for picture in pictures_for(name)] for name in INPUT_SIZES},
    )


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    ask("other_files", folder, configs=list(OTHER_MODELS))
    return folder


@torch.no_grad()
def test_our_yolov8_equals_theirs_at_every_scale(tmp_path):
    torch.manual_seed(0)
    pictures = blotches(3, 64, 96)
    for size, (theirs,) in ask("scales", tmp_path, pictures=pictures).items():
        detector = load_checkpoint(tmp_path / f"{size}.pt").detector
        (tmp_path / f"{size}.pt").unlink()
        logits = detector(pictures[:1])
        low, high = boxes_from(expected_distances(logits.distances[0]).T, cell_table(64, 96)).T.split(2)
        assert detector.architecture.size == size and theirs[4:].std(dim=1).min() > 0.01
        torch.testing.assert_close(torch.cat([(low + high) / 2, high - low]), theirs[:4], atol=0.01, rtol=0)
        torch.testing.assert_close(logits.classes[0].sigmoid(), theirs[4:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", INPUT_SIZES)
def test_a_file_loads_with_its_names_and_size_and_detects_as_predict_does(trained, name):
    folder, predictions = trained
    model = eqyolo.load(folder / name)
    assert (model.class_names, model.conventions.letterbox) == (NAMES, INPUT_SIZES[name])
    assert sum(map(len, predictions[name])) >= 10
    for picture, theirs in zip(pictures_for(name), predictions[name], strict=True):
        found, theirs = model.detect(picture), theirs.numpy()
        theirs = theirs[
            (theirs[:, 2:4] > theirs[:, :2]).all(axis=1)
        ]  # it keeps boxes that lie in the padding, flattened
        if len(found) or len(theirs):
            score_gap, box_gap = largest_gaps(found, theirs[:, :4], theirs[:, 4], theirs[:, 5])
            scale = model.default_scale(picture.shape[1], picture.shape[0])
            # Where a side rounds down to a multiple of 32, `predict` maps boxes back by a slightly wrong factor.
            inexact = any(round(side * scale) % 32 == 0 and side * scale % 32 > 1e-6 for side in picture.shape[:2])
            assert score_gap < 1e-3 and box_gap < (2 / scale if inexact else 0.02), picture.shape


def test_one_of_their_files_can_be_fine_tuned_unless_it_is_fused(trained, tmp_path):
    folder, _ = trained
    eqyolo.train(folder / "data", tmp_path / "tuned", eqyolo.Recipe(init=str(folder / "given.pt"), steps=2, batch=2))
    tuned = eqyolo.load(tmp_path / "tuned")
    assert tuned.conventions.letterbox is None
    assert eqyolo.evaluate(tuned, eqyolo.open_dataset(folder / "data", "train")).map50 > 0.5
    with pytest.raises(eqyolo.EqyoloError, match="after fuse"):
        eqyolo.train(folder / "data", tmp_path / "other", eqyolo.Recipe(init=str(folder / "fused.pt")))


@pytest.mark.parametrize(("name", "what"), (OTHER_MODELS | CHANGED_MODELS).items())
def test_another_model_is_refused_as_what_it_is(others, name, what):
    with pytest.raises(eqyolo.EqyoloError) as caught:
        eqyolo.load(others / f"{name}.pt")
    assert what in str(caught.value).partition(".pt is ")[2] and "\n" not in str(caught.value)


def test_a_file_that_is_cut_short_is_refused(others, tmp_path):
    assert eqyolo.load(others / "standard.pt").class_names == ("a", "b", "c")
    (tmp_path / "cut.pt").write_bytes((others / "standard.pt").read_bytes()[:3_000_000])
    with pytest.raises(eqyolo.EqyoloError, match="cut short"):
        eqyolo.load(tmp_path / "cut.pt")


def test_our_ap_is_near_that_of_val(tmp_path, shipped):
    data, detector = (
        write_digits(tmp_path / "data", {"train": 1, "val": 60}),
        shipped("digits-yolo").checkpoint.detector,
    )
    theirs = ask("val", tmp_path, weights=their_weights(detector), names=tuple("0123456789"), data=str(data), imgsz=160)
    ours = eqyolo.evaluate(eqyolo.load(tmp_path / "model.pt"), eqyolo.open_dataset(data, "val"))
    assert ours.map50 == pytest.approx(theirs["map50"], abs=0.05) and ours.map50 > 0.8
