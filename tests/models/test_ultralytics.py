"""Files that the real Ultralytics writes, and its answers, against ours."""

import cv2
import numpy as np
import pytest
import torch
from oracles.folders import write_digits
from oracles.ultralytics_files import as_batch, sample_pictures
from oracles.ultralytics_oracle import ask, largest_gaps

import eqyolo
from eqyolo.data.digits import od_mnist, ten_digits
from eqyolo.geometry.decode import boxes_from_distances, place_rectangles
from eqyolo.models.ultralytics import read_pt

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "九")
P3_TO_P5 = (8, 16, 32)
FAMILIES = {  # a file's name: how it is made, its title and its strides
    "yolov5nu": ({"config": "yolov5n"}, "YOLOv5u", P3_TO_P5),
    "yolov5l-p6": ({"narrow": True}, "YOLOv5u", (8, 16, 32, 64)),
    "yolov8s": ({}, "YOLOv8", P3_TO_P5),
    "yolov8n-p2": ({}, "YOLOv8", (4, 8, 16, 32)),
    "yolov8n-obb": ({}, "YOLOv8-obb", P3_TO_P5),
    "yolov8n-pose-p6": ({}, "YOLOv8-pose", (8, 16, 32, 64)),
    "yolo11n": ({}, "YOLO11", P3_TO_P5),
    "yolo11x-obb": ({"narrow": True}, "YOLO11-obb", P3_TO_P5),
    "yolo11n-seg": ({}, "YOLO11-seg", P3_TO_P5),
    "yolo26n": ({}, "YOLO26", P3_TO_P5),
    "yolo26m-p6": ({"narrow": True}, "YOLO26", (8, 16, 32, 64)),
    "yolo26n-obb": ({}, "YOLO26-obb", P3_TO_P5),
    "yolo26n-seg": ({}, "YOLO26-seg", P3_TO_P5),
    "yolo26n-pose": ({}, "YOLO26-pose", P3_TO_P5),
    "end-to-end": ({"config": "yolo26n", "end_to_end": True}, "YOLO26", P3_TO_P5),
    "end-to-end-obb": ({"config": "yolo26n-obb", "end_to_end": True}, "YOLO26-obb", P3_TO_P5),
    "grey": ({"config": "yolo11n", "channels": 1}, "YOLO11", P3_TO_P5),
}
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
    "yolov8n-cls": "a classification model: it has an unknown block, Classify",
    "yolov8n-ghost": "unknown block, GhostConv",
    "yolov10n": "a YOLOv10 model: it has an unknown block, v10Detect",
    "yolo12n": "a YOLO12 model: it has an unknown block, A2C2f",
}
SIDE = 192


