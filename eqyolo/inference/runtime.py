"""Running a `Network`: with ONNX Runtime on a CPU, and with PyTorch on CUDA."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from eqyolo.errors import EqyoloError
from eqyolo.inference.predictor import CellArrays, Pixels
from eqyolo.inference.sessions import cpu_session
from eqyolo.models.network import Network
from eqyolo.models.onnx_graph import INPUT

_precision_lock = threading.Lock()  # PyTorch's precision belongs to the whole process


def torch_device(name: str) -> torch.device:
    """Read `auto`, `cpu`, `cuda` or `cuda:N`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    kind, _, number = name.partition(":")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise EqyoloError(f"The device must be auto, cpu, cuda or cuda:N, not '{name}'.")
    if int(number or 0) >= torch.cuda.device_count():
        raise EqyoloError(f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} CUDA devices here.")
    return torch.device(kind, int(number)) if number else torch.device(kind)


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep CUDA from computing in TF32, which would cost quarter turns their exactness."""
    # The widest first: all of CUDA, which the other two follow unless they have been set themselves.
    backends: Any = torch.backends
    with _precision_lock, ExitStack() as undo:
        for setting in (backends.cudnn, backends.cudnn.conv, backends.cuda.matmul):
            if setting.fp32_precision != "ieee":
                undo.callback(_restore, setting, setting.fp32_precision)
                setting.fp32_precision = "ieee"
        yield


def _restore(setting: Any, precision: str) -> None:
    setting.fp32_precision = "none"  # follow the wider setting again, if that is where the value came from
    if setting.fp32_precision != precision:
        setting.fp32_precision = precision


class TorchRuntime:
    """Runs a copy of a network on a device, in full single precision."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device = network.copy(), device
        self.network.module.to(device)

    def __call__(self, pixels: Pixels) -> CellArrays:
        with full_precision(), torch.inference_mode():
            answers = self.network.answers(torch.from_numpy(pixels).to(self.device))
            return CellArrays(*(answer.cpu().numpy() for answer in answers.values()))


class OnnxRuntime:
    """Runs a network on the CPU, with this many threads or as many as PyTorch has."""

    def __init__(self, network: Network, threads: int | None = None) -> None:
        self.session = cpu_session(network.to_onnx(), threads)

    def __call__(self, pixels: Pixels) -> CellArrays:
        return CellArrays(*self.session.run(None, {INPUT: np.ascontiguousarray(pixels)}))
