import ast
import json

import numpy as np
import onnx
import onnxruntime
import pytest

import eqyolo


@pytest.fixture(scope="module", params=["digits-yolo", "digits-eq"])
def exported(request, shipped, tmp_path_factory):
    model, path = shipped(request.param), tmp_path_factory.mktemp("export") / "model.onnx"
    eqyolo.export_onnx(model.checkpoint, path)
    onnx.checker.check_model(path, full_check=True)
    return model, onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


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
