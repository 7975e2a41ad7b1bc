"""A frozen network that can be looked into: its layers by name, parts of a pass, and the whole pass as ONNX."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, fx, nn

from eqyolo.models.decode import CellOutputs
from eqyolo.models.detector import Detector
from eqyolo.models.freeze import freeze
from eqyolo.models.onnx_graph import INPUT, Graph
from eqyolo.models.onnx_rewrites import REWRITES
from eqyolo.models.onnx_tracer import Tracer

Pictures = Float[Tensor, "batch 3 height width"]  # RGB in 0–1, with sides that are multiples of the lattice
Features = Float[Tensor, "batch channel row col"]

MAX_HEAD_REACH = 16  # cells


@dataclass(frozen=True)
class Layer:
    """A named block of a network.

    Attributes:
        name: Such as `backbone.stage8`. The number is the stride.
        stride: The pixels of the input for each cell of the layer's output.
        channels: Those of its output. For a head, those that it reads.
        inputs: The layers that feed it, whether directly, upsampled or concatenated. The stem has none.
    """

    name: str
    stride: int
    channels: int
    inputs: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Network:
    """One of our detectors or one of Ultralytics', as plain convolutions. Several threads may run it at once.

    Attributes:
        module: Has a `backbone` and a `neck`, whose children with weights are the layers, and for each stride a
            `head{stride}` whose `predict` gives `CellOutputs`. `module.get_submodule` takes any layer's or head's name.
        strides: Those of its grids, in the order of its cells.
        parameter_counts: The learnt parameters of each layer and head, before freezing.
        has_orientations: Whether every 8 channels are a field that turns with the picture.
        oriented: Whether it was trained to give rotated boxes.
        has_attention: Whether a layer mixes the whole picture, so that no crop gives a cell's exact answer.
        end_to_end: Whether its heads were trained to give one box for each object, and so need no NMS.
    """

    module: nn.Module
    strides: tuple[int, ...]
    parameter_counts: Mapping[str, int]
    has_orientations: bool = False
    oriented: bool = False
    has_attention: bool = False
    end_to_end: bool = False

    def __post_init__(self) -> None:
        _ = self._layer_nodes  # now, since two threads that each traced the wiring would mix their nodes

    @classmethod
    def from_module(cls, learnt: nn.Module, **traits: bool) -> "Network":
        """Freeze a copy of a module that is laid out as `module` describes.

        Args:
            learnt: The module, with its norms and steerable filters as they were trained.
            **traits: The attributes that are true or false.
        """
        heads = {name: head for name, head in learnt.named_children() if name.startswith("head")}
        parts = {
            f"{part}.{name}": child
            for part in ("backbone", "neck")
            for name, child in learnt.get_submodule(part).named_children()
        }
        counts = {name: sum(each.numel() for each in part.parameters()) for name, part in (parts | heads).items()}
        return cls(freeze(learnt), tuple(int(name.removeprefix("head")) for name in heads), counts, **traits)

    @classmethod
    def from_detector(cls, detector: Detector) -> "Network":
        """Freeze a copy of one of our detectors."""
        architecture = detector.architecture
        return cls.from_module(detector, has_orientations=architecture.has_orientations, oriented=architecture.oriented)

    def copy(self) -> "Network":
        """Return a network with weights of its own, to change or to move to another device."""
        return replace(self, module=copy.deepcopy(self.module))

    @property
    def lattice(self) -> int:
        """What an input's sides must be multiples of."""
        return max(32, *self.strides)

    @property
    def parameter_count(self) -> int:
        """The number of learnt parameters."""
        return sum(self.parameter_counts.values())

    def parameters_in(self, name: str) -> int:
        """Return the number of learnt parameters in a layer or a head."""
        return self.parameter_counts[name]

    @cached_property
    def layers(self) -> dict[str, Layer]:
        """The layers of the backbone and the neck by name, in the order in which they run."""
        with torch.no_grad():
            outputs = self.run(self.example(), self._layer_nodes)
        return {
            name: Layer(name, self.lattice // outputs[name].shape[-2], outputs[name].shape[1], self._feeders(node))
            for name, node in self._layer_nodes.items()
        }

    @cached_property
    def grid_layers(self) -> dict[int, str]:
        """The name of the layer that feeds the head of each stride."""
        grids = next(iter(reversed(self._wiring.nodes))).args[0]
        return {stride: node.target for stride, node in zip(self.strides, grids, strict=True)}

    @cached_property
    def heads(self) -> dict[int, Layer]:
        """The head of each stride."""
        grids = {stride: self.layers[self.grid_layers[stride]] for stride in self.strides}
        return {stride: Layer(f"head{stride}", stride, grid.channels, (grid.name,)) for stride, grid in grids.items()}

    @cached_property
    def head_reach(self) -> int:
        """How many cells away, at most, a head reads features for one cell's answer."""
        reach = 0
        for stride, head in self.heads.items():
            row = self.example().new_zeros(1, head.channels, 1, MAX_HEAD_REACH + 1)
            row[..., 0] = torch.nan  # which spreads to every cell that reads it
            with torch.no_grad():
                touched = torch.cat([each for each in self.head(stride, row) if each is not None], dim=1).isnan()
            reach = max(reach, int(touched.nonzero()[:, -1].max()))
        return reach

    def example(self) -> Pictures:
        """Return a small blank input."""
        return next(self.module.parameters()).new_zeros(1, 3, self.lattice, 2 * self.lattice)

    def run(
        self, pictures: Pictures | None, names: Iterable[str], known: Mapping[str, Features] | None = None
    ) -> dict[str, Features]:
        """Run only as much of the network as some layers need.

        Args:
            pictures: The input. It may be None where `known` is enough.
            names: The layers to return.
            known: Layers' outputs to start from. Neither they nor what only they need is computed.

        Returns:
            Each layer's output, by name.
        """
        wanted = {name: self._layer_nodes[name] for name in names}
        values: dict[fx.Node, Any] = {self._layer_nodes[name]: output for name, output in (known or {}).items()}
        nodes, needed = [], set(wanted.values())
        last_reader: dict[fx.Node, fx.Node] = {}  # after which an output can be freed
        for node in reversed(self._wiring.nodes):
            if node in needed and node not in values:
                nodes.append(node)
                last_reader |= {source: node for source in node.all_input_nodes if source not in needed}
                needed.update(node.all_input_nodes)
        for node in reversed(nodes):
            if node.op == "placeholder":
                values[node] = pictures
                continue
            function = self.module.get_submodule(node.target) if isinstance(node.target, str) else node.target
            values[node] = function(*fx.map_arg(node.args, values.__getitem__), **node.kwargs)
            for source in node.all_input_nodes:
                if last_reader.get(source) is node:
                    del values[source]
        return {name: values[node] for name, node in wanted.items()}

    def features(self, pictures: Pictures, stride: int) -> Features:
        """Return what the head of one stride reads, and run no more than that needs."""
        (features,) = self.run(pictures, [self.grid_layers[stride]]).values()
        return features

    def head(self, stride: int, features: Features) -> CellOutputs:
        """Run one head on its features, or on a patch of them that extends `head_reach` round the cells of interest."""
        head: Any = self.module.get_submodule(f"head{stride}")
        return head.predict(features)

    def predict(self, pictures: Pictures) -> CellOutputs:
        """Return every cell's outputs: the grids in the order of `strides`, each row by row."""
        features = self.run(pictures, self.grid_layers.values())
        grids = [self.head(stride, features[name]) for stride, name in self.grid_layers.items()]
        joined: list[Any] = [None if each[0] is None else torch.cat(each, dim=-1) for each in zip(*grids, strict=True)]
        return CellOutputs(*joined)

    def answers(self, pictures: Pictures) -> dict[str, Float[Tensor, "batch _ cell"]]:
        """Return `predict`'s `distances`, the classes' `scores` in 0–1, and `rectangles` if it gives them."""
        outputs = self.predict(pictures)
        answers = {"distances": outputs.distances, "scores": outputs.class_logits.sigmoid()}
        return answers if outputs.rectangles is None else answers | {"rectangles": outputs.rectangles}

    def to_onnx(self, function: Callable[[Pictures], Mapping[str, Tensor]] | None = None) -> bytes:
        """Return a pass as an ONNX model, whose input `images` has any batch size, height and width.

        Args:
            function: What to compute, as named outputs, such as `partial(network.run, names=…)`. `answers` by default.
        """
        graph, example = Graph(), self.example()
        with torch.no_grad(), Tracer(graph, {INPUT: example}, REWRITES) as tracer:
            outputs = (function or self.answers)(example)
        return graph.model({name: (tracer.name_of(each), None) for name, each in outputs.items()}).SerializeToString()

    @cached_property
    def _wiring(self) -> fx.Graph:
        """How the layers feed each other, found by calling the backbone's and the neck's `forward` on proxies."""
        graph = fx.Graph()
        tracer = fx.proxy.GraphAppendingTracer(graph)

        def call(name: str, *inputs: fx.Proxy) -> fx.Proxy:
            return tracer.create_proxy("call_module", name, inputs, {})

        values = tracer.create_proxy("placeholder", "pictures", (), {})
        for name in ("backbone", "neck"):
            part = copy.copy(self.module.get_submodule(name))  # `fx.symbolic_trace` would patch every thread's modules
            vars(part)["_modules"] = {child: partial(call, f"{name}.{child}") for child in part._modules}
            values = part.forward(values)
        graph.output([grid.node for grid in values])
        return graph

    @cached_property
    def _layer_nodes(self) -> dict[str, fx.Node]:
        return {node.target: node for node in self._wiring.nodes if self.parameter_counts.get(node.target)}

    def _feeders(self, node: fx.Node) -> tuple[str, ...]:
        names: dict[str, None] = {}
        for source in node.all_input_nodes:
            is_layer = source.target in self._layer_nodes
            names |= dict.fromkeys([str(source.target)] if is_layer else self._feeders(source))
        return tuple(names)
