"""Asking the real Ultralytics, which lives in an environment of its own (see docs/ultralytics.md)."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import torch

LAYERS = [
    *(f"backbone.{name}" for name in ("stem", "down4", "stage4", "down8", "stage8", "down16", "stage16")),
    *("backbone.down32", "backbone.stage32", "backbone.sppf", None, None, "neck.merge16", None, None, "neck.out8"),
    *("neck.down16", None, "neck.out16", "neck.down32", None, "neck.out32"),
]
PARTS = {"enter": "cv1", "mix": "cv2", "steps": "m", "first": "cv1", "second": "cv2", "norm": "bn"}


def ask(task, folder, **arguments):
    """Run a function of `ultralytics_side.py`, which writes its files into `folder`, and return its result."""
    python = os.environ.get("EQYOLO_ULTRALYTICS_PYTHON")
    if not python:
        pytest.skip("EQYOLO_ULTRALYTICS_PYTHON does not name a python that has Ultralytics")
    (folder / "config").mkdir(exist_ok=True)
    torch.save((task, arguments), folder / "question.pt")
    settings = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder / "config")}
    command = [Path(python).absolute(), Path(__file__).with_name("ultralytics_side.py")]
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
    return torch.load(folder / "answer.pt")


def their_weights(detector):
    """Return our YOLOv8's tensors under Ultralytics' names."""
    weights = {}
    for name, tensor in detector.state_dict().items():
        if head := re.match(r"head(\d+)\.(box|class)(?:es)?(?:_readout|\.(\d))\.(.*)", name):
            branch, level = {"box": "cv2", "class": "cv3"}[head[2]], ["8", "16", "32"].index(head[1])
            layer, rest = f"22.{branch}.{level}.{head[3] or 2}", head[4]
        else:
            part, block, rest = name.split(".", 2)
            layer = LAYERS.index(f"{part}.{block}")
        weights[f"model.{layer}." + ".".join(PARTS.get(word, word) for word in rest.split("."))] = tensor
    return weights
