"""A trained detector with all that is needed to run it, and its safetensors file."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.files import write_file
from eqyolo.models.architecture import ORIENTATIONS, Architecture
from eqyolo.models.bases import Bases
from eqyolo.models.detector import Detector

FORMAT_VERSION = 2  # version 1 lacks `oriented` and `bins`, whose defaults are what it meant
METADATA_KEY = "eqyolo"
MAX_CLASSES = 10_000
MAX_CLASS_CHANNELS = 1024
MAX_LETTERBOX = 16_384
GREY = 114


@dataclass(frozen=True)
class Conventions:
    """How a model expects pictures to reach it and its answers to be read."""

    fill: int = GREY  # the grey level round the picture
    scale: float = 1.0  # what training resized pictures by
    letterbox: tuple[int, int] | None = None  # Ultralytics' input height and width, where the model is one of theirs

    def __post_init__(self) -> None:
        if not (0 <= self.fill <= 255 and 0 < self.scale < math.inf):
            raise ValueError(f"its fill {self.fill} or its scale {self.scale} is out of range")
        if self.letterbox is not None and not all(0 < side <= MAX_LETTERBOX for side in self.letterbox):
            raise ValueError(f"its input size {self.letterbox} is out of range")

    def scale_for(self, width: int, height: int) -> float:
        """Return what a picture of this size is resized by: to fit the letterbox, if there is one."""
        return min(self.letterbox[0] / height, self.letterbox[1] / width) if self.letterbox else self.scale

    @property
    def iou(self) -> float:
        """The default overlap above which the weaker of two boxes is suppressed."""
        return 0.7 if self.letterbox else 0.5

    @property
    def best_class_only(self) -> bool:
        """Whether a cell proposes its best class alone, as in Ultralytics' `predict`, or every class that scores."""
        return self.letterbox is not None


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A trainable detector, with its class names and how pictures should reach it."""

    detector: Detector
    class_names: tuple[str, ...]
    conventions: Conventions = field(default_factory=Conventions)
    object_size: float | None = None  # the median longer side of the training objects, in the model's pixels
    training: dict[str, Any] = field(default_factory=dict)  # the settings that made it, for the record


class _Header(BaseModel, extra="ignore", defer_build=True):
    format: Literal["checkpoint"] = "checkpoint"
    version: int = FORMAT_VERSION
    architecture: Architecture
    class_names: tuple[str, ...]
    conventions: Conventions
    object_size: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None
    training: dict[str, Any]


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    """Write a safetensors file atomically, with `header` as JSON in its metadata."""
    contiguous = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_file(path, save(contiguous, {METADATA_KEY: json.dumps(header)}))


def read_tensors(path: Path, name: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the header that `write_tensors` wrote. `name` is what an error calls the file."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[METADATA_KEY])
            return {key: file.get_tensor(key) for key in file.keys()}, dict(header)  # noqa: SIM118
    except KeyError:
        raise EqyoloError(f"{name} holds bare tensors: it is a safetensors file, but no eqyolo checkpoint.") from None
    except (SafetensorError, OSError, ValueError, TypeError, RecursionError) as error:
        raise EqyoloError(f"{name} is damaged, cut short or not a checkpoint ({error}).") from error


def bases_tensors(bases: Bases | None) -> dict[str, Tensor]:
    """Return an Eq-YOLO's bases under the names that they have in a file."""
    return {} if bases is None else {"bases.stem": bases.stem, "bases.body": bases.body}


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Write filters in half precision, and norms, biases and bases in full."""
    detector = checkpoint.detector
    weights = {name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in detector.state_dict().items()}
    header = _Header(
        architecture=detector.architecture,
        class_names=checkpoint.class_names,
        conventions=checkpoint.conventions,
        object_size=checkpoint.object_size,
        training=checkpoint.training,
    )
    write_tensors(path, weights | bases_tensors(detector.bases), header.model_dump())


def read_checkpoint(path: Path, name: str) -> Checkpoint:
    """Read a checkpoint of any version so far.

    Args:
        path: The file.
        name: What to call it in an error.
    """
    tensors, stored = read_tensors(path, name)
    if stored.get("format") == "resume":
        raise EqyoloError(f"{name} is the state of an unfinished run, not a checkpoint. Run its command again.")
    if stored.get("version") not in range(1, FORMAT_VERSION + 1):
        known = f"this eqyolo reads 1 to {FORMAT_VERSION}"
        raise EqyoloError(f"{name} has checkpoint format {stored.get('version')!r:.20}, and {known}. Upgrade it.")
    try:
        header = _Header.model_validate(stored)
        if len(header.class_names) != header.architecture.classes:
            raise ValueError("its class names do not fit its head")
        bases = pop_bases(tensors) if header.architecture.has_orientations else None
        detector = restore_detector(header.architecture, bases, tensors)
    except (KeyError, ValueError) as error:
        raise EqyoloError(f"{name} is a damaged checkpoint: {_reason(error)}.") from error
    return Checkpoint(detector, header.class_names, header.conventions, header.object_size, header.training)


def _reason(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        return f"it lacks '{setting}'" if first["type"] == "missing" else f"its {setting} is wrong ({first['msg']})"
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def pop_bases(tensors: dict[str, Tensor]) -> Bases:
    """Take the bases out of a file's tensors. Raises KeyError or ValueError if they are missing or damaged."""
    stem, body = tensors.pop("bases.stem").float(), tensors.pop("bases.body").float()
    for basis, parity in ((stem, 0), (body, 1)):  # only an even stem and an odd body keep the grids centred
        size = basis.shape[-1] if basis.ndim else 0
        if basis.shape[1:] != (ORIENTATIONS, size, size) or size % 2 != parity or not 0 < basis.numel() < 10_000:
            raise ValueError("its bases have the wrong shape")
        if not basis.isfinite().all():
            raise ValueError("some of its bases are not finite numbers")
    return Bases(stem, body)


def restore_detector(architecture: Architecture, bases: Bases | None, weights: dict[str, Tensor]) -> Detector:
    """Build a detector round stored weights. Raises ValueError where they do not fit it."""
    if not 0 < architecture.classes <= MAX_CLASSES:
        raise ValueError(f"it has {architecture.classes:,} classes, and the limit is {MAX_CLASSES:,}")
    if not 0 < architecture.class_channels <= MAX_CLASS_CHANNELS:
        raise ValueError(f"its class branch has {architecture.class_channels:,} channels")
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers on
        detector = Detector(architecture, bases)
    try:
        detector.load_state_dict(weights)
    except RuntimeError:
        raise ValueError("its weights do not fit its architecture") from None
    if not all(tensor.isfinite().all() for tensor in detector.state_dict().values()):
        raise ValueError("some of its weights are not finite numbers")
    return detector.eval()
