"""Reading an ONNX file that Ultralytics or eqyolo exported, and what its metadata says of it."""

import ast
import hashlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from eqyolo.errors import EqyoloError
from eqyolo.inference.affine import Size
from eqyolo.inference.predictor import OwnNms
from eqyolo.models.checkpoint import GREY, MAX_CLASSES, Conventions
from eqyolo.models.export import FORMAT_KEY, FORMAT_VERSION

TASKS = ("detect", "obb", "segment", "pose")
INPUT_TYPES: dict[int, type] = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.FLOAT16: np.float16}
LATTICES = (4, 8, 16, 32, 64, 128)
MAX_INPUT_SIDE = 4096
MAX_METADATA_CHARACTERS = 2_000_000
REFUSED_OPERATORS = {"EPContext": "which can name other files", "Loop": "which can run for ever"}
FAMILY = re.compile(r"YOLO[\w-]{1,24}")
USE_WRAP = "Say how it is fed and read in a function, and pass that to eqyolo.wrap (docs/detectors.md)."


@dataclass(frozen=True, eq=False)
class OnnxFile:
    """A checked model, and how it is fed and read.

    Attributes:
        name: What to call it in an error.
        graph: The model, serialized. It names no other file.
        fingerprint: A hash of the file.
        input_name: That of its one input: batch × channels × height × width, in 0–1.
        input_type: float32 or float16.
        channels: 3 for RGB, or 1 for grey.
        batch: The batch size, where that is fixed.
        input_size: The width and height, where they are fixed.
        lattice: Its largest stride.
        class_names: What its classes are called.
        conventions: The fill, and the scale or letterbox, of its training.
        task: One of `TASKS`.
        final: Whether its metadata says that it gives final boxes, and not every cell.
        score_floor: The score below which its built-in NMS drops boxes, or 0.
        family: Such as "YOLO11n-obb", where its metadata says.
        object_size: The median length of its training objects, where its metadata says.
    """

    name: str
    graph: bytes
    fingerprint: str
    input_name: str
    input_type: type
    channels: int
    batch: int | None
    input_size: Size | None
    lattice: int
    class_names: tuple[str, ...]
    conventions: Conventions
    task: str
    final: bool
    score_floor: float
    family: str | None
    object_size: float | None


