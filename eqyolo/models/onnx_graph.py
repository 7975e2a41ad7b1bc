"""An ONNX graph with one input of dynamic size, built node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 17
IR_VERSION = 8
INPUT = "images"


class Graph:
    """Nodes in the making. A value is its name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        """Add a constant, and return its name."""
        name = f"constant{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def integers(self, *numbers: int) -> str:
        """Add a constant list of integers, as operators take shapes and axes, and return its name."""
        return self.constant(numbers, np.int64)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        """Add a Reshape, in which 0 keeps an axis as it is."""
        return self.add("Reshape", value, self.integers(*shape))

    def slice(self, value: str, axis: int, start: int, stop: int, step: int = 1) -> str:
        """Add a Slice along one axis."""
        return self.add("Slice", value, *map(self.integers, (start, stop, axis, step)))

    def model(self, outputs: Mapping[str, tuple[str, Sequence[int | str] | None]]) -> onnx.ModelProto:
        """Finish the graph, leaving out what no output needs.

        Args:
            outputs: For each output's name, its value, and its shape if that is to be declared.
        """
        nodes = [helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()]
        needed = {value for value, _ in outputs.values()}
        for node in reversed(self.nodes):
            if node.name in needed:
                needed.update(node.input)
                nodes.append(node)
        model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="eqyolo")  # filled in place: `make_model` copies
        model.opset_import.append(helper.make_opsetid("", OPSET))
        graph = model.graph
        graph.name = "eqyolo"
        graph.node.extend(reversed(nodes))
        graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", 3, "height", "width"]))
        for name, (_, shape) in outputs.items():
            graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        for name, values in self.constants.items():
            if name in needed:
                graph.initializer.append(numpy_helper.from_array(values, name))
        return model
