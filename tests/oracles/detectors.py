"""A detector with known right answers, and ONNX files of the layouts that other exporters write."""

import cv2
import numpy as np
import onnx
import torch
from onnx import helper, parser
from oracles.firing import make_fire
from oracles.networks import shipped_bases
from oracles.ultralytics_files import as_batch, sample_pictures

from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.labels import Labels
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.detector import Detector


def bar(x, y, length, width, angle):
    """Return the corners of a rectangle whose length points `angle` degrees anticlockwise."""
    return cv2.boxPoints(((x, y), (length, width), -angle)).astype(float)


def draw_bars(size, bars):
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    for corners in bars:
        cv2.fillConvexPoly(picture, np.int32(np.round((corners - 0.5) * 16)), (255, 255, 255), shift=4)
    return picture


def bar_data(size, scenes, oriented=True):
    def labels(bars):
        outlined = Labels.of_outlines(bars, [0] * len(bars))
        return outlined if oriented else Labels.of_boxes(outlined.boxes, outlined.classes)

    items = [Item(f"{n}.png", *size, labels(bars), lambda b=bars: draw_bars(size, b)) for n, bars in enumerate(scenes)]
    return Dataset("bars", "test", ("bar",), items)


def find_bars(picture, oriented=True):
    """Return the white shapes in a picture, as a function for `wrap` does."""
    contours, _ = cv2.findContours(np.uint8(picture[..., 0] > 190), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if oriented:
        boxes = [cv2.boxPoints(cv2.minAreaRect(contour)) + 0.5 for contour in contours]
    else:
        boxes = [[x, y, x + width, y + height] for x, y, width, height in map(cv2.boundingRect, contours)]
    return boxes, [0.9] * len(boxes), [0] * len(boxes)


def find_upright_bars(picture):
    return find_bars(picture, oriented=False)


def oriented_checkpoint(kind="yolo"):
    """Return an oriented network with random weights that fires on `sample_pictures()`."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        detector = Detector(Architecture(kind, 2, "lean", oriented=True), shipped_bases() if kind == "eq" else None)
        heads = detector.head8, detector.head16, detector.head32
        readouts = [head.class_readout for head in heads], [head.box_readout for head in heads]
        make_fire(detector, as_batch(sample_pictures()), *readouts)
    return Checkpoint(detector, ("a", "b"))


def as_fixed_size(source, path, side, batch=1):
    """Rewrite one of our exports as Ultralytics would write it: with a fixed input, and only their metadata."""
    model = onnx.load(source)
    for dimension, value in zip(model.graph.input[0].type.tensor_type.shape.dim, (batch, 3, side, side), strict=True):
        dimension.dim_value = value
    metadata = {entry.key: entry.value for entry in model.metadata_props if entry.key in ("names", "task", "stride")}
    helper.set_model_props(model, metadata | {"imgsz": str([side, side])})
    onnx.save(model, path)
    return path


def with_nms(source, path):
    """Append NMS to an upright export, which then gives rows of x1, y1, x2, y2, score and class."""
    model = onnx.load(source)
    tail = parser.parse_graph("""tail (float[1, v, c] output0) => (float[1, n, 6] final) {
        nms_cells = Transpose <perm = [0, 2, 1]> (output0)
        nms_zero = Constant <value_ints = [0]> ()
        nms_two = Constant <value_ints = [2]> ()
        nms_four = Constant <value_ints = [4]> ()
        nms_many = Constant <value_ints = [300]> ()
        nms_iou = Constant <value_floats = [0.7]> ()
        nms_conf = Constant <value_floats = [0.25]> ()
        nms_half = Constant <value_floats = [0.5]> ()
        nms_boxes = Slice (nms_cells, nms_zero, nms_four, nms_two)
        nms_scores = Slice (nms_cells, nms_four, nms_many, nms_two)
        nms_best = ReduceMax <axes = [2]> (nms_scores)
        nms_index = ArgMax <axis = 2> (nms_scores)
        nms_class = Cast <to = 1> (nms_index)
        nms_ranked = Transpose <perm = [0, 2, 1]> (nms_best)
        nms_picks = NonMaxSuppression <center_point_box = 1> (nms_boxes, nms_ranked, nms_many, nms_iou, nms_conf)
        nms_column = Constant <value_int = 2> ()
        nms_kept = Gather <axis = 1> (nms_picks, nms_column)
        nms_middle, nms_sides = Split <axis = 2> (nms_boxes)
        nms_reach = Mul (nms_sides, nms_half)
        nms_low = Sub (nms_middle, nms_reach)
        nms_high = Add (nms_middle, nms_reach)
        nms_rows = Concat <axis = 2> (nms_low, nms_high, nms_best, nms_class)
        final = Gather <axis = 1> (nms_rows, nms_kept)
    }""")
    model.graph.node.extend(tail.node)
    model.graph.output[0].CopyFrom(tail.output[0])
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, metadata | {"args": "{'nms': True}"})
    onnx.save(model, path)
    return path