def pictures_for(name):
    if name == "large.pt":  # longer than a tile
        return [np.hstack([item.read() for item in od_mnist("test").items[:13]])]
    scene = (ten_digits(1)[0] * np.array([1, 0.9, 0.8])).astype(np.uint8)  # tinted, so that the channels' order shows
    sizes = [(134, 134), (101, 77), (333, 251), (215, 320)]
    pictures = [cv2.resize(scene[: 134 * min(h, w) // w, : 134 * min(h, w) // h], (w, h)) for w, h in sizes]
    pictures += sample_pictures(160)[2:4]
    return [each[..., [1, 1, 1]] for each in pictures] if name == "grey" else pictures


def on_grey(picture):
    scale = 160 / max(picture.shape[:2])
    return cv2.warpAffine(picture, np.array([[scale, 0, 16], [0, scale, 16]]), (SIDE, SIDE), borderValue=(114,) * 3)


BATCH = as_batch([on_grey(each) for each in pictures_for("")])  # on pictures unlike these, random weights score 1


def tensors_for(names):
    return {name: [torch.tensor(picture) for picture in pictures_for(name)] for name in names}


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    """The folder of Ultralytics' files, and its answers."""
    folder = tmp_path_factory.mktemp("ultralytics")
    data = str(write_digits(folder / "data", {"train": 4, "val": 1}, NAMES))
    one_class = str(write_digits(folder / "one-class", {"train": 1, "val": 8}, ["thing"]))
    models = {name: settings for name, (settings, *_) in FAMILIES.items()}
    return folder, ask(
        "several",
        folder,
        families={"models": models, "batch": BATCH, "pictures": tensors_for(FAMILIES)},
        trained_files={"names": NAMES, "batch": BATCH, "data": data, "pictures": tensors_for(INPUT_SIZES)},
        other_files={"configs": list(OTHER_MODELS)},
        val={"batch": BATCH, "data": one_class},
    )


def assert_detects_as_predict_does(model, name, predictions):
    assert sum(map(len, predictions)) >= 8
    for picture, theirs in zip(pictures_for(name), predictions, strict=True):
        score_gap, box_gap = largest_gaps(model.detect(picture), theirs)
        scale = model.default_scale(picture.shape[1], picture.shape[0])
        # Where a side rounds down to a multiple of 32, `predict` maps boxes back by a slightly wrong factor.
        inexact = any(round(side * scale) % 32 == 0 and side * scale % 32 > 1e-6 for side in picture.shape[:2])
        # It also scales a rotated box's sides as if they were upright, by two factors that rounding has set apart.
        inexact |= model.oriented and picture.shape[0] != picture.shape[1]
        assert score_gap < 1e-3 and box_gap < (1.5 / scale if inexact else 0.02), picture.shape


@pytest.mark.parametrize("name", [name for name in FAMILIES if name.startswith("yolo")])
def test_every_cell_of_each_family_says_what_theirs_does(oracle, name):
    folder, answers = oracle
    network, theirs = read_pt(folder / f"{name}.pt", name).network, answers["families"][name]["cells"].T.numpy()
    ours = {key: each[0].T.numpy() for key, each in network.answers(BATCH[-1:]).items()}
    cells = np.array(
        [
            [(col + 0.5) * stride, (row + 0.5) * stride, stride]
            for stride in network.strides
            for row, col in np.ndindex(SIDE // stride, SIDE // stride)
        ]
    )
    boxes = boxes_from_distances(ours["distances"], cells[:, :2], cells[:, 2:])
    middles, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    assert theirs[:, 4:7].std(axis=0).min() > 0.005
    np.testing.assert_allclose(ours["scores"], theirs[:, 4:7], atol=1e-4)
    np.testing.assert_allclose(middles, theirs[:, :2], atol=0.01)
    if network.oriented:
        rectangles = place_rectangles(ours["rectangles"], cells[:, :2], cells[:, 2:])
        np.testing.assert_allclose(rectangles * [1, 1, 1, 1, -1], theirs[:, [0, 1, 2, 3, 7]], atol=0.01)
        corners = [cv2.boxPoints((row[:2], row[2:4], np.degrees(row[7]))) for row in theirs.tolist()]
        np.testing.assert_allclose(sides, np.ptp(corners, axis=1), atol=0.01)
    else:
        np.testing.assert_allclose(sides, theirs[:, 2:4], atol=0.01)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_and_task_detects_as_predict_does(oracle, name):
    folder, answers = oracle
    model, (_, title, strides) = eqyolo.load(folder / f"{name}.pt"), FAMILIES[name]
    assert (model.title, model.strides, model.oriented) == (title, strides, "obb" in name)
    assert [head.inputs for head in model.network.heads.values()] == [(f"neck.out{each}",) for each in strides]
    assert (model.checkpoint is not None) == (name == "yolov8s")
    assert_detects_as_predict_does(model, name, answers["families"][name]["found"])


def test_layers_are_named_by_what_they_do_and_their_stride(oracle):
    folder, _ = oracle
    layers = read_pt(folder / "yolo11n.pt", "").network.layers
    assert [(layer.name, layer.channels, layer.inputs) for layer in list(layers.values())[9:13]] == [
        ("backbone.sppf", 256, ("backbone.stage32",)),
        ("backbone.attention", 256, ("backbone.sppf",)),
        ("neck.merge16", 128, ("backbone.attention", "backbone.stage16")),
        ("neck.out8", 64, ("neck.merge16", "backbone.stage8")),
    ]
    assert read_pt(folder / "yolov5nu.pt", "").network.layers["neck.out16"].inputs == ("neck.down16", "neck.reduce16")


@pytest.mark.parametrize("name", INPUT_SIZES)
def test_a_file_loads_with_its_names_and_size_and_detects_as_predict_does(oracle, name):
    folder, answers = oracle
    model = eqyolo.load(folder / name)
    assert (model.class_names, model.conventions.letterbox) == (NAMES, INPUT_SIZES[name])
    assert_detects_as_predict_does(model, name, answers["trained_files"][name])


def test_only_a_plain_yolov8_that_is_not_fused_can_be_fine_tuned(oracle, tmp_path):
    folder, _ = oracle
    eqyolo.train(folder / "data", tmp_path / "tuned", eqyolo.Recipe(init=str(folder / "given.pt"), steps=2, batch=2))
    tuned, given = eqyolo.load(tmp_path / "tuned"), eqyolo.load(folder / "given.pt")
    before, after = (model.checkpoint.detector.neck.out16.mix.conv.weight.flatten() for model in (given, tuned))
    assert torch.cosine_similarity(before, after, dim=0) > 0.9
    for name, reason in {"fused": "after fuse", "yolo26n-obb": "yolo obb train", "yolov8n-p2": "P2"}.items():
        with pytest.raises(eqyolo.EqyoloError, match=reason):
            eqyolo.train(folder / "data", tmp_path / name, eqyolo.Recipe(init=str(folder / f"{name}.pt")))


@pytest.mark.parametrize(("name", "what"), OTHER_MODELS.items())
def test_another_model_is_refused_with_the_block_that_is_unknown(oracle, name, what):
    with pytest.raises(eqyolo.EqyoloError, match=what):
        eqyolo.load(oracle[0] / f"{name}.pt")


def test_our_ap_is_near_that_of_val(oracle):
    folder, answers = oracle
    ours = eqyolo.evaluate(eqyolo.load(folder / "val.pt"), eqyolo.open_dataset(folder / "one-class", "val"))
    assert ours.map50 == pytest.approx(answers["val"]["map50"], abs=0.05) and 0.5 < ours.map50 < 0.99
