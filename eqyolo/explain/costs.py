"""What each layer costs: time, arithmetic and parameters, as in the Eq-YOLO paper's appendix."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial as bound
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from eqyolo.explain.layers import network_of
from eqyolo.inference.model import Model
from eqyolo.models.network import Network

SIDE = 640
ROUNDS = 7


@dataclass(frozen=True)
class Cost:
    """One layer's or head's share of a pass at 640×640 pixels.

    Attributes:
        layer: Its name.
        milliseconds: The median, in PyTorch on the CPU, with any upsampling and concatenation of its inputs.
        flops: Of its convolutions and matrix products. A multiplication and an addition count 2.
        parameters: Those that are learnt.
    """

    layer: str
    milliseconds: float
    flops: int
    parameters: int


class _FlopCounter(TorchFunctionMode):
    """PyTorch's own counter hooks every module in the process, and so would count other threads' passes."""

    flops = 0

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        output = function(*arguments, **(keywords or {}))
        if function is functional.conv2d:
            self.flops += 2 * output.numel() * arguments[1][0].numel()
        elif function in (torch.matmul, Tensor.matmul, Tensor.__matmul__):
            self.flops += 2 * output.numel() * arguments[0].shape[-1]
        return output


def _steps(network: Network, pictures: Tensor) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the name of each layer and head with the call that runs it, which must be made before the next."""
    outputs: dict[str, Tensor] = {}

    def run(name: str) -> None:
        outputs.update(network.run(pictures, [name], outputs))

    for name in network.layers:
        yield name, bound(run, name)
    for stride, head in network.heads.items():
        yield head.name, bound(network.head, stride, outputs[head.inputs[0]])


def _flops(network: Network, pictures: Tensor) -> dict[str, int]:
    counts = {}
    for name, run in _steps(network, pictures):
        with _FlopCounter() as counter:
            run()
        counts[name] = counter.flops
    return counts


def layer_costs(
    models: Sequence[Model], rounds: int = ROUNDS, *, partial: Callable[[list[list[Cost]]], None] | None = None
) -> list[list[Cost]]:
    """Measure models on one 640×640 picture. They take turns, so that a busy machine slows them alike.

    Args:
        models: Models that show their layers.
        rounds: How many passes of each are timed.
        partial: Gets the result so far after each round.

    Returns:
        For each model, the costs of its layers and then of its heads.
    """
    pictures = torch.rand(1, SIDE, SIDE, 3, generator=torch.Generator().manual_seed(0)).permute(0, 3, 1, 2)
    networks = [network_of(model) for model in models]
    with torch.no_grad():
        flops = [_flops(network, pictures) for network in networks]  # which also warms them up
    seconds: list[dict[str, list[float]]] = [{name: [] for name in counts} for counts in flops]

    def costs() -> list[list[Cost]]:
        return [
            [Cost(name, 1000 * statistics.median(own[name]), counts[name], network.parameters_in(name)) for name in own]
            for network, counts, own in zip(networks, flops, seconds, strict=True)
        ]

    for _ in range(rounds):
        for network, own in zip(networks, seconds, strict=True):
            with torch.no_grad():
                for name, run in _steps(network, pictures):
                    started = time.perf_counter()
                    run()
                    own[name].append(time.perf_counter() - started)
        if partial:
            partial(costs())
    return costs()
