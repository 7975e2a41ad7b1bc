"""How each torch function is written in ONNX.

An entry of `OPERATORS` takes the graph and then the torch function's own arguments, with a `Value` in place of each
tensor that depends on the input. It returns the result's name, or a list of names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from eqyolo.models.onnx_graph import Graph

END = np.iinfo(np.int64).max  # of a slice
Operator = Callable[..., Any]


@dataclass(frozen=True)
class Value:
    """A tensor in the graph. Its shape is that of the traced example, so only its fixed axes may be relied on."""

    name: str
    shape: tuple[int, ...]


def _name(graph: Graph, operand: Value | Tensor | float) -> str:
    if isinstance(operand, Value):
        return operand.name
    return graph.constant(operand.numpy() if isinstance(operand, Tensor) else operand)


def _listed(numbers: int | Sequence[int], length: int = 1) -> list[int]:
    return [numbers] * length if isinstance(numbers, int) else list(numbers)


def _direct(operator: str, reflected: bool = False) -> Operator:
    return lambda graph, *operands: graph.add(
        operator, *(_name(graph, each) for each in (reversed(operands) if reflected else operands))
    )


def _activation(operator: str) -> Operator:
    return lambda graph, x, inplace=False: graph.add(operator, x.name)


def _reduction(operator: str) -> Operator:
    def write(graph: Graph, x: Value, dim: int | Sequence[int], keepdim: bool = False) -> str:
        if operator == "ReduceSum":  # the one that takes its axes as an input in this opset
            return graph.add(operator, x.name, graph.integers(*_listed(dim)), keepdims=int(keepdim))
        return graph.add(operator, x.name, axes=_listed(dim), keepdims=int(keepdim))

    return write


def _conv2d(
    graph: Graph,
    x: Value,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int = 1,
    padding: int = 0,
    dilation: int = 1,
    groups: int = 1,
) -> str:
    inputs = [_name(graph, each) for each in (x, weight, bias) if each is not None]
    window = {"strides": _listed(stride, 2), "pads": _listed(padding, 2) * 2, "dilations": _listed(dilation, 2)}
    return graph.add("Conv", *inputs, group=groups, **window)


def _batch_norm(graph: Graph, x: Value, mean: Tensor, variance: Tensor, **settings: Any) -> str:
    inputs = (_name(graph, each) for each in (x, settings["weight"], settings["bias"], mean, variance))
    return graph.add("BatchNormalization", *inputs, epsilon=settings["eps"])


def _max_pool2d(
    graph: Graph,
    x: Value,
    kernel_size: int,
    stride: int | None = None,
    padding: int = 0,
    dilation: int = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> str:
    window = {"kernel_shape": _listed(kernel_size, 2), "strides": _listed(stride or kernel_size, 2)}
    window |= {"pads": _listed(padding, 2) * 2, "dilations": _listed(dilation, 2)}
    return graph.add("MaxPool", x.name, ceil_mode=int(ceil_mode), **window)


def _interpolate(graph: Graph, x: Value, scale_factor: float, mode: str, align_corners: bool | None, **_: Any) -> str:
    settings = {
        "nearest": {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        "bilinear": {"mode": "linear"} | ({"coordinate_transformation_mode": "align_corners"} if align_corners else {}),
    }
    return graph.add("Resize", x.name, "", graph.constant([1, 1, scale_factor, scale_factor]), **settings[mode])


def _silu(graph: Graph, x: Value, inplace: bool = False) -> str:
    return graph.add("Mul", x.name, graph.add("Sigmoid", x.name))


def _sigmoid(graph: Graph, x: Value) -> str:
    """ONNX Runtime's own Sigmoid rounds results near 0 to steps of 6e-8, and most cells score less than that."""
    return graph.add("Reciprocal", graph.add("Add", graph.add("Exp", graph.add("Neg", x.name)), graph.constant(1)))


def _atan2(graph: Graph, y: Value, x: Value) -> str:
    zero = graph.constant(0)
    divisor = graph.add("Where", graph.add("Equal", x.name, zero), graph.constant(1e-30), x.name)
    half_turn = graph.add("Where", graph.add("Less", y.name, zero), graph.constant(-np.pi), graph.constant(np.pi))
    behind = graph.add("Where", graph.add("Less", x.name, zero), half_turn, zero)
    return graph.add("Add", graph.add("Atan", graph.add("Div", y.name, divisor)), behind)


def _clamp(graph: Graph, x: Value, min: float | None = None, max: float | None = None) -> str:
    return graph.add("Clip", x.name, *("" if limit is None else graph.constant(limit) for limit in (min, max)))


def _cat(graph: Graph, tensors: Sequence[Value], dim: int = 0) -> str:
    return graph.add("Concat", *(_name(graph, each) for each in tensors), axis=dim)


