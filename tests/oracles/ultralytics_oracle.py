"""Asking the real Ultralytics, which lives in an environment of its own (see docs/ultralytics.md)."""

import os
import subprocess
from pathlib import Path

import pytest
import torch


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
