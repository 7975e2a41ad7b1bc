"""An ONNX file that plain ONNX Runtime can run, laid out as users of YOLO expect."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Float
from onnx import ModelProto, TensorProto, helper
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.files import claim_outputs, write_file
from eqyolo.geometry.decode import boxes_from_distances, place_rectangles
from eqyolo.models.checkpoint import Checkpoint, Conventions
from eqyolo.models.network import Network
from eqyolo.models.onnx_graph import INPUT, Graph
from eqyolo.models.onnx_rewrites import PORTABLE_REWRITES
from eqyolo.models.onnx_tracer import Tracer

OUTPUT = "output0"
USUAL_INPUT = (640, 640)  # older releases of Ultralytics refuse a file that states no size
FORMAT_KEY = "eqyolo_format"
FORMAT_VERSION = 2  # version 1 has no such key, is upright, and has strides 8, 16 and 32


class Exportable(Protocol):
    """What `export_onnx` reads of a `Model`."""

    @property
    def name(self) -> str:
        """What an error calls it."""

    @property
    def path(self) -> Path | None:
        """Its own file, which the export never replaces."""

    @property
    def network(self) -> Network | None:
        """Its layers, or None if it shows none."""

    @property
    def class_names(self) -> tuple[str, ...]:
        """In the order of its scores."""

    @property
    def conventions(self) -> Conventions:
        """Its fill, and its scale or letterbox."""

    @property
    def object_size(self) -> float | None:
        """The median length of its training objects, if that is known."""


def export_onnx(
    checkpoint: Exportable | Checkpoint, path: str | Path, overwrite: bool = False, upright: bool = False
) -> None:
    """Write a model as an ONNX graph from `batch × 3 × height × width` RGB in 0–1 to `batch × numbers × cells`.

    A cell's numbers are its box's centre x, centre y, width and height in the input's pixels, then each class's score.
    An oriented model adds the box's angle, in radians and clockwise on screen, as Ultralytics' OBB exports do.
    Sides that do not fit the grids are padded evenly inside the graph; an odd pixel goes to the right or bottom.

    Args:
        checkpoint: A `Model` of one of our checkpoints or of Ultralytics', or a `Checkpoint`.
        path: The file to write, whose name ends in `.onnx`.
        overwrite: Whether the file may exist already. The model's own file is never replaced.
        upright: Write an oriented model's upright boxes, and no angle.

    Raises:
        EqyoloError: The model has no network to write, or the path cannot be used.
    """
    path = Path(path)
    if path.suffix.lower() != ".onnx":
        raise EqyoloError(f"Cannot write {path}: the name of an ONNX file must end in .onnx.")
    own_file = None if isinstance(checkpoint, Checkpoint) else checkpoint.path
    with claim_outputs([path], inputs=[own_file], overwrite=overwrite):
        network = _network_of(checkpoint)
        network = replace(network, oriented=network.oriented and not upright)
        model = _graph_of(network, checkpoint.conventions.fill)
        helper.set_model_props(model, _metadata(checkpoint, network))
        write_file(path, model.SerializeToString())


def _network_of(model: Exportable | Checkpoint) -> Network:
    if isinstance(model, Checkpoint):
        return Network.from_detector(model.detector)
    if model.network is None:
        raise EqyoloError(f"{model.name} cannot be exported: only .safetensors and Ultralytics' .pt checkpoints can.")
    return model.network


def _metadata(model: Exportable | Checkpoint, network: Network) -> dict[str, str]:
    as_yolo_tools_read = {
        "names": dict(enumerate(model.class_names)),
        "task": "obb" if network.oriented else "detect",
        "stride": network.lattice,
        "imgsz": list(model.conventions.letterbox or USUAL_INPUT),
        "batch": 1,
        "args": {"dynamic": True},
    }
    ours = {
        FORMAT_KEY: FORMAT_VERSION,
        "class_names": json.dumps(model.class_names),
        "strides": list(network.strides),
        "fill": model.conventions.fill,
        "scale": model.conventions.scale,
        "letterbox": repr(model.conventions.letterbox),
        "object_size": model.object_size,
        "nms_free": network.end_to_end,
    }
    return {key: str(value) for key, value in (as_yolo_tools_read | ours).items() if value is not None}


@torch.no_grad()
def _graph_of(network: Network, fill: int) -> ModelProto:
    graph = Graph()
    sides = graph.add("Shape", INPUT, start=2)
    missing = graph.add("Mod", graph.add("Neg", sides), graph.integers(network.lattice))
    before = graph.add("Div", missing, graph.integers(2))
    after = graph.add("Sub", missing, before)
    pads = graph.add("Concat", graph.integers(0, 0), before, graph.integers(0, 0), after, axis=0)
    padded = graph.add("Pad", INPUT, pads, graph.constant(fill / 255))

    grids = [_cells(graph, graph.add("Add", sides, missing), stride) for stride in network.strides]
    centres, strides = (graph.add("Concat", *parts, axis=0) for parts in zip(*grids, strict=True))
    origin = graph.add("Cast", graph.add("Gather", before, graph.integers(1, 0)), to=TensorProto.FLOAT)

    example = network.example()
    count = sum(example[0, 0].numel() // stride**2 for stride in network.strides)
    inputs = {padded: example, graph.add("Sub", centres, origin): torch.zeros(count, 2), strides: torch.ones(count, 1)}
    with Tracer(graph, inputs, PORTABLE_REWRITES) as tracer:
        output = _as_yolo_output(network, *inputs.values())
    return graph.model({OUTPUT: (tracer.name_of(output), ["batch", output.shape[1], "cells"])})


def _cells(graph: Graph, sides: str, stride: int) -> tuple[str, str]:
    """Return one grid's centres (cell × 2) and strides (cell × 1)."""
    strides = graph.add("Expand", graph.constant(stride), graph.add("Div", sides, graph.integers(stride)))
    x, y = (graph.reshape(graph.add("CumSum", strides, graph.constant(axis, np.int64)), -1, 1) for axis in (1, 0))
    centres = graph.add("Sub", graph.add("Concat", x, y, axis=1), graph.constant(stride / 2))
    return centres, graph.reshape(strides, -1, 1)


def _as_yolo_output(
    network: Network, pictures: Tensor, centres: Float[Tensor, "cell 2"], strides: Float[Tensor, "cell 1"]
) -> Float[Tensor, "batch number cell"]:
    answers = network.answers(pictures)
    if network.oriented:
        rectangles = place_rectangles(answers["rectangles"].transpose(1, 2), centres, strides, torch).transpose(1, 2)
        return torch.cat([rectangles[:, :4], answers["scores"], -rectangles[:, 4:]], dim=1)
    boxes = boxes_from_distances(answers["distances"].transpose(1, 2), centres, strides, torch).transpose(1, 2)
    return torch.cat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], answers["scores"]], dim=1)
