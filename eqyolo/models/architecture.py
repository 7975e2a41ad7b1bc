"""The few choices that fix a network's shape. Imports no torch, so that the command line can list them."""

import math
from dataclasses import dataclass
from typing import Literal

ORIENTATIONS = 8
STRIDES = (8, 16, 32)
LATTICE = STRIDES[-1]  # an input's sides are multiples of this
BINS = 16  # each distance to a box's edge is a distribution over this many values

# Orientation j measures the distance to the edge in direction j × 45°. The head lists left, top, right and bottom,
# as YOLOv8 does, and then the same four for the box that is turned anticlockwise by 45°.
DIRECTIONS = (4, 2, 0, 6, 5, 3, 1, 7)

Kind = Literal["yolo", "eq", "smooth"]
NetworkSize = Literal["lean", "n", "s", "m", "l", "x"]
ClassPooling = Literal["soft", "last", "first"]
BoxReadout = Literal["one-field", "average", "first-orientation"]
Bins = Literal["whole", "signed", "none"]

KIND_TITLES: dict[Kind, str] = {"yolo": "YOLOv8", "eq": "Eq-YOLO", "smooth": "Smoothed YOLOv8"}

# depth factor, width factor, most channels before the width factor
SIZES: dict[NetworkSize, tuple[float, float, int]] = {
    "n": (0.33, 0.25, 1024),
    "s": (0.33, 0.50, 1024),
    "m": (0.67, 0.75, 768),
    "l": (1.00, 1.00, 512),
    "x": (1.00, 1.25, 512),
}
LEAN_CHANNELS = {2: 16, 4: 32, 8: 32, 16: 64, 32: 64}  # by stride; a CPU's kernels take channels in blocks of 16

# The distances, in cells, that the bins stand for. A cell beside a thin box needs one below zero.
BIN_VALUES: dict[Bins, tuple[float, ...]] = {
    "whole": tuple(range(BINS)),
    "signed": (-1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12.5, 15),
    "none": (1,),  # no distribution: the network gives the distance itself, less this
}


@dataclass(frozen=True)
class Architecture:
    """What a `Detector` is built from. `classes` is their number, and the other choices are as in `Recipe`."""

    kind: Kind
    classes: int
    size: NetworkSize = "n"
    class_pooling: ClassPooling = "soft"  # Eq-YOLO only
    box_readout: BoxReadout = "one-field"  # Eq-YOLO only
    band_limited: bool = False  # gives up detail, in space and over orientations, to hold better between quarter turns
    oriented: bool = False  # each cell also gives a rotated rectangle
    bins: Bins = "whole"
    class_width: int | None = None  # of the class branch, where fine-tuning has kept that of other classes

    @property
    def has_orientations(self) -> bool:
        """Whether it is an Eq-YOLO, in which every 8 channels are a field."""
        return self.kind == "eq"

    @property
    def has_octagons(self) -> bool:
        """Whether the head also gives the four diagonal distances."""
        return self.has_orientations and self.box_readout != "first-orientation" and not self.oriented

    def channels(self, stride: int) -> int:
        """Return the number of channels in the backbone's and the neck's layers at a stride."""
        if self.size == "lean":
            return LEAN_CHANNELS[stride]
        _, width, most = SIZES[self.size]
        return math.ceil(min(32 * stride, most) * width / 8) * 8

    @property
    def class_channels(self) -> int:
        """The width of the class branch's hidden layers."""
        return self.class_width or max(self.channels(STRIDES[0]), min(self.classes, 100))

    def repeats(self, at_full_depth: int) -> int:
        """Return the number of bottlenecks in a C2f block that has `at_full_depth` at depth factor 1."""
        return max(round(at_full_depth * SIZES["n" if self.size == "lean" else self.size][0]), 1)
