"""What `Model` asks of a detector. The adapters in `inference.adapters` provide it.

A predictor runs one pass on the pixels that it is given. Scaling, turning, tiling and merging are `Model`'s.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from jaxtyping import Float

from eqyolo.data.dataset import Picture
from eqyolo.inference.affine import Size
from eqyolo.inference.detections import Detections
from eqyolo.models.checkpoint import Conventions

Format = Literal["eqyolo", "ultralytics", "onnx", "function"]
Pixels = Float[np.ndarray, "batch 3 height width"]  # float32 RGB in 0–1


@dataclass(frozen=True)
class OwnNms(Conventions):
    """The conventions of a model that needs no NMS or has run its own, so that `iou` is 1 unless it asks for less."""

    iou: float = 1.0

    @property
    def best_class_only(self) -> bool:
        """False: a head that needs no NMS keeps its best pairs of cell and class, so a cell may give several."""
        return False


@dataclass(frozen=True)
class Description:
    """What a predictor says of itself.

    Attributes:
        format: The kind of source.
        title: The kind of network, in a word or two.
        class_names: What its class ids index.
        conventions: The fill, scale or letterbox, and NMS threshold that it expects.
        lattice: The sides of its input are multiples of this.
        strides: Its grids, finest first. Empty if it shows no cells.
        input_size: The width and height of its input, where that is fixed.
        tile_size: The longest side that it should be shown at once, where its owner has said so.
        task: Ultralytics' "detect", "obb", "segment" or "pose", for one of their models.
        parameter_count: The numbers that it has learnt, where that is known.
        object_size: The median length of its training objects in its own pixels, where that is known.
        notes: What a reader of its scores should know.
    """

    format: Format
    title: str
    class_names: tuple[str, ...]
    conventions: Conventions
    lattice: int
    strides: tuple[int, ...] = ()
    input_size: Size | None = None
    tile_size: int | None = None
    task: str | None = None
    parameter_count: int | None = None
    object_size: float | None = None
    notes: tuple[str, ...] = ()


class CellArrays(NamedTuple):
    """What every cell says, laid out as `models.decode.CellOutputs`, but in NumPy and with scores for logits."""

    distances: Float[np.ndarray, "batch direction cell"]
    scores: Float[np.ndarray, "batch class cell"]
    rectangles: Float[np.ndarray, "batch 5 cell"] | None = None


class Predictor(Protocol):
    """What every adapter has. With strides it is also a `CellPredictor`, and without them a `BoxPredictor`."""

    description: Description

    @property
    def fingerprint(self) -> str:
        """A hash of its contents, which a reload or a rename keeps."""

    @property
    def oriented(self) -> bool:
        """Whether it gives rotated boxes."""

    def with_threads(self, threads: int) -> Self:
        """Return the same predictor, taking this many CPU threads for a pass."""


class CellPredictor(Predictor, Protocol):
    """A detector that shows what every cell says."""

    def predict_cells(self, pixels: Pixels) -> CellArrays:
        """Run one pass on pictures whose sides are multiples of the lattice."""


class BoxPredictor(Predictor, Protocol):
    """A detector that shows only its final boxes."""

    def predict_boxes(self, picture: Picture) -> Detections:
        """Run one pass on a picture whose sides are multiples of the lattice. Boxes are in its pixels."""
