"""Writing torch code as ONNX, by running it once on a small example and noting each torch function that it calls.

That takes a tenth of a second, where torch.onnx takes many, so no converted copy needs to be cached. Unlike torch.fx,
it patches nothing, so other threads can run their models meanwhile.

The graph takes inputs of any size, provided that the traced code reads no batch size, height or width from `.shape`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

from eqyolo.models.onnx_graph import Graph
from eqyolo.models.onnx_operators import OPERATORS, Value

READS_VALUES = ("item", "tolist", "numpy", "__bool__", "__int__", "__float__", "__setitem__")


@dataclass(frozen=True)
class Call:
    """One call of a torch function."""

    function: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        """Return an argument, however it was passed."""
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)


Origin = Callable[[Tensor], Call]  # finds the call that made a tensor
Rewrite = Callable[[Call, Origin], Any]  # computes a call's result by other torch calls, or returns None

NO_CALL = Call("", (), {})


class Tracer(TorchFunctionMode):
    """While it is entered, adds to a graph every torch call of this thread that depends on the inputs.

    Args:
        graph: The graph to add to.
        inputs: An example of each value that the graph already has, by name.
        rewrites: Faster ways to write particular calls. What they call is traced in turn.
    """

    def __init__(self, graph: Graph, inputs: Mapping[str, Tensor], rewrites: Sequence[Rewrite] = ()) -> None:
        super().__init__()
        self.graph, self.rewrites = graph, rewrites
        self._names = {tensor: name for name, tensor in inputs.items()}  # tensors hash by identity
        self._origins: dict[Tensor, Call] = {}

    def name_of(self, tensor: Tensor) -> str:
        """Return the name in the graph of a tensor that was computed from the inputs."""
        return self._names[tensor]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(func.__name__, args, kwargs or {})
        operands: list[Any] = []
        map_aggregate((args, call.kwargs), operands.append)
        if not any(isinstance(each, Tensor) and each in self._names for each in operands):
            return func(*args, **call.kwargs)
        result = self._rewritten(call)
        if result is None:
            result = func(*args, **call.kwargs)
            self._write(call, result)
        if isinstance(result, Tensor) and result is not args[0]:
            self._origins[result] = call
        return result

    def _rewritten(self, call: Call) -> Any:
        if call.function not in OPERATORS:  # such as reading a shape, which the rewrites do themselves
            return None
        with self:  # torch leaves a mode while that handles a call
            results = (rewrite(call, lambda tensor: self._origins.get(tensor, NO_CALL)) for rewrite in self.rewrites)
            return next((result for result in results if result is not None), None)

    def _write(self, call: Call, result: Any) -> None:
        tensors = [each for each in (result if isinstance(result, tuple) else [result]) if isinstance(each, Tensor)]
        if not tensors and call.function not in READS_VALUES:
            return
        if call.function not in OPERATORS or any(tensor.dtype != torch.float32 for tensor in tensors):
            raise NotImplementedError(f"torch's {call.function} has no entry in onnx_operators.OPERATORS for float32")
        args, kwargs = map_aggregate((call.args, call.kwargs), self._as_value)
        names = OPERATORS[call.function](self.graph, *args, **kwargs)
        self._names.update(zip(tensors, [names] if isinstance(names, str) else names, strict=True))

    def _as_value(self, operand: Any) -> Any:
        if isinstance(operand, Tensor) and operand in self._names:
            return Value(self._names[operand], tuple(operand.shape))
        return operand
