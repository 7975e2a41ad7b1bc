"""Layer kits: the parts in which YOLOv8, its smoothed control and Eq-YOLO differ."""

import math
from functools import partial

from torch import nn

from eqyolo.models.architecture import BIN_VALUES, ORIENTATIONS, Architecture
from eqyolo.models.bases import STEM_RINGS, Bases
from eqyolo.models.blocks import ConvBlock
from eqyolo.models.field_norm import FieldNorm
from eqyolo.models.readouts import DistanceConv, OrientationMax, OrientationSoftMax, RectangleConv
from eqyolo.models.resampling import BlurDown, RoundMaxPool, Upsample
from eqyolo.models.steerable import SteerableConv, pointwise_basis

NORM_EPS = 1e-3
NORM_MOMENTUM = 0.03


def _plain_block(in_channels: int, out_channels: int, size: int, stride: int = 1) -> ConvBlock:
    conv = nn.Conv2d(in_channels, out_channels, size, stride, padding=(size - 1) // 2, bias=False)
    return ConvBlock(conv, nn.BatchNorm2d(out_channels, NORM_EPS, NORM_MOMENTUM))


class PlainKit:
    """YOLOv8 as published."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture

    def conv(self, in_channels: int, out_channels: int, size: int) -> nn.Module:
        """Return a `size`×`size` convolution with its norm and SiLU, which keeps the grid."""
        return _plain_block(in_channels, out_channels, size)

    def stem(self, out_channels: int) -> nn.Module:
        """Return the first layer, from RGB to stride 2."""
        return _plain_block(3, out_channels, 3, stride=2)

    def downsample(self, in_channels: int, out_channels: int) -> nn.Module:
        """Return a layer that halves the grid."""
        return _plain_block(in_channels, out_channels, 3, stride=2)

    def upsample(self) -> nn.Module:
        """Return a layer without weights that doubles the grid."""
        return Upsample("nearest")

    def pool(self) -> nn.Module:
        """Return SPPF's maximum, which keeps the grid."""
        return nn.MaxPool2d(5, stride=1, padding=2)

    def box_tower(self, in_channels: int, hidden: int) -> nn.Module:
        """Return the hidden layers of a head's box branch, which end in `hidden` channels."""
        return nn.Sequential(self.conv(in_channels, hidden, 3), self.conv(hidden, hidden, 3))

    def box_readout(self, hidden: int) -> nn.Module:
        """Return the layer from those to a logit for each direction and bin."""
        return nn.Conv2d(hidden, 4 * len(BIN_VALUES[self.architecture.bins]), 1)

    def rectangle_readout(self, hidden: int) -> nn.Module:
        """Return the layer from those to the 6 numbers that `decode.rectangles_from_logits` reads."""
        return nn.Conv2d(hidden, 6, 1)

    def class_branch(self, in_channels: int, hidden: int, classes: int) -> tuple[nn.Module, nn.Module]:
        """Return the hidden layers, and the read-out that turns them into one logit a class."""
        tower = nn.Sequential(self.conv(in_channels, hidden, 3), self.conv(hidden, hidden, 3))
        return tower, nn.Conv2d(hidden, classes, 1)


class SmoothKit(PlainKit):
    """YOLOv8 with Eq-YOLO's stem, blur, pooling and upsampling, but free filters: smoothing without equivariance."""

    def stem(self, out_channels: int) -> nn.Module:
        return _plain_block(3, out_channels, STEM_RINGS.size, stride=2)

    def downsample(self, in_channels: int, out_channels: int) -> nn.Module:
        blur = BlurDown(in_channels, 6 if self.architecture.band_limited else 4)
        return nn.Sequential(blur, self.conv(in_channels, out_channels, 3))

    def upsample(self) -> nn.Module:
        return Upsample("bilinear")

    def pool(self) -> nn.Module:
        return RoundMaxPool()


class EquivariantKit(SmoothKit):
    """Eq-YOLO: every 8 channels are one regular field of C8."""

    def __init__(self, architecture: Architecture, bases: Bases) -> None:
        super().__init__(architecture)
        self.bases = bases
        self.steerable = partial(SteerableConv, band_limited=architecture.band_limited)

    def conv(self, in_channels: int, out_channels: int, size: int) -> nn.Module:
        conv = self.steerable(in_channels, out_channels, pointwise_basis() if size == 1 else self.bases.body)
        return ConvBlock(conv, FieldNorm(out_channels, NORM_EPS, NORM_MOMENTUM))

    def stem(self, out_channels: int) -> nn.Module:
        conv = self.steerable(3, out_channels, self.bases.stem, stride=2, lifting=True)
        return ConvBlock(conv, FieldNorm(out_channels, NORM_EPS, NORM_MOMENTUM))

    def box_tower(self, in_channels: int, hidden: int) -> nn.Module:
        # YOLOv8's second 3×3 is a 1×1 here and in the class branch, which saves the time that blur and stem add.
        return nn.Sequential(self.conv(in_channels, hidden, 3), self.conv(hidden, hidden, 1))

    def box_readout(self, hidden: int) -> nn.Module:
        design = self.architecture
        directions = ORIENTATIONS if design.has_octagons else 4
        return DistanceConv(hidden, design.box_readout, len(BIN_VALUES[design.bins]), directions, design.band_limited)

    def rectangle_readout(self, hidden: int) -> nn.Module:
        return RectangleConv(hidden, self.architecture.band_limited)

    def class_branch(self, in_channels: int, hidden: int, classes: int) -> tuple[nn.Module, nn.Module]:
        hidden = math.ceil(hidden / ORIENTATIONS) * ORIENTATIONS
        pooling = self.architecture.class_pooling
        if pooling == "first":  # the paper's v2; once pooled, only 1×1 kernels keep the invariance
            fields = in_channels // ORIENTATIONS
            pooled = [OrientationMax(), _plain_block(fields, hidden, 1), _plain_block(hidden, hidden, 1)]
            return nn.Sequential(*pooled), nn.Conv2d(hidden, classes, 1)
        if pooling == "last":  # the paper's v1
            width, size, pool = hidden, 3, nn.Sequential(OrientationMax())
        else:
            width, size, pool = 2 * hidden, 1, nn.Sequential(OrientationSoftMax())
        tower = nn.Sequential(self.conv(in_channels, hidden, 3), self.conv(hidden, width, size))
        return tower, pool.insert(0, self.steerable(width, classes * ORIENTATIONS, pointwise_basis(), bias=True))


def kit_for(architecture: Architecture, bases: Bases | None) -> PlainKit:
    """Return the kit of an architecture's kind. Only Eq-YOLO needs `bases`."""
    if architecture.has_orientations:
        assert bases is not None, "Eq-YOLO is built on bases"
        return EquivariantKit(architecture, bases)
    return SmoothKit(architecture) if architecture.kind == "smooth" else PlainKit(architecture)
