"""Reading Ultralytics' checkpoints, without Ultralytics and without running anything that they hold."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import SIZES, Architecture
from eqyolo.models.checkpoint import MAX_CLASSES, Checkpoint, Conventions, restore_detector
from eqyolo.models.kits import NORM_EPS
from eqyolo.models.network import Network
from eqyolo.models.pickles import StandIn, load_inert, names_in
from eqyolo.models.ultralytics_builder import UnknownBlockError, children_of, kind_of
from eqyolo.models.ultralytics_tree import Tree, build_tree

DEFAULT_INPUT_SIZE = 640
SUPPORTED = "eqyolo reads YOLOv5u, v8, 11 and 26. For another detector, give its ONNX export or use eqyolo.wrap."
TITLE_SUFFIXES = {"detect": "", "obb": "-obb", "segment": "-seg", "pose": "-pose"}
# What training leaves of the standard library: paths, settings, and a fused layer's method, pickled as `getattr`.
STANDARD_DATA = re.compile(
    r"(pathlib|collections|datetime)\..*|types\.SimpleNamespace|argparse\.Namespace|functools\.partial"
    r"|builtins\.(getattr|dict|list|tuple|frozenset|range|slice|int|float|str|object)"
)
OTHER_MODELS = {  # by the start of the name of a block that only they have
    "Classify": "a classification model",
    "RTDETR": "an RT-DETR model",
    "YOLOE": "a YOLOE model",
    "World": "a YOLO-World model",
    "v10Detect": "a YOLOv10 model",
    "A2C2f": "a YOLO12 model",
    "RepNCSP": "a YOLOv9 model",
    "ELAN1": "a YOLOv9 model",
    "Detect with anchors": "a model of the original YOLOv5 or YOLOv7 repository",
}
# What a damaged tree raises when it is read or run. NotImplementedError is a RuntimeError.
DAMAGE = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RuntimeError)


@dataclass(frozen=True, eq=False)
class UltralyticsModel:
    """What an Ultralytics checkpoint holds.

    Attributes:
        tree: The rebuilt model.
        class_names: In the order of its scores.
        conventions: Its `letterbox` is the input size that `predict` uses.
    """

    tree: Tree
    class_names: tuple[str, ...]
    conventions: Conventions

    @property
    def network(self) -> Network:
        """The frozen network, without the parts that only masks, keypoints or training need."""
        return self.tree.network

    @property
    def task(self) -> str:
        """`detect`, `obb`, `segment` or `pose`, as the `yolo` command names them."""
        return self.tree.task

    @property
    def title(self) -> str:
        """Such as `YOLO11-obb`."""
        return self.tree.family + TITLE_SUFFIXES[self.task]

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        """The same weights in our own `Detector`, which can be trained. None unless the model is a plain YOLOv8."""
        if self.title != "YOLOv8":
            return None
        weights = self.tree.learnt.state_dict()
        fused = "backbone.stem.norm.weight" not in weights
        stem_channels = len(weights["backbone.stem.conv.weight"])
        sizes = (Architecture("yolo", len(self.class_names), size) for size in SIZES if size in tuple("nsmlx"))
        try:
            architecture = next(each for each in sizes if each.channels(2) == stem_channels)
            detector = restore_detector(architecture, None, _with_norms(weights) if fused else weights)
        except (StopIteration, ValueError):
            return None
        # Another activation, wiring or shortcut leaves every shape as it was, so compare the answers.
        pictures = torch.rand(1, 3, 64, 256, generator=torch.Generator().manual_seed(0))  # wider than SPPF's reach
        with torch.no_grad():
            ours, theirs = detector.predict(pictures), self.network.predict(pictures)
        pairs = (ours.distances, theirs.distances), (ours.class_logits, theirs.class_logits)
        if not all(one.shape == other.shape and torch.allclose(one, other, 1e-3, 1e-3) for one, other in pairs):
            return None
        return Checkpoint(detector, self.class_names, self.conventions, training={"fused": True} if fused else {})


def read_pt(path: Path, name: str) -> UltralyticsModel:
    """Read a `.pt` file that Ultralytics wrote. None of its code runs.

    Args:
        path: The file.
        name: What messages call it.

    Raises:
        EqyoloError: If it is damaged, is another kind of file, or holds a block that is not known.
    """
    named = names_in(path, name)
    _check_names(named, name)
    contents = load_inert(path, name, named)
    try:
        model = _find_model(contents, name)
        layers = list(children_of(children_of(model)["model"]).values())
        tree = build_tree(layers, _backbone_length(model))
        settings = contents.get("train_args") if isinstance(contents, dict) else vars(model).get("args")
        conventions = Conventions(letterbox=_input_size(settings, tree.network.lattice))
        return UltralyticsModel(tree, _class_names(vars(model).get("names"), tree.classes), conventions)
    except UnknownBlockError as error:
        block = _one_line(error)
        kind = next((f"is {kind}: it " for start, kind in OTHER_MODELS.items() if block.startswith(start)), "")
        raise EqyoloError(f"{name} {kind}has an unknown block, {block}. {SUPPORTED}") from None
    except DAMAGE as error:
        reasons = {ValueError: _one_line(error), KeyError: f"it lacks {_one_line(error)}"}
        reason = reasons.get(type(error), f"its parts do not fit together ({type(error).__name__})")
        raise EqyoloError(f"{name} is a damaged or changed Ultralytics model: {reason}.") from error


def read_ultralytics(path: Path, name: str) -> Checkpoint:
    """Read a plain YOLOv8 `.pt` file into our own `Detector`, and refuse any other model.

    Args:
        path: The file.
        name: What messages call it.
    """
    model = read_pt(path, name)
    if model.checkpoint is None:
        kind = "a changed YOLOv8 (such as P2 or P6)" if model.title == "YOLOv8" else f"a {model.title} model"
        raise EqyoloError(
            f"{name} is {kind}. Of Ultralytics' models, eqyolo trains only plain YOLOv8 detectors. "
            f"Train this one with `yolo {model.task} train`."
        )
    return model.checkpoint


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")


def _check_names(named: Sequence[str], name: str) -> None:
    """Nothing that the file names is ever called. But tell the user of a file that would harm another reader."""
    standard = (each for each in named if each.partition(".")[0] in sys.stdlib_module_names)
    if calls := [each for each in standard if not STANDARD_DATA.fullmatch(each)]:
        listed = " ".join(", ".join(calls[:3]).split())[:200]
        raise EqyoloError(f"{name} is a pickle that would call {listed}, as no YOLO checkpoint does. Nothing was run.")


def _find_model(contents: object, name: str) -> StandIn:
    """Return the module whose `model` is the list of layers. The averaged weights come first, as in `predict`."""
    holders = [contents.get("ema"), contents.get("model")] if isinstance(contents, dict) else [contents]
    holder = next((each for each in holders if isinstance(each, StandIn)), None)
    if holder is None:
        bare = "a bare state dict, without class names or an architecture"
        kind = bare if _has_tensors(contents) else "a PyTorch file with no model in it"
        raise EqyoloError(f"{name} is {kind}. Give the best.pt or last.pt that Ultralytics wrote.")
    # A pickled `YOLO` object, a parallel wrapper and a distillation each hold the model one level down.
    for model in (holder, *(children_of(holder).get(part) for part in ("model", "module", "student_model"))):
        if model is not None and kind_of(children_of(model).get("model")) == "Sequential":
            return model
    raise EqyoloError(f"{name} is a pickled {kind_of(holder)[:100]}, not an Ultralytics model. {SUPPORTED}")


def _has_tensors(contents: object) -> bool:
    values = list(contents.values())[:100] if isinstance(contents, dict) else [contents]
    inner = (next(iter(each.values()), None) if isinstance(each, dict) else each for each in values)
    return any(isinstance(each, Tensor) for each in inner)


def _backbone_length(model: StandIn) -> int | None:
    configuration = vars(model).get("yaml")
    rows = configuration.get("backbone") if isinstance(configuration, dict) else None
    return len(rows) if isinstance(rows, list) else None


def _with_norms(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """`fuse()` folds each norm into its convolution. Put back norms that only add the bias."""
    restored = dict(weights)
    for key in weights:
        if key.endswith(".conv.bias"):
            bias, norm = restored.pop(key), key.removesuffix("conv.bias") + "norm"
            restored[f"{norm}.bias"] = bias
            restored[f"{norm}.weight"] = torch.ones_like(bias)
            restored[f"{norm}.running_mean"] = torch.zeros_like(bias)
            restored[f"{norm}.running_var"] = torch.full_like(bias, 1 - NORM_EPS)
    return restored


def _class_names(names: object, count: int) -> tuple[str, ...]:
    if count > MAX_CLASSES:
        raise ValueError(f"it has {count:,} classes, and the limit is {MAX_CLASSES:,}")
    if names is None:
        return tuple(f"class{index}" for index in range(count))
    if not isinstance(names, dict | list | tuple):
        raise ValueError("it has no list of class names")
    by_index = {int(key): value for key, value in names.items()} if isinstance(names, dict) else dict(enumerate(names))
    if not all(isinstance(by_index.get(index), str | int | float) for index in range(count)):
        raise ValueError(f"it scores {count} classes, and does not have a name for each")
    return tuple(str(by_index[index]) for index in range(count))


def _input_size(settings: object, lattice: int) -> tuple[int, int]:
    stored = vars(settings) if isinstance(settings, StandIn) else settings
    size = (stored.get("imgsz") if isinstance(stored, dict) else None) or DEFAULT_INPUT_SIZE
    sides = [-(-int(side) // lattice) * lattice for side in (size if isinstance(size, list | tuple) else [size])]
    return sides[0], sides[-1]
