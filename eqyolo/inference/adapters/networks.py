"""The adapter for networks whose layers we hold: our own checkpoints, and Ultralytics' `.pt` files."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache, cached_property
from typing import Self

import torch

from eqyolo.inference.predictor import CellArrays, Description, OwnNms, Pixels
from eqyolo.inference.runtime import OnnxRuntime, TorchRuntime
from eqyolo.models.architecture import KIND_TITLES, LATTICE, STRIDES
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.network import Network
from eqyolo.models.ultralytics import UltralyticsModel


class NetworkPredictor:
    """A `CellPredictor` that also has layers. The network is frozen, and its runtime built, on first use.

    Args:
        stored: What the file held.
        device: Where passes run.
        threads: For a pass on the CPU.
    """

    def __init__(self, stored: Checkpoint | UltralyticsModel, device: torch.device, threads: int | None = None) -> None:
        self.stored, self.device, self.threads = stored, device, threads
        self._runtime: Callable[[Pixels], CellArrays] | None = None
        self._building = threading.Lock()
        self._network: Callable[[], Network]
        if isinstance(stored, Checkpoint):
            self.description, self.oriented = _describe_ours(stored), stored.detector.architecture.oriented
            self._network = cache(lambda: Network.from_detector(stored.detector))
        else:
            self.description, self.oriented = _describe_theirs(stored), stored.network.oriented
            self._network = lambda: stored.network

    @property
    def network(self) -> Network:
        """The layers, as plain convolutions on the CPU."""
        return self._network()

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The trainable form, which only our networks and plain YOLOv8 have."""
        return self.stored if isinstance(self.stored, Checkpoint) else self.stored.checkpoint

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights, and of all else that decides the detections."""
        about = self.description
        digest = hashlib.sha256(repr((about.class_names, about.conventions, about.strides, about.title)).encode())
        if isinstance(self.stored, Checkpoint):
            digest.update(repr(self.stored.detector.architecture).encode())
        module = self.stored.detector if isinstance(self.stored, Checkpoint) else self.network.module
        for tensor in module.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def with_threads(self, threads: int) -> Self:
        """Return the same network on a CPU runtime that takes this many threads."""
        twin = type(self)(self.stored, torch.device("cpu"), threads)
        twin._network = self._network
        return twin

    def predict_cells(self, pixels: Pixels) -> CellArrays:
        """Run one pass."""
        return self.runtime(pixels)

    @property
    def runtime(self) -> Callable[[Pixels], CellArrays]:
        """What runs a pass. Building it takes a moment, which a timing should leave out."""
        with self._building:
            if self._runtime is None and self.device.type == "cpu":
                self._runtime = OnnxRuntime(self.network, self.threads)
            elif self._runtime is None:
                self._runtime = TorchRuntime(self.network, self.device)
            return self._runtime


def _describe_ours(checkpoint: Checkpoint) -> Description:
    return Description(
        "eqyolo",
        KIND_TITLES[checkpoint.detector.architecture.kind],
        checkpoint.class_names,
        checkpoint.conventions,
        LATTICE,
        STRIDES,
        parameter_count=sum(parameter.numel() for parameter in checkpoint.detector.parameters()),
        object_size=checkpoint.object_size,
    )


def _describe_theirs(model: UltralyticsModel) -> Description:
    given, network = model.conventions, model.network
    return Description(
        "ultralytics",
        model.title,
        model.class_names,
        OwnNms(given.fill, given.scale, given.letterbox) if network.end_to_end else given,
        network.lattice,
        network.strides,
        task=model.task,
        parameter_count=network.parameter_count,
    )
