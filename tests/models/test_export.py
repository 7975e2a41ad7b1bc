import ast
import json

import cv2
import numpy as np
import onnx
import pytest
import torch
from oracles.networks import lively
from oracles.ultralytics_files import as_batch, block, sample_pictures, save, write_yolov8, yolov8
from oracles.ultralytics_oracle import ask, largest_gaps
from torch import nn

import eqyolo
from eqyolo.inference.loading import model_of
from eqyolo.inference.sessions import cpu_session
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint, Conventions


@pytest.fixture(scope="module", params=["digits-yolo", "digits-eq"])
def exported(request, shipped, tmp_path_factory):
    model, path = shipped(request.param), tmp_path_factory.mktemp("export") / "model.onnx"
    eqyolo.export_onnx(model.checkpoint, path)
    onnx.checker.check_model(path, full_check=True)
    return model, cpu_session(path.read_bytes())


def run(session, pictures):
    (output,) = session.run(None, {"images": np.stack(pictures).transpose(0, 3, 1, 2).astype(np.float32) / 255})
    centres, sizes = output[:, :2], output[:, 2:4]
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1).transpose(0, 2, 1), output[:, 4:]


def test_the_file_declares_its_shapes_and_class_names(exported):
    _, session = exported
    assert [each.shape for each in session.get_inputs()] == [["batch", 3, "height", "width"]]
    assert [each.shape for each in session.get_outputs()] == [["batch", 14, "cells"]]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["class_names"]) == list("0123456789")
    assert ast.literal_eval(metadata["names"]) == dict(enumerate("0123456789"))
    assert (metadata["eqyolo_format"], metadata["task"]) == ("2", "detect")
    assert (metadata["imgsz"], metadata["letterbox"]) == ("[640, 640]", "None")


@pytest.mark.parametrize(("height", "width", "batch"), [(128, 128, 1), (134, 134, 3), (96, 130, 2)])
def test_plain_onnx_runtime_gives_what_detect_gives(exported, digit_scene, height, width, batch):
    model, session = exported
    pictures = [np.roll(digit_scene.read(), 5 * each, axis=1)[:height, :width] for each in range(batch)]
    for picture, boxes, scores in zip(pictures, *run(session, pictures), strict=True):
        found = model.detect(picture)
        assert len(found) >= 2
        for box, score, class_index in zip(found.boxes, found.scores, found.classes, strict=True):
            cell = np.abs(boxes.clip(0, [width, height] * 2) - box).max(axis=1).argmin()
            assert boxes[cell].clip(0, [width, height] * 2) == pytest.approx(box, abs=1e-2)
            assert scores[class_index, cell] == pytest.approx(score, abs=1e-4)


def test_an_odd_side_is_padded_at_the_right_and_bottom(exported, digit_scene):
    _, session = exported
    picture = digit_scene.read()[:127, :95]
    for odd, even in zip(
        run(session, [picture]), run(session, [np.pad(picture, [(0, 1), (0, 1), (0, 0)])]), strict=True
    ):
        np.testing.assert_allclose(odd, even, atol=1e-4)


def test_every_value_inside_an_export_fits_half_precision(shipped, digit_scene, tmp_path):
    eqyolo.export_onnx(shipped("digits-eq"), tmp_path / "digits.onnx")
    model = onnx.load(tmp_path / "digits.onnx")
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node[:-1])
    values = cpu_session(model.SerializeToString()).run(None, {"images": as_batch([digit_scene.read()]).numpy()})
    scores = values[0][:, 4:]  # their 1 / (1 + exp(-x)) is still right where exp overflows
    assert (
        max(np.abs(each).max() for each in values if each.dtype == np.float32 and each.shape != scores.shape)
        < np.finfo(np.float16).max
    )


def oriented_eq_yolo():
    detector = lively(Architecture("eq", 2, "lean", oriented=True, bins="signed"))
    with torch.no_grad():
        pictures = as_batch(sample_pictures(128))
        shift = torch.logit(torch.tensor(0.25)) - detector.predict(pictures).class_logits.amax(dim=1).quantile(0.97)
        for name, parameter in detector.named_parameters():
            if "class_readout" in name and name.endswith("bias"):
                parameter += shift
    return model_of("oriented", Checkpoint(detector, ("car", "bicycle"), Conventions(letterbox=(128, 128))))


def oriented_yolov8(path):
    model = yolov8()
    upright = model.model[-1]
    angles = nn.ModuleList(nn.Sequential(nn.Conv2d(channels, 1, 1)) for channels in (64, 128, 256))
    model.model[-1] = block("OBB", **dict(upright.named_children()), cv4=angles, f=upright.f)
    return eqyolo.load(save({"model": model, "train_args": {"imgsz": 128}}, path, kinds=["OBB"]))


def test_ultralytics_itself_reads_our_exports_and_finds_what_we_find(tmp_path):
    torch.manual_seed(0)
    models = {
        "upright.onnx": eqyolo.load(write_yolov8(tmp_path / "upright.pt", imgsz=128)),
        "oriented.onnx": oriented_yolov8(tmp_path / "oriented.pt"),
        "ours.onnx": oriented_eq_yolo(),
    }
    for name, model in models.items():
        eqyolo.export_onnx(model, tmp_path / name)
        onnx.checker.check_model(tmp_path / name, full_check=True)
    pictures = [*sample_pictures(128)[1:], sample_pictures(128)[2][:90]]
    tensors = [torch.tensor(picture) for picture in pictures]
    answers = ask("predict_files", tmp_path, paths=list(models), pictures=tensors, imgsz=128, iou=1.0)
    for name, model in models.items():
        assert sum(map(len, answers[name])) >= 10
        for picture, theirs in zip(pictures, answers[name], strict=True):
            assert max(largest_gaps(model.detect(picture, iou=1.0), theirs)) < 0.01, name


def test_an_export_replaces_no_file_unasked_and_never_its_own_model(tmp_path):
    own = write_yolov8(tmp_path / "model.onnx")  # a checkpoint is known by its contents, whatever it is called
    model, before, out = eqyolo.load(own), own.read_bytes(), tmp_path / "out.onnx"
    out.write_text("earlier")
    for path, overwrite, reason in (own, True, "inputs"), (out, False, "exists"), (tmp_path / "a.pt", True, r"\.onnx"):
        with pytest.raises(eqyolo.EqyoloError, match=reason):
            eqyolo.export_onnx(model, path, overwrite=overwrite)
    assert (own.read_bytes(), out.read_text(), len(list(tmp_path.iterdir()))) == (before, "earlier", 2)
    eqyolo.export_onnx(model, out, overwrite=True)
    with pytest.raises(eqyolo.EqyoloError, match="cannot be exported"):
        eqyolo.export_onnx(eqyolo.load(out), tmp_path / "again.onnx")


def test_an_oriented_model_can_be_exported_with_its_upright_boxes(cli, shipped, aerial_photo, tmp_path):
    model, picture = shipped("aerial-eq"), cv2.resize(aerial_photo, None, fx=1.7, fy=1.7)[:320, :480]
    assert cli("export", "--model", "aerial-eq", "--upright", "--out", tmp_path / "cars.onnx").code == 0
    (boxes,), (scores,) = run(cpu_session((tmp_path / "cars.onnx").read_bytes()), [picture])
    found = model.detect(picture)
    assert model.oriented and len(scores) == len(model.class_names) and len(found) >= 5
    assert boxes[scores.max(axis=0).argmax()].clip(0) == pytest.approx(found.boxes[0], abs=1e-2)
