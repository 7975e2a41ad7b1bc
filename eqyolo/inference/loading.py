"""From what the user names to a `Model`."""

from pathlib import Path

import torch

from eqyolo.errors import EqyoloError
from eqyolo.inference.adapters.networks import NetworkPredictor
from eqyolo.inference.functions import PYTHON_SOURCE, load_python
from eqyolo.inference.model import Model
from eqyolo.inference.runtime import torch_device
from eqyolo.models.checkpoint import Checkpoint, read_checkpoint
from eqyolo.models.sources import file_kind, locate
from eqyolo.models.ultralytics import read_pt


def load(source: str | Path, device: str = "cpu", threads: int | None = None) -> Model:
    """Load a detector.

    Args:
        source: A shipped model's name; the path of an eqyolo checkpoint, an Ultralytics `.pt` file or an ONNX file;
            `hf://owner/repo/file`; or `FILE.py:NAME`, which runs that file. No other source has any code run.
        device: `cpu`, `cuda`, `cuda:N` or `auto`. ONNX files run on the CPU, and a function where it likes.
        threads: For a pass on the CPU. By default, as many as PyTorch has.

    Returns:
        The model.
    """
    name = str(source)
    torch_device(device)  # refuse a wrong one before any download
    if "://" not in name and PYTHON_SOURCE.fullmatch(name):
        return load_python(name)
    return load_file(locate(source), name, threads, device)


def load_file(path: Path, name: str, threads: int | None = None, device: str = "cpu") -> Model:
    """Load a checkpoint or an ONNX file as data. No Python runs, whatever the file is called.

    Args:
        path: The file.
        name: Its source, as messages and reports give it.
        threads: For a pass on the CPU.
        device: As for `load`.

    Returns:
        The model.
    """
    if threads is not None and threads < 1:
        raise EqyoloError(f"A pass needs at least one thread, not {threads}.")
    kind, place = file_kind(path, name), torch_device(device)
    if kind != "onnx":
        stored = read_checkpoint(path, name) if kind == "eqyolo" else read_pt(path, name)
        return Model(name, NetworkPredictor(stored, place, threads), path, place)

    from eqyolo.inference.adapters.onnx_files import read_onnx
    from eqyolo.inference.adapters.onnx_models import OnnxPredictor

    return Model(name, OnnxPredictor(read_onnx(path, name), threads), path, torch.device("cpu"))


def model_of(source: str, checkpoint: Checkpoint, device: str = "cpu") -> Model:
    """Make a model of a checkpoint in memory.

    Args:
        source: What to call it.
        checkpoint: Its weights must not change from here on.
        device: As for `load`.

    Returns:
        The model, which has no `path`.
    """
    place = torch_device(device)
    return Model(source, NetworkPredictor(checkpoint, place), None, place)
