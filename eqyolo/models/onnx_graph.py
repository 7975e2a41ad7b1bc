"""Writing a frozen detector as an ONNX graph with dynamic sizes.

The network is traced with torch.fx and its dozen kinds of layer are written out directly. That takes a tenth of a
second, where torch.onnx takes many, so no converted copy needs to be cached.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import fx, nn

from eqyolo.models.architecture import BINS, ORIENTATIONS, STRIDES
from eqyolo.models.blocks import C2f, ConvBlock
from eqyolo.models.detector import Detector, Head
from eqyolo.models.readouts import OrientationMax, OrientationSoftMax
from eqyolo.models.resampling import BlurDown, RoundMaxPool

OPSET = 17
IR_VERSION = 8
INPUT = "images"
LOGIT_LIMIT = 80  # keeps exponentials and their sums within float32; trained logits that matter lie within ±30
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


class Graph:
    """Nodes in the making. A value is its name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [name], name, **attributes))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, self.constant(shape, np.int64))

    def slice(self, value: str, axis: int, start: int, stop: int) -> str:
        return self.add("Slice", value, *(self.constant([number], np.int64) for number in (start, stop, axis)))

    def model(self, outputs: dict[str, tuple[str, Sequence[int | str]]]) -> onnx.ModelProto:
        """Finish, given each output's name, value and shape."""
        nodes = self.nodes + [helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()]
        graph = helper.make_graph(
            nodes,
            "eqyolo",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", 3, "height", "width"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, (_, shape) in outputs.items()],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="eqyolo")


def write_network(graph: Graph, frozen: Detector, pictures: str) -> tuple[str, str]:
    """Add the network. Return its distances (batch × direction × cell, in cells) and scores (batch × class × cell)."""
    pyramid = _traced(graph, frozen.neck, _traced(graph, frozen.backbone, pictures))
    heads: list[Head] = [frozen.get_submodule(f"head{stride}") for stride in STRIDES]  # type: ignore[misc]
    grids = [_head(graph, head, features) for head, features in zip(heads, pyramid, strict=True)]
    distances, odds = (graph.add("Concat", *parts, axis=2) for parts in zip(*grids, strict=True))
    # The runtime's own sigmoid rounds scores near 0 to steps of 6e-8, and most cells score less than that.
    return distances, graph.add("Div", odds, graph.add("Add", odds, graph.constant(1)))


def _head(graph: Graph, head: Head, features: str) -> tuple[str, str]:
    """Return one grid's distances and its classes' odds. Plain exponentials take half the time of a softmax."""
    assert isinstance(head.box_readout, nn.Conv2d)
    directions = head.box_readout.out_channels // BINS
    weights = _exp(graph, _layer(graph, head.box_readout, _layer(graph, head.box, features)))
    sums = graph.add(
        "MatMul", graph.constant([range(BINS), [1] * BINS]), graph.reshape(weights, 0, directions, BINS, -1)
    )
    distances = graph.add("Div", graph.slice(sums, 2, 0, 1), graph.slice(sums, 2, 1, 2))

    hidden, readout = _layer(graph, head.classes, features), head.class_readout
    if isinstance(readout, nn.Sequential) and isinstance(readout[-1], OrientationSoftMax):
        conv = readout[0]
        assert isinstance(conv, nn.Conv2d)
        by_orientation = graph.reshape(
            _exp(graph, _conv(graph, conv, hidden)), 0, conv.out_channels // ORIENTATIONS, ORIENTATIONS, -1
        )
        odds = graph.add("MatMul", graph.constant([[1 / ORIENTATIONS] * ORIENTATIONS]), by_orientation)
    else:
        odds = _exp(graph, _layer(graph, readout, hidden))
    return graph.reshape(distances, 0, 0, -1), graph.reshape(odds, 0, 0, -1)


def _exp(graph: Graph, logits: str) -> str:
    return graph.add("Exp", graph.add("Clip", logits, graph.constant(-LOGIT_LIMIT), graph.constant(LOGIT_LIMIT)))


class _ChildrenOnly(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return True


def _traced(graph: Graph, module: nn.Module, source: Any) -> Any:
    """Follow a module's own `forward`, so that the wiring is written down once."""
    values: dict[fx.Node, Any] = {}
    for node in _ChildrenOnly().trace(module).nodes:
        arguments: Any = fx.node.map_arg(node.args, values.__getitem__)
        if node.op == "placeholder":
            values[node] = source
        elif node.op == "output":
            return arguments[0]
        elif node.op == "call_module":
            values[node] = _layer(graph, module.get_submodule(str(node.target)), arguments[0])
        elif node.target is operator.getitem:
            values[node] = arguments[0][arguments[1]]
        elif node.target is operator.add:
            values[node] = graph.add("Add", *arguments)
        else:
            assert node.target is torch.cat, node
            values[node] = graph.add("Concat", *arguments[0], axis=1)


def _layer(graph: Graph, module: nn.Module, features: str) -> str:
    match module:
        case nn.Conv2d():
            return _conv(graph, module, features)
        case ConvBlock():
            return _silu(graph, _layer(graph, module.conv, features))
        case nn.Sequential():
            for child in module:
                features = _layer(graph, child, features)
            return features
        case C2f():
            return _c2f(graph, module, features)
        case BlurDown():
            kernel = graph.constant(module.kernel.numpy())
            return graph.add(
                "Conv", features, kernel, strides=[2, 2], pads=[module.padding] * 4, group=len(module.kernel)
            )
        case nn.Upsample():
            mode = {"mode": "linear"} if module.mode == "bilinear" else NEAREST
            return graph.add("Resize", features, "", graph.constant([1, 1, 2, 2]), **mode)
        case nn.MaxPool2d():
            return _max_pool(graph, features, 5, 5)
        case RoundMaxPool():
            return graph.add("Max", _max_pool(graph, features, 3, 5), _max_pool(graph, features, 5, 3))
        case OrientationMax():
            return _orientation_max(graph, features)
    return _traced(graph, module, features)


def _conv(graph: Graph, conv: nn.Conv2d, features: str, rows: slice = slice(None)) -> str:
    assert conv.bias is not None and isinstance(conv.padding, tuple)
    weight, bias = (graph.constant(tensor[rows].numpy()) for tensor in (conv.weight, conv.bias))
    return graph.add("Conv", features, weight, bias, strides=conv.stride, pads=conv.padding * 2)


def _silu(graph: Graph, features: str) -> str:
    return graph.add("Mul", features, graph.add("Sigmoid", features))


def _c2f(graph: Graph, block: C2f, features: str) -> str:
    """Compute the halves by two convolutions: slicing one would make the runtime leave its blocked layout."""
    enter = block.enter.get_submodule("conv")
    assert isinstance(enter, nn.Conv2d)
    halves = slice(block.half_channels), slice(block.half_channels, None)
    seen = [_silu(graph, _conv(graph, enter, features, rows)) for rows in halves]
    for step in block.steps:
        seen.append(_layer(graph, step, seen[-1]))
    return _layer(graph, block.mix, graph.add("Concat", *seen, axis=1))


def _max_pool(graph: Graph, features: str, height: int, width: int) -> str:
    return graph.add("MaxPool", features, kernel_shape=[height, width], pads=[height // 2, width // 2] * 2)


def _orientation_max(graph: Graph, features: str) -> str:
    sides = graph.add("Shape", features, start=2)
    shape = graph.add("Concat", graph.constant([0, -1, ORIENTATIONS], np.int64), sides, axis=0)
    return graph.add("ReduceMax", graph.add("Reshape", features, shape), axes=[2], keepdims=0)