def read_onnx(path: Path, name: str) -> OnnxFile:
    """Read and check an ONNX file. No other file is opened, whatever it says.

    Args:
        path: The file.
        name: What to call it in an error.

    Returns:
        The model and its settings.
    """
    contents = path.read_bytes()
    try:
        model = onnx.ModelProto.FromString(contents)
    except (DecodeError, UnicodeDecodeError) as error:
        raise EqyoloError(f"{name} is damaged, cut short or not an ONNX file ({error}).") from error
    model.DiscardUnknownFields()  # ONNX Runtime may know a field that is not checked here
    _check_self_contained(model, name)
    if not model.graph.node:
        raise EqyoloError(f"{name} is damaged or cut short: it holds no graph.")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    _check_origin(metadata, name)
    try:
        return _described(model, metadata, name, hashlib.sha256(contents).hexdigest())
    except (LookupError, ValueError, TypeError, OverflowError, SyntaxError, RecursionError, MemoryError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise EqyoloError(f"{name} is not as Ultralytics or eqyolo exports it: {reason}. {USE_WRAP}") from error


def _messages(root: Message) -> Iterator[Message]:
    """Yield every message, at any depth: in subgraphs, functions, attributes and sparse tensors too."""
    waiting = [root]
    while waiting:
        yield (message := waiting.pop())
        if not isinstance(message, onnx.TensorProto):  # listing its fields would copy its weights
            for field, value in message.ListFields():
                if field.message_type is not None:
                    waiting.extend([value] if isinstance(value, Message) else value)


def _check_self_contained(model: onnx.ModelProto, name: str) -> None:
    for message in _messages(model):
        if isinstance(message, onnx.TensorProto) and (message.data_location or message.external_data):
            raise EqyoloError(
                f"{name} keeps weights in another file (external data), and eqyolo opens only the file that it is "
                "given. If you trust it, join them: onnx.save(onnx.load(FILE), 'whole.onnx')."
            )
        if isinstance(message, onnx.NodeProto) and message.op_type in REFUSED_OPERATORS:
            why = REFUSED_OPERATORS[message.op_type]
            raise EqyoloError(f"{name} has the operator {message.op_type}, {why}. {USE_WRAP}")


def _check_origin(metadata: dict[str, str], name: str) -> None:
    if not {"names", "task"} <= metadata.keys():
        raise EqyoloError(
            f"{name} was not exported by Ultralytics or eqyolo, so it does not say its colour order, range or layout. "
            + USE_WRAP
        )
    if metadata.get(FORMAT_KEY, "1") not in map(str, range(1, int(FORMAT_VERSION) + 1)):
        found = metadata[FORMAT_KEY][:20]
        raise EqyoloError(
            f"{name} has export format {found}, and this eqyolo reads up to {FORMAT_VERSION}. Upgrade it."
        )
    if metadata["task"] not in TASKS:
        raise EqyoloError(f"{name} is a model for the task {metadata['task'][:40]!r}, which gives no boxes.")
    if "rtdetr" in f"{metadata.get('head')} {metadata.get('description', '')[:30]}".lower().replace("-", ""):
        raise EqyoloError(f"{name} is an RT-DETR, which is fed and read in a way of its own. {USE_WRAP}")


def _described(model: onnx.ModelProto, metadata: dict[str, str], name: str, fingerprint: str) -> OnnxFile:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1 or len((tensor := inputs[0].type.tensor_type).shape.dim) != 4:
        raise ValueError("it does not take just one batch of pictures")
    batch, channels, height, width = (max(side.dim_value, 0) or None for side in tensor.shape.dim)
    if channels not in (1, 3) or tensor.elem_type not in INPUT_TYPES:
        raise ValueError("its input is not RGB or grey, channels first, in floating point")
    lattice = int(metadata["stride"])
    if lattice not in LATTICES:
        raise ValueError(f"its stride is {lattice}")
    fixed = (height, width) if height and width else None
    if fixed and (max(fixed) > MAX_INPUT_SIDE or fixed[0] % lattice or fixed[1] % lattice or (batch or 1) > 256):
        raise ValueError(f"its input is {batch} × {width}×{height}, off its stride or over {MAX_INPUT_SIDE} px a side")

    ours = "class_names" in metadata
    # Our version 1 has no `letterbox`, and states `imgsz` only where that is one.
    stated = metadata.get("letterbox", metadata.get("imgsz", "None")) if ours else metadata["imgsz"]
    letterbox = None if stated == "None" else fixed or _literal(stated)
    conventions = (OwnNms if metadata.get("nms_free") == "True" else Conventions)(
        int(metadata["fill"]) if ours else GREY,
        float(metadata["scale"]) if ours else 1.0,
        letterbox and (int(letterbox[0]), int(letterbox[1])),
    )
    arguments = dict(_literal(metadata.get("args", "{}")))
    has_nms = arguments.get("nms") is True and metadata.get("end2end") != "True"
    family, object_size = FAMILY.search(metadata.get("description", "")), float(metadata.get("object_size", 0))
    return OnnxFile(
        name,
        model.SerializeToString(),
        fingerprint,
        inputs[0].name,
        INPUT_TYPES[tensor.elem_type],
        channels,
        batch,
        fixed and fixed[::-1],
        lattice,
        _class_names(metadata),
        conventions,
        metadata["task"],
        final=has_nms or metadata.get("end2end") == "True",
        score_floor=float(arguments.get("conf") or 0.25) if has_nms else 0.0,
        family=family and family[0],
        object_size=object_size if 0 < object_size < math.inf else None,
    )


def _literal(text: str) -> Any:
    if len(text) > MAX_METADATA_CHARACTERS:
        raise ValueError("its metadata is too long")
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise ValueError(f"its metadata {text[:40]!r} cannot be read") from None


def _class_names(metadata: dict[str, str]) -> tuple[str, ...]:
    names = json.loads(metadata["class_names"]) if "class_names" in metadata else _literal(metadata["names"])
    if isinstance(names, dict):
        by_id = {int(key): value for key, value in names.items()}
        names = [by_id.get(index, f"class{index}") for index in range(min(max(by_id) + 1, MAX_CLASSES + 1))]
    if not isinstance(names, list) or not 0 < len(names) <= MAX_CLASSES:
        raise ValueError(f"it must name from 1 to {MAX_CLASSES:,} classes")
    return tuple(map(str, names))
