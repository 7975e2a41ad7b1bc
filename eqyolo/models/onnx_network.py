"""Writing a frozen detector into an ONNX graph.

The network is traced with torch.fx and its dozen kinds of layer are written out directly. That takes a tenth of a
second, where torch.onnx takes many, so no converted copy needs to be cached.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from eqyolo.models.architecture import BINS, ORIENTATIONS, STRIDES
from eqyolo.models.blocks import C2f, ConvBlock
from eqyolo.models.detector import Detector, Head
from eqyolo.models.onnx_graph import Graph
from eqyolo.models.readouts import OrientationMax, OrientationSoftMax
from eqyolo.models.resampling import BlurDown, RoundMaxPool
from eqyolo.models.steerable import band

LOGIT_LIMIT = 80  # keeps exponentials and their sums within float32; trained logits that matter lie within ±30
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
BAND_PAYS_FROM = 64  # channels; with fewer, its extra trips through memory cost what it saves
BLOCK = 16  # the runtime's fast kernels take channels in blocks of this many


def write_network(graph: Graph, frozen: Detector, pictures: str, diagonals: bool = True) -> tuple[str, str]:
    """Add the network. Return its distances (batch × direction × cell, in cells) and scores (batch × class × cell)."""
    writer = _Writer(graph, frozen)
    pyramid = writer.traced(frozen.neck, writer.traced(frozen.backbone, pictures))
    heads: list[Head] = [frozen.get_submodule(f"head{stride}") for stride in STRIDES]  # type: ignore[misc]
    directions = ORIENTATIONS if diagonals and frozen.architecture.has_octagons else 4
    grids = [writer.head(head, features, directions) for head, features in zip(heads, pyramid, strict=True)]
    distances, odds = (graph.add("Concat", *parts, axis=2) for parts in zip(*grids, strict=True))
    # The runtime's own sigmoid rounds scores near 0 to steps of 6e-8, and most cells score less than that.
    return distances, graph.add("Div", odds, graph.add("Add", odds, graph.constant(1)))


def _in_blocks(rows: Tensor) -> Tensor:
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % BLOCK))


@dataclass(frozen=True)
class _Merge:
    """A coarse grid that is yet to be doubled and joined to a fine one."""

    coarse: str
    mode: str
    fine: str = ""


class _ChildrenOnly(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return True


class _Writer:
    def __init__(self, graph: Graph, frozen: Detector) -> None:
        self.graph = graph
        self.band_limited = frozen.architecture.band_limited and frozen.architecture.has_orientations

    def head(self, head: Head, features: str, directions: int) -> tuple[str, str]:
        """Return one grid's distances and its classes' odds. Plain exponentials take half the time of a softmax."""
        graph = self.graph
        logits = self.conv(head.box_readout, self.layer(head.box, features), slice(directions * BINS))
        weights = graph.reshape(self.exp(logits), 0, directions, BINS, -1)
        sums = graph.add("MatMul", graph.constant([range(BINS), [1] * BINS]), weights)
        distances = graph.add("Div", graph.slice(sums, 2, 0, 1), graph.slice(sums, 2, 1, 2))

        hidden, readout = self.layer(head.classes, features), head.class_readout
        if isinstance(readout, nn.Sequential) and isinstance(readout[-1], OrientationSoftMax):
            conv = readout[0]
            assert isinstance(conv, nn.Conv2d)
            classes = conv.out_channels // ORIENTATIONS
            by_orientation = graph.reshape(self.exp(self.conv(conv, hidden)), 0, classes, ORIENTATIONS, -1)
            odds = graph.add("MatMul", graph.constant([[1 / ORIENTATIONS] * ORIENTATIONS]), by_orientation)
        else:
            odds = self.exp(self.layer(readout, hidden))
        return graph.reshape(distances, 0, 0, -1), graph.reshape(odds, 0, 0, -1)

    def traced(self, module: nn.Module, source: Any) -> Any:
        """Follow a module's own `forward`, so that the wiring is written down once."""
        values: dict[fx.Node, Any] = {}
        for node in _ChildrenOnly().trace(module).nodes:
            arguments: Any = fx.node.map_arg(node.args, values.__getitem__)
            if node.op == "placeholder":
                values[node] = source
            elif node.op == "output":
                return arguments[0]
            elif node.op == "call_module":
                values[node] = self.layer(module.get_submodule(str(node.target)), arguments[0])
            elif node.target is torch.cat and isinstance(arguments[0][0], _Merge):
                values[node] = replace(arguments[0][0], fine=arguments[0][1])
            elif node.target is operator.getitem:
                values[node] = arguments[0][arguments[1]]
            elif node.target is operator.add:
                values[node] = self.graph.add("Add", *arguments)
            else:
                assert node.target is torch.cat, node
                values[node] = self.graph.add("Concat", *arguments[0], axis=1)

    def layer(self, module: nn.Module, features: Any) -> Any:
        match module:
            case nn.Conv2d():
                return self.conv(module, features)
            case ConvBlock():
                return self.silu(self.conv(module.conv, features))
            case nn.Sequential():
                for child in module:
                    features = self.layer(child, features)
                return features
            case C2f():
                return self.c2f(module, features)
            case BlurDown():
                pads, channels = [module.padding] * 4, len(module.kernel)
                return self.plain_conv(features, module.kernel, strides=[2, 2], pads=pads, group=channels)
            case nn.Upsample():
                return _Merge(features, module.mode)
            case nn.MaxPool2d():
                return self.max_pool(features, 5, 5)
            case RoundMaxPool():
                return self.graph.add("Max", self.max_pool(features, 3, 5), self.max_pool(features, 5, 3))
            case OrientationMax():
                return self.orientation_max(features)
        return self.traced(module, features)

    def conv(self, conv: nn.Module, features: str | _Merge, rows: slice = slice(None)) -> str:
        assert isinstance(conv, nn.Conv2d) and conv.bias is not None and isinstance(conv.padding, tuple)
        weight, bias = conv.weight[rows], conv.bias[rows]
        if isinstance(features, _Merge):
            return self.merge(features, conv.out_channels, weight, bias)  # the neck keeps the fine grid's width
        if self.band_limited and conv.kernel_size == (3, 3) and len(weight) >= BAND_PAYS_FROM:
            return self.within_band(features, weight, bias)
        return self.plain_conv(features, weight, bias, strides=conv.stride, pads=conv.padding * 2)

    def plain_conv(self, features: str, *weight_and_bias: Tensor, **attributes: Any) -> str:
        constants = (self.graph.constant(tensor.numpy()) for tensor in weight_and_bias)
        return self.graph.add("Conv", features, *constants, **attributes)

    def merge(self, grids: _Merge, fine_channels: int, weight: Tensor, bias: Tensor) -> str:
        """A 1×1 commutes with upsampling, so it runs on the coarse grid first, which has a quarter of the cells."""
        of_coarse, of_fine = weight.tensor_split([-fine_channels], dim=1)
        mode = {"mode": "linear"} if grids.mode == "bilinear" else NEAREST
        coarse = self.plain_conv(grids.coarse, of_coarse)
        doubled = self.graph.add("Resize", coarse, "", self.graph.constant([1, 1, 2, 2]), **mode)
        return self.graph.add("Add", self.plain_conv(grids.fine, of_fine, bias), doubled)

    def within_band(self, features: str, weight: Tensor, bias: Tensor) -> str:
        """A band-limited filter reads and writes only 5 waves of each field's 8 orientations, so it runs on those."""
        if weight.shape[1] >= BAND_PAYS_FROM:
            read = _in_blocks(band(weight.shape[1]))
            features = self.plain_conv(features, read[..., None, None])
            weight = torch.einsum("oiyx,wi->owyx", weight, read)
        written = _in_blocks(band(len(weight)))
        waves = self.plain_conv(features, torch.einsum("oiyx,wo->wiyx", weight, written), pads=[1] * 4)
        return self.plain_conv(waves, written.T[..., None, None], bias)

    def c2f(self, block: C2f, features: str | _Merge) -> str:
        """Compute the halves by two convolutions: slicing one would make the runtime leave its blocked layout."""
        halves = slice(block.half_channels), slice(block.half_channels, None)
        seen = [self.silu(self.conv(block.enter.get_submodule("conv"), features, rows)) for rows in halves]
        for step in block.steps:
            seen.append(self.layer(step, seen[-1]))
        return self.layer(block.mix, self.graph.add("Concat", *seen, axis=1))

    def silu(self, features: str) -> str:
        return self.graph.add("Mul", features, self.graph.add("Sigmoid", features))

    def exp(self, logits: str) -> str:
        limits = map(self.graph.constant, (-LOGIT_LIMIT, LOGIT_LIMIT))
        return self.graph.add("Exp", self.graph.add("Clip", logits, *limits))

    def max_pool(self, features: str, height: int, width: int) -> str:
        return self.graph.add("MaxPool", features, kernel_shape=[height, width], pads=[height // 2, width // 2] * 2)

    def orientation_max(self, features: str) -> str:
        graph = self.graph
        sides = graph.add("Shape", features, start=2)
        shape = graph.add("Concat", graph.constant([0, -1, ORIENTATIONS], np.int64), sides, axis=0)
        return graph.add("ReduceMax", graph.add("Reshape", features, shape), axes=[2], keepdims=0)
