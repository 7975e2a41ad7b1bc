"""Asking the real Ultralytics, which lives in an environment of its own (see docs/ultralytics.md)."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch


def process_for(task, folder, side="ultralytics_side.py", **arguments):
    """Return the arguments of `subprocess.run` or `Popen` that run a function of the script `side` in `folder`."""
    Path(folder, "config").mkdir(exist_ok=True)
    torch.save((task, arguments), Path(folder, "question.pt"))
    settings = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path(folder, "config"))}
    command = [Path(os.environ["EQYOLO_ULTRALYTICS_PYTHON"]).absolute(), Path(__file__).absolute().with_name(side)]
    return {"args": command, "cwd": folder, "env": os.environ | settings}


def ask(task, folder, **arguments):
    """Run a task as `process_for` takes it, which writes its files into `folder`, and return its result."""
    if not os.environ.get("EQYOLO_ULTRALYTICS_PYTHON"):
        pytest.skip("EQYOLO_ULTRALYTICS_PYTHON does not name a python that has Ultralytics")
    done = subprocess.run(**process_for(task, folder, **arguments), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
    return torch.load(folder / "answer.pt")


def largest_gaps(found, rows):
    """Return the most that a score, and a box's coordinate, is off from `predictions`' rows. Counts must agree."""
    rows = rows.numpy().copy()
    if found.corners is None:
        rows[:, :4] = np.sort(rows[:, :4].reshape(-1, 2, 2), axis=1).reshape(-1, 4)  # YOLO26's can be inside out
        rows = rows[(rows[:, 2:4] > rows[:, :2]).all(axis=1)]  # it keeps boxes that lie in the padding, flattened
        apart = np.abs(found.boxes[:, None] - rows[:, :4]).max(axis=-1)
    else:  # each of our corners from the nearest of theirs, since the two start from different ones
        offsets = found.corners[:, None, :, None] - rows[:, :8].reshape(1, -1, 1, 4, 2)
        apart = np.abs(offsets).max(axis=-1).min(axis=-1).max(axis=-1)
    if len(found) != len(rows) or not len(rows):
        return (0, 0) if len(found) == len(rows) else (np.inf, np.inf)
    apart += 1e6 * (found.classes[:, None] != rows[:, -1])
    scores_apart = np.abs(found.scores[:, None] - rows[:, -2])
    nearest = (apart + 100 * scores_apart).argmin(axis=1)  # clipping can make two boxes the same
    return scores_apart[np.arange(len(found)), nearest].max(), max(apart.min(0).max(), apart.min(1).max())
