"""Reading Ultralytics' YOLOv8 checkpoints, without Ultralytics and without running anything that they hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import SIZES, Architecture
from eqyolo.models.checkpoint import Checkpoint, Conventions, restore_detector
from eqyolo.models.kits import NORM_EPS
from eqyolo.models.pickles import StandIn, load_inert, names_in

DEFAULT_INPUT_SIZE = 640
MAX_MODULES = 2000  # YOLOv8x has under 500; a pickle can share its parts, and so hold billions in a few bytes
ONLY_YOLOV8 = "Only YOLOv8 detection models, n to x, can be read."
# What training leaves in a file beside tensors: modules, loss objects, paths, settings, profilers' hooks and scalars.
EXPECTED_NAMES = re.compile(
    r"(ultralytics|torch\.nn\.modules|models|thop)\..*|__main__\.[A-Z]\w*|dill\._dill\._load_type"
    r"|pathlib\.(_local\.)?\w*Path|types\.SimpleNamespace|argparse\.Namespace"
    r"|(builtins|__builtin__)\.getattr"  # how a method is pickled, as each fused layer holds one; inert like the rest
    r"|numpy\.(dtype|ndarray|_?core\.multiarray\.(scalar|_reconstruct))"
)
# Other tasks add these: a classifier's transforms, a text encoder.
NAMES_OF_OTHER_TASKS = re.compile(r"(torchvision|clip|torch\.nn\.functional)\..*")
YOLOV8_LAYERS = (
    *("Conv", "Conv", "C2f", "Conv", "C2f", "Conv", "C2f", "Conv", "C2f", "SPPF"),
    *("Upsample", "Concat", "C2f") * 2,
    *("Conv", "Concat", "C2f") * 2,
    "Detect",
)
SOURCES = {11: [-1, 6], 14: [-1, 4], 17: [-1, 12], 20: [-1, 9], 22: [15, 18, 21]}  # other layers take the one before
HALVING_LAYERS = (0, 1, 3, 5, 7, 16, 19)
BACKBONE_LAYERS = 10
OTHER_MODELS = {  # the first of these layers that a model has tells what it is
    "YOLOE": "a YOLOE model",
    "Segment": "a segmentation model",
    "Pose": "a pose model",
    "OBB": "an oriented-box (OBB) model",
    "Classify": "a classification model",
    "RTDETRDecoder": "an RT-DETR model",
    "WorldDetect": "a YOLO-World model",
    "v10Detect": "a YOLOv10 model",
    "A2C2f": "a YOLO12 model",
    "C3k2": "a YOLO11 or YOLO26 model",
    "RepNCSPELAN4": "a YOLOv9 model",
    "C3Ghost": "a YOLO with Ghost layers",
    "C3": "a YOLOv5 model",
}
LAYER_NAMES = {
    0: "backbone.stem", 1: "backbone.down4", 2: "backbone.stage4", 3: "backbone.down8", 4: "backbone.stage8",
    5: "backbone.down16", 6: "backbone.stage16", 7: "backbone.down32", 8: "backbone.stage32", 9: "backbone.sppf",
    12: "neck.merge16", 15: "neck.out8", 16: "neck.down16", 18: "neck.out16", 19: "neck.down32", 21: "neck.out32",
}  # fmt: skip
HEAD_LAYER = 22


def read_ultralytics(path: Path, name: str) -> Checkpoint:
    named = names_in(path, name)
    _check_names(named, name)
    contents = load_inert(path, name, named)
    holders = [contents.get("ema"), contents.get("model")] if isinstance(contents, dict) else [contents]
    model = next((each for each in holders if isinstance(each, StandIn)), None)
    if model is None:
        bare = "a bare state dict, without class names or an architecture"
        kind = bare if _has_tensors(contents) else "a PyTorch file with no model in it"
        raise EqyoloError(f"{name} is {kind}. Give the best.pt or last.pt that Ultralytics wrote.")
    try:
        _check_layers(model, name)
        weights = {own: tensor for key, tensor in _tensors(model) if (own := own_name(key))}
        fused = "backbone.stem.norm.weight" not in weights
        class_names = _class_names(vars(model)["names"])
        architecture = _architecture(weights, len(class_names))
        detector = restore_detector(architecture, None, _unfused(weights) if fused else weights)
        settings = contents.get("train_args") if isinstance(contents, dict) else None
        conventions = Conventions(letterbox=_input_size(settings or vars(model).get("args")))
        return Checkpoint(detector, class_names, conventions, training={"fused": True} if fused else {})
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError, RuntimeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EqyoloError(f"{name} is not a standard YOLOv8 detector: {reason}.") from error


def _check_names(named: Sequence[str], name: str) -> None:
    """Tell other kinds of file by the names that they hold, before any of the pickle is built."""
    classes = [each.rpartition(".")[2] for each in named if each.startswith(("ultralytics.", "models."))]
    kinds = (kind for marker, kind in OTHER_MODELS.items() if any(each.startswith(marker) for each in classes))
    kind = next(kinds, None)
    foreign = [each for each in named if not EXPECTED_NAMES.fullmatch(each)]
    if kind and all(NAMES_OF_OTHER_TASKS.fullmatch(each) for each in foreign):
        raise EqyoloError(f"{name} is {kind}. {ONLY_YOLOV8}")
    if foreign:
        calls = ", ".join(foreign[:3])
        raise EqyoloError(f"{name} is a pickle that would call {calls}, as no YOLOv8 checkpoint does. Nothing was run.")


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
    for prefix, module in islice(_modules(model), MAX_MODULES):
        for name, tensor in (vars(module).get("_parameters", {}) | vars(module).get("_buffers", {})).items():
            # Beside the layers sit the loss and its buffers; within them, counters that FLOP profilers leave.
            if isinstance(tensor, Tensor) and prefix.startswith("model.") and not name.startswith("total_"):
                yield prefix + name, tensor


def _check_layers(model: StandIn, name: str) -> None:
    body = vars(model).get("_modules", {}).get("model")
    layers = list(vars(body)["_modules"].values()) if body else []
    kinds = tuple(type(layer).__name__ for layer in layers)
    if kinds != YOLOV8_LAYERS:
        changed = "a YOLO with a changed layout (such as P2 or P6)"
        kind = changed if "Detect" in kinds else f"a pickled {type(model).__name__}"
        raise EqyoloError(f"{name} is {kind}. {ONLY_YOLOV8}")
    if "one2one_cv2" in vars(layers[-1])["_modules"]:
        raise ValueError("it has an end-to-end head")
    for index, layer in enumerate(layers):
        if vars(layer).get("f") != SOURCES.get(index, -1):
            raise ValueError(f"its layer {index} is wired to other layers")
        for _, module in islice(_modules(layer), MAX_MODULES):
            _check_module(module, index)


def _check_module(module: StandIn, layer: int) -> None:
    """Refuse the changes that leave every shape as it was, and would give wrong answers in silence."""
    kind, state = type(module).__name__, vars(module)
    activation = state.get("_modules", {}).get("act")
    if activation is not None and type(activation).__name__ != "SiLU":
        raise ValueError(f"it uses {type(activation).__name__} in place of SiLU")
    standard: dict[str, dict[str, object]] = {
        "Conv2d": {"stride": (2, 2) if layer in HALVING_LAYERS else (1, 1), "dilation": (1, 1)},
        "BatchNorm2d": {"eps": NORM_EPS},
        "Bottleneck": {"add": layer < BACKBONE_LAYERS},
        "SPPF": {"add": False},
        "MaxPool2d": {"kernel_size": 5},
        "Upsample": {"mode": "nearest"},
    }
    for setting, value in standard.get(kind, {}).items():
        if state.get(setting, value) != value:
            raise ValueError(f"a {kind} in its layer {layer} has {setting} {state[setting]}, not {value}")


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
    stem_channels, in_channels = weights["backbone.stem.conv.weight"].shape[:2]
    if in_channels != 3:
        raise ValueError(f"it takes {in_channels} channels, not RGB")
    for size in SIZES:
        if (architecture := Architecture("yolo", classes, size)).channels(2) == stem_channels:
            return architecture
    raise ValueError("its width is none of the scales n to x")


def _unfused(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """`fuse()` folds each norm into its convolution. Put back norms that only add the bias."""
    restored = dict(weights)
    for key in weights:
        if key.endswith(".conv.bias"):
            bias, norm = restored.pop(key).float(), key.removesuffix("conv.bias") + "norm"
            restored[f"{norm}.bias"] = bias
            restored[f"{norm}.weight"] = torch.ones_like(bias)
            restored[f"{norm}.running_mean"] = torch.zeros_like(bias)
            restored[f"{norm}.running_var"] = torch.full_like(bias, 1 - NORM_EPS)
    return restored


def _class_names(names: object) -> tuple[str, ...]:
    if not isinstance(names, dict | list | tuple):
        raise ValueError("it has no list of class names")
    by_index = {int(key): value for key, value in names.items()} if isinstance(names, dict) else dict(enumerate(names))
    if not all(isinstance(by_index.get(index), str | int | float) for index in range(len(by_index))):
        raise ValueError("its class names are not text numbered from 0")
    return tuple(str(by_index[index]) for index in range(len(by_index)))


def _input_size(settings: object) -> tuple[int, int]:
    stored = vars(settings) if isinstance(settings, StandIn) else settings
    size = (stored.get("imgsz") if isinstance(stored, dict) else None) or DEFAULT_INPUT_SIZE
    sides = [-(-int(side) // 32) * 32 for side in (size if isinstance(size, list | tuple) else [size])]
    return sides[0], sides[-1]