def _stack(graph: Graph, tensors: Sequence[Value], dim: int = 0) -> str:
    return graph.add("Concat", *(_unsqueeze(graph, each, dim) for each in tensors), axis=dim)


def _unsqueeze(graph: Graph, x: Value, dim: int) -> str:
    return graph.add("Unsqueeze", x.name, graph.integers(dim))


def _split(graph: Graph, x: Value, split_size: int | Sequence[int], dim: int = 0) -> list[str]:
    stops = np.cumsum([split_size] * -(-x.shape[dim] // split_size) if isinstance(split_size, int) else split_size)
    return [graph.slice(x.name, dim, start, stop) for start, stop in zip([0, *stops], stops, strict=False)]


def _unbind(graph: Graph, x: Value, dim: int = 0) -> list[str]:
    return [graph.add("Gather", x.name, graph.constant(index, np.int64), axis=dim) for index in range(x.shape[dim])]


def _getitem(graph: Graph, x: Value, key: Any) -> str:
    """Index with integers, slices, None, an ellipsis, or one list."""
    keys = key if isinstance(key, tuple) else (key,)
    name, axis = x.name, 0
    for each in keys:
        if each is Ellipsis:
            axis += len(x.shape) - sum(other is not None for other in keys)
        elif each is None:
            name = graph.add("Unsqueeze", name, graph.integers(axis))
        elif not isinstance(each, slice):
            name = graph.add("Gather", name, graph.constant(each, np.int64), axis=axis)
        elif each != slice(None):
            name = graph.slice(name, axis, each.start or 0, END if each.stop is None else each.stop, each.step or 1)
        axis += not isinstance(each, int)
    return name


def _replace_axes(graph: Graph, x: Value, first: int, last: int, sizes: Sequence[int]) -> str:
    first, last = first % len(x.shape), last % len(x.shape)
    shape = graph.integers(*[0] * first, *sizes)
    if last < len(x.shape) - 1:
        shape = graph.add("Concat", shape, graph.add("Shape", x.name, start=last + 1), axis=0)
    return graph.add("Reshape", x.name, shape)


def _transpose(graph: Graph, x: Value, dim0: int, dim1: int) -> str:
    order = list(range(len(x.shape)))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return graph.add("Transpose", x.name, perm=order)


def _unchanged(graph: Graph, x: Value, *arguments: Any, **keywords: Any) -> str:
    return x.name  # every value in the graph is float32, and ONNX has no memory layouts


OPERATORS: dict[str, Operator] = {
    **{name: _direct(name.title()) for name in ("add", "sub", "mul", "div", "pow", "neg", "abs", "sqrt")},
    **{name: _direct(name.title()) for name in ("exp", "log", "sin", "cos", "tanh")},
    **dict.fromkeys(("to", "float", "contiguous", "detach", "clone"), _unchanged),
    "__rsub__": _direct("Sub", reflected=True),
    "__rdiv__": _direct("Div", reflected=True),
    "maximum": _direct("Max"),
    "minimum": _direct("Min"),
    "matmul": _direct("MatMul"),
    "square": lambda graph, x: graph.add("Mul", x.name, x.name),
    "atan2": _atan2,
    "clamp": _clamp,
    "conv2d": _conv2d,
    "batch_norm": _batch_norm,
    "max_pool2d": _max_pool2d,
    "interpolate": _interpolate,
    "silu": _silu,
    "sigmoid": _sigmoid,
    "relu": _activation("Relu"),
    "hardtanh": lambda graph, x, min_val, max_val, inplace: _clamp(graph, x, min_val, max_val),
    "hardswish": _activation("HardSwish"),
    "leaky_relu": lambda graph, x, negative_slope, inplace: graph.add("LeakyRelu", x.name, alpha=negative_slope),
    "softmax": lambda graph, x, dim: graph.add("Softmax", x.name, axis=dim),
    "sum": _reduction("ReduceSum"),
    "mean": _reduction("ReduceMean"),
    "amax": _reduction("ReduceMax"),
    "amin": _reduction("ReduceMin"),
    "logsumexp": _reduction("ReduceLogSumExp"),
    "cat": _cat,
    "concatenate": _cat,
    "stack": _stack,
    "split": _split,
    "chunk": lambda graph, x, chunks, dim=0: _split(graph, x, -(-x.shape[dim] // chunks), dim),
    "unbind": _unbind,
    "__getitem__": _getitem,
    "flatten": lambda graph, x, start_dim=0, end_dim=-1: _replace_axes(graph, x, start_dim, end_dim, [-1]),
    "unflatten": lambda graph, x, dim, sizes: _replace_axes(graph, x, dim, dim, sizes),
    "reshape_as": lambda graph, x, other: graph.add("Reshape", x.name, graph.add("Shape", other.name)),
    "unsqueeze": _unsqueeze,
    "squeeze": lambda graph, x, dim: graph.add("Squeeze", x.name, graph.integers(dim)),
    "transpose": _transpose,
}
