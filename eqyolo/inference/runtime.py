"""Running the network itself: RGB in, every cell's distances and scores out. ONNX Runtime on a CPU, PyTorch on CUDA."""

import threading
from collections.abc import Sequence

import numpy as np
import onnxruntime
import torch
from jaxtyping import Float

from eqyolo.errors import EqyoloError
from eqyolo.models.decode import expected_distances
from eqyolo.models.detector import Detector
from eqyolo.models.onnx_graph import INPUT, Graph
from eqyolo.models.onnx_network import write_network

Pictures = Float[np.ndarray, "batch height width 3"]
Answers = tuple[Float[np.ndarray, "batch direction cell"], Float[np.ndarray, "batch class cell"]]

_cudnn_lock = threading.Lock()  # its flags belong to the whole process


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


class TorchRuntime:
    def __init__(self, frozen: Detector, device: torch.device) -> None:
        self.detector = frozen.to(device)
        self.device = device

    def __call__(self, pixels: Pictures) -> Answers:
        # TF32, which cuDNN uses by default, would cost quarter turns their exactness.
        with _cudnn_lock, torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            logits = self.detector(torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2))
            return expected_distances(logits.distances).cpu().numpy(), logits.classes.sigmoid().cpu().numpy()


class OnnxRuntime:
    """By default it takes as many threads as PyTorch, so `OMP_NUM_THREADS` and `torch.set_num_threads` rule both."""

    def __init__(self, frozen: Detector, threads: int | None = None) -> None:
        graph = Graph()
        distances, scores = write_network(graph, frozen, INPUT)
        outputs: dict[str, tuple[str, Sequence[int | str]]] = {
            "distances": (distances, ["batch", "direction", "cell"]),
            "scores": (scores, ["batch", "class", "cell"]),
        }
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or torch.get_num_threads()
        options.enable_mem_pattern = False  # it would keep a plan for every size that a turning picture passes through
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the other model
        onnxruntime.disable_telemetry_events()
        model = graph.model(outputs).SerializeToString()
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, pixels: Pictures) -> Answers:
        distances, scores = self.session.run(None, {INPUT: np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))})
        return distances, scores
