"""What each layer costs: time, arithmetic and parameters, as in the Eq-YOLO paper's appendix."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from eqyolo.explain.names import LAYERS
from eqyolo.inference.model import Model
from eqyolo.models.architecture import STRIDES
from eqyolo.models.resampling import BlurDown
from eqyolo.progress import Progress, silent

PARTS = (*LAYERS, *(f"head{stride}" for stride in STRIDES))
SIDE = 640
ROUNDS = 7


@dataclass(frozen=True)
class Cost:
    layer: str
    milliseconds: float  # the median, in PyTorch on the CPU
    flops: int  # of the convolutions: a multiplication and an addition count 2
    parameters: int  # that are learnt


def _timed_pass(model: Model, pictures: Tensor) -> dict[str, tuple[float, tuple[Tensor, ...]]]:
    """Return each part's seconds and its input."""
    started: dict[nn.Module, float] = {}
    parts = {}
    with model.hook_lock, ExitStack() as hooks:
        for name in PARTS:

            def after(module: nn.Module, inputs: tuple[Tensor, ...], output: object, name: str = name) -> None:
                parts[name] = time.perf_counter() - started[module], inputs

            layer = model.frozen.get_submodule(name)
            hooks.enter_context(
                layer.register_forward_pre_hook(lambda module, _: started.update({module: time.perf_counter()}))
            )
            hooks.enter_context(layer.register_forward_hook(after))
        model.frozen(pictures)
    return parts


@torch.no_grad()
def layer_costs(models: Sequence[Model], rounds: int = ROUNDS, progress: Progress = silent) -> list[list[Cost]]:
    """Measure every model on one 640×640 picture. They take turns, so that a busy machine slows them alike."""
    pictures = torch.rand(1, SIDE, SIDE, 3, generator=torch.Generator().manual_seed(0)).permute(0, 3, 1, 2)
    seconds: dict[tuple[int, str], list[float]] = defaultdict(list)
    for done in range(1, rounds + 1):
        for side, model in enumerate(models):
            for name, (taken, _) in _timed_pass(model, pictures).items():
                seconds[side, name].append(taken)
        progress(done, rounds)

    return [
        [
            Cost(
                name,
                1000 * statistics.median(seconds[side, name]),
                _flops(model, name, inputs),
                _parameters(model, name),
            )
            for name, (_, inputs) in _timed_pass(model, pictures).items()
        ]
        for side, model in enumerate(models)
    ]


def _flops(model: Model, name: str, inputs: tuple[Tensor, ...]) -> int:
    outputs: list[tuple[Tensor, Tensor]] = []
    layer = model.frozen.get_submodule(name)
    with model.hook_lock, ExitStack() as hooks:
        for module in layer.modules():
            if isinstance(module, nn.Conv2d | BlurDown):
                kernel = module.kernel if isinstance(module, BlurDown) else module.weight
                hooks.enter_context(
                    module.register_forward_hook(lambda _, __, output, kernel=kernel: outputs.append((kernel, output)))
                )
        layer(*inputs)
    return sum(2 * kernel[0].numel() * output.numel() for kernel, output in outputs)


def _parameters(model: Model, name: str) -> int:
    return sum(parameter.numel() for parameter in model.checkpoint.detector.get_submodule(name).parameters())
