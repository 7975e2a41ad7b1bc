"""Reading Ultralytics' YOLOv8 checkpoints, without Ultralytics and without running anything that they hold.

A `.pt` file is a pickle of live objects. Every class that it names is replaced by an inert stand-in that only keeps
its attributes, and PyTorch's restricted unpickler does the reading.
"""

import re
import threading
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import SIZES, Architecture
from eqyolo.models.checkpoint import Checkpoint, Conventions, restore_detector

MAX_UNPACKED_BYTES = 4_000_000_000
DEFAULT_INPUT_SIZE = 640
# What training leaves in a file beside tensors: modules, loss objects, paths, settings and NumPy scalars.
EXPECTED_NAMES = re.compile(
    r"(ultralytics|torch\.nn\.modules|models)\..*|pathlib\.(_local\.)?\w*Path|types\.SimpleNamespace|argparse\.Namespace"
    r"|numpy\.(dtype|ndarray|_?core\.multiarray\.(scalar|_reconstruct))|__main__\.[A-Z]\w*"
)
YOLOV8_LAYERS = (
    *("Conv", "Conv", "C2f", "Conv", "C2f", "Conv", "C2f", "Conv", "C2f", "SPPF"),
    *("Upsample", "Concat", "C2f") * 2,
    *("Conv", "Concat", "C2f") * 2,
    "Detect",
)
OTHER_MODELS = {  # the first of these layers that a model has tells what it is
    "Segment": "a segmentation model",
    "Pose": "a pose model",
    "OBB": "an oriented-box (OBB) model",
    "Classify": "a classification model",
    "RTDETRDecoder": "an RT-DETR model",
    "WorldDetect": "a YOLO-World model",
    "YOLOE": "a YOLOE model",
    "v10Detect": "a YOLOv10 model",
    "A2C2f": "a YOLO12 model",
    "C3k2": "a YOLO11 or YOLO26 model",
    "RepNCSPELAN4": "a YOLOv9 model",
    "C3": "a YOLOv5 model",
}
LAYER_NAMES = {
    0: "backbone.stem", 1: "backbone.down4", 2: "backbone.stage4", 3: "backbone.down8", 4: "backbone.stage8",
    5: "backbone.down16", 6: "backbone.stage16", 7: "backbone.down32", 8: "backbone.stage32", 9: "backbone.sppf",
    12: "neck.merge16", 15: "neck.out8", 16: "neck.down16", 18: "neck.out16", 19: "neck.down32", 21: "neck.out32",
}  # fmt: skip
HEAD_LAYER = 22

_safe_globals_lock = threading.Lock()  # torch keeps that list for the whole process


class StandIn:
    """Takes the place of a pickled object, and does nothing but hold its attributes."""

    def __new__(cls, *arguments: object) -> "StandIn":
        return super().__new__(cls)

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def read_ultralytics(path: Path, name: str) -> Checkpoint:
    contents = _unpickle(path, name)
    model = (contents.get("ema") or contents.get("model")) if isinstance(contents, dict) else contents
    if not isinstance(model, StandIn):
        kind = (
            "a bare state dict, without class names or an architecture"
            if _has_tensors(contents)
            else "a PyTorch file with no model in it"
        )
        raise EqyoloError(f"{name} is {kind}. Give the best.pt or last.pt that Ultralytics wrote.")
    try:
        _check_layers(model, name)
        weights = {own: tensor for key, tensor in _tensors(model) if (own := own_name(key))}
        names = vars(model)["names"]
        class_names = tuple(str(names[index]) for index in range(len(names)))
        detector = restore_detector(_architecture(weights, len(class_names)), None, weights)
        for _, module in _modules(model):
            _check_module(module)
        settings = contents.get("train_args") if isinstance(contents, dict) else None
        return Checkpoint(
            detector, class_names, Conventions(letterbox=_input_size(settings or vars(model).get("args")))
        )
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EqyoloError(f"{name} is not a standard YOLOv8 detector: {reason}.") from error


