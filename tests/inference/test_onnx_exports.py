"""Ultralytics' own ONNX exports, against its `predict` on the same files."""

import numpy as np
import pytest
import torch
from oracles.ultralytics_files import as_batch, sample_pictures
from oracles.ultralytics_oracle import ask

from eqyolo.inference.loading import load

FILES = {  # the model, and how it is exported
    "plain": ("yolov8n", {}),
    "nms": ("yolov8n", {"nms": True, "dynamic": True}),
    "half-batch": ("yolov8n", {"half": True, "batch": 2, "imgsz": [128, 192]}),
    "obb": ("yolov8n-obb", {"dynamic": True}),
    "obb-nms": ("yolov8n-obb", {"nms": True}),
    "end-to-end": ("yolo26n", {"nms": False}),
    "segment": ("yolov8n-seg", {}),
    "pose-p6": ("yolov8n-pose-p6", {"imgsz": 192}),
}
PICTURES = [*sample_pictures(192)[::2], sample_pictures(200)[3][:125], sample_pictures(320)[2][:, :202]]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, pictures = tmp_path_factory.mktemp("exports"), [torch.from_numpy(each.copy()) for each in PICTURES]
    return folder, ask(
        "exports", folder, side="exports_side.py", files=FILES, batch=as_batch(sample_pictures(192)), pictures=pictures
    )


@pytest.mark.parametrize("name", FILES)
def test_detections_are_those_of_predict(exported, name):
    folder, expected = exported
    model, count = load(folder / f"{name}.onnx"), 0
    assert (model.oriented, not model.strides) == ("obb" in name, "nms" in name or "end" in name)
    for picture, rows in zip(PICTURES, map(np.array, expected[name]), strict=True):
        found = model.detect(picture)
        points = rows[:, :-2].reshape(-1, 4 if model.oriented else 2, 2)
        seen = (points.max(axis=1).clip(None, found.size) > points.min(axis=1).clip(0)).all(axis=1)  # not all padding
        points, rows = points[seen], rows[seen]
        ours = found.corners if model.oriented else found.boxes.reshape(-1, 2, 2)
        apart = np.abs(points[:, None, :, None] - ours[:, None]).max(axis=-1).min(axis=-1).max(axis=-1)
        apart += 1e3 * (rows[:, -1:] != found.classes) + 100 * np.abs(rows[:, -2:-1] - found.scores)
        assert apart.min(axis=1, initial=1e9).max(initial=0) < (0.5 if "half" in name else 0.1)
        assert len(found) == len(rows) or (name == "segment" and len(found) > len(rows))  # it drops empty masks
        count += len(rows)
    assert count > 5
