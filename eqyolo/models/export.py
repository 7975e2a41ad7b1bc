"""An ONNX file that plain ONNX Runtime can run, laid out as users of YOLOv8 expect."""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from eqyolo.files import write_file
from eqyolo.models.architecture import LATTICE, STRIDES
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.freeze import freeze
from eqyolo.models.onnx_graph import INPUT, Graph
from eqyolo.models.onnx_network import write_network

OUTPUT = "output0"


def export_onnx(checkpoint: Checkpoint, path: str | Path) -> None:
    """Write a graph from `batch × 3 × height × width` RGB in 0–1 to `batch × (4 + classes) × cells`.

    A cell's numbers are its box's centre x, centre y, width and height in the input's pixels, then the scores.
    Sides that are not multiples of 32 are padded evenly inside the graph; an odd pixel goes to the right or bottom.
    """
    graph = Graph()

    def whole(*numbers: int) -> str:
        return graph.constant(numbers, np.int64)

    sides = graph.add("Shape", INPUT, start=2)
    missing = graph.add("Mod", graph.add("Neg", sides), whole(LATTICE))
    before = graph.add("Div", missing, whole(2))
    pads = graph.add("Concat", whole(0, 0), before, whole(0, 0), graph.add("Sub", missing, before), axis=0)
    padded = graph.add("Pad", INPUT, pads, graph.constant(checkpoint.conventions.fill / 255))
    distances, scores = write_network(graph, freeze(checkpoint.detector), padded, diagonals=False)

    grids = [_cells(graph, graph.add("Add", sides, missing), stride) for stride in STRIDES]
    centres, strides = (graph.add("Concat", *parts, axis=1) for parts in zip(*grids, strict=True))
    origin = graph.reshape(graph.add("Cast", graph.add("Gather", before, whole(1, 0)), to=TensorProto.FLOAT), 2, 1)
    left_top, right_bottom = (
        graph.add("Mul", graph.slice(distances, 1, start, start + 2), strides) for start in (0, 2)
    )
    offsets = graph.add("Mul", graph.add("Sub", right_bottom, left_top), graph.constant(0.5))
    middles = graph.add("Add", graph.add("Sub", centres, origin), offsets)
    output = graph.add("Concat", middles, graph.add("Add", left_top, right_bottom), scores, axis=1)

    model = graph.model({OUTPUT: (output, ["batch", 4 + len(checkpoint.class_names), "cells"])})
    metadata = {
        "names": repr(dict(enumerate(checkpoint.class_names))),  # as tools written for YOLOv8 read it
        "class_names": json.dumps(checkpoint.class_names),
        "stride": str(LATTICE),
        "task": "detect",
        "fill": str(checkpoint.conventions.fill),
        "scale": str(checkpoint.conventions.scale),
    }
    if checkpoint.conventions.letterbox:
        metadata["imgsz"] = str(list(checkpoint.conventions.letterbox))
    helper.set_model_props(model, metadata)
    write_file(Path(path), model.SerializeToString())


def _cells(graph: Graph, sides: str, stride: int) -> tuple[str, str]:
    """Return one grid's centres (2 × cell) and strides (1 × cell)."""
    shape = graph.add("Div", sides, graph.constant([stride], np.int64))
    strides = graph.add("Expand", graph.constant(stride), shape)
    x, y = (graph.reshape(graph.add("CumSum", strides, graph.constant(axis, np.int64)), 1, -1) for axis in (1, 0))
    centres = graph.add("Sub", graph.add("Concat", x, y, axis=0), graph.constant(stride / 2))
    return centres, graph.reshape(strides, 1, -1)