def _unpickle(path: Path, name: str) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise EqyoloError(f"{name} is too large: it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB.")
        if any(member.filename.endswith("constants.pkl") for member in members):
            raise EqyoloError(f"{name} is a TorchScript export. Give the .pt file that it was exported from.")
        if not any(member.filename.endswith("/data.pkl") for member in members):
            raise EqyoloError(f"{name} is a zip archive, not a checkpoint. Unpack it, and give the .pt file inside.")
        with _safe_globals_lock, path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            named = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(file))
            foreign = [each for each in named if not EXPECTED_NAMES.fullmatch(each)]
            if foreign:
                raise EqyoloError(
                    f"{name} is a pickle that would call {', '.join(foreign[:3])}, as no YOLOv8 checkpoint does. Nothing was run."
                )
            stand_ins: list[Any] = [(type(each.rpartition(".")[2], (StandIn,), {}), each) for each in named]
            file.seek(0)
            with torch.serialization.safe_globals(stand_ins):
                return torch.load(file, map_location="cpu", weights_only=True)
    except EqyoloError:
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        raise EqyoloError(
            f"{name} is damaged or cut short: it cannot be read as a PyTorch file ({type(error).__name__})."
        ) from error


def _has_tensors(contents: object, depth: int = 2) -> bool:
    if isinstance(contents, dict) and depth:
        return any(_has_tensors(value, depth - 1) for value in contents.values())
    return isinstance(contents, Tensor)


def _modules(module: StandIn, prefix: str = "") -> Iterator[tuple[str, StandIn]]:
    yield prefix, module
    for name, child in vars(module).get("_modules", {}).items():
        if isinstance(child, StandIn):
            yield from _modules(child, f"{prefix}{name}.")


def _tensors(model: StandIn) -> Iterator[tuple[str, Tensor]]:
    for prefix, module in _modules(model):
        for name, tensor in (vars(module).get("_parameters", {}) | vars(module).get("_buffers", {})).items():
            if isinstance(tensor, Tensor) and not name.startswith("total_"):  # counters that FLOP profilers leave
                yield prefix + name, tensor


def _check_layers(model: StandIn, name: str) -> None:
    body = vars(model).get("_modules", {}).get("model")
    layers = tuple(type(layer).__name__ for layer in vars(body)["_modules"].values()) if body else ()
    if layers == YOLOV8_LAYERS:
        return
    known = (kind for marker, kind in OTHER_MODELS.items() if any(layer.startswith(marker) for layer in layers))
    other = (
        "a YOLO with a changed layout (such as P2, P6 or Ghost)"
        if "Detect" in layers
        else f"a pickled {type(model).__name__}"
    )
    raise EqyoloError(f"{name} is {next(known, other)}. Only YOLOv8 detection models, n to x, can be read.")


def _check_module(module: StandIn) -> None:
    """Refuse the changes that leave every shape as it was, and would give wrong answers in silence."""
    activation = vars(module).get("_modules", {}).get("act")
    if activation is not None and type(activation).__name__ != "SiLU":
        raise ValueError(f"it uses {type(activation).__name__} in place of SiLU")


def own_name(key: str) -> str | None:
    """Return our name for one of Ultralytics' tensors, or None for the fixed DFL weights."""
    _, layer, rest = key.split(".", 2)
    rest = re.sub(r"\bbn\.", "norm.", rest)
    if int(layer) != HEAD_LAYER:
        rest = re.sub(r"^m\.(\d+)\.cv1", r"steps.\1.first", rest)
        rest = re.sub(r"^m\.(\d+)\.cv2", r"steps.\1.second", rest)
        return f"{LAYER_NAMES[int(layer)]}.{rest.replace('cv1', 'enter').replace('cv2', 'mix')}"
    if rest.startswith("dfl."):
        return None
    branch, level, position, rest = rest.split(".", 3)
    tower, readout = {"cv2": ("box", "box_readout"), "cv3": ("classes", "class_readout")}[branch]
    return f"head{8 << int(level)}.{readout if position == '2' else f'{tower}.{position}'}.{rest}"


def _architecture(weights: dict[str, Tensor], classes: int) -> Architecture:
    if "backbone.stem.norm.weight" not in weights:
        raise ValueError("it was saved after fuse(), without its batch norms")
    stem_channels, in_channels = weights["backbone.stem.conv.weight"].shape[:2]
    if in_channels != 3:
        raise ValueError(f"it takes {in_channels} channels, not RGB")
    for size in SIZES:
        if (architecture := Architecture("yolo", classes, size)).channels(2) == stem_channels:
            return architecture
    raise ValueError("its width is none of the scales n to x")


def _input_size(settings: object) -> tuple[int, int]:
    stored = vars(settings) if isinstance(settings, StandIn) else settings
    size = (stored.get("imgsz") if isinstance(stored, dict) else None) or DEFAULT_INPUT_SIZE
    sides = [-(-int(side) // 32) * 32 for side in (size if isinstance(size, list | tuple) else [size])]
    return sides[0], sides[-1]
