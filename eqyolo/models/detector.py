"""The network: backbone, neck and head. A number in a layer's name is the stride of its output."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from eqyolo.models.architecture import BIN_VALUES, BINS, STRIDES, Architecture
from eqyolo.models.bases import Bases
from eqyolo.models.blocks import SPPF, C2f
from eqyolo.models.decode import CellOutputs, distances_from_bins, rectangles_from_logits
from eqyolo.models.kits import PlainKit, kit_for

Pyramid = tuple[Tensor, Tensor, Tensor]  # features at strides 8, 16 and 32


class Logits(NamedTuple):
    """The raw answer of every cell: the three grids, finest first, each row by row."""

    distances: Float[Tensor, "batch direction bin cell"]  # left, top, right, bottom; Eq-YOLO adds the diagonals
    classes: Float[Tensor, "batch class cell"]
    rectangles: Float[Tensor, "batch 6 cell"] | None = None


class Backbone(nn.Module):
    """YOLOv8's backbone: a stem, four stages that each halve the grid, and SPPF."""

    def __init__(self, architecture: Architecture, kit: PlainKit) -> None:
        super().__init__()
        channels = architecture.channels

        def stage(stride: int, depth: int) -> C2f:
            return C2f(kit.conv, channels(stride), channels(stride), architecture.repeats(depth), shortcut=True)

        self.stem = kit.stem(channels(2))
        self.down4 = kit.downsample(channels(2), channels(4))
        self.stage4 = stage(4, depth=3)
        self.down8 = kit.downsample(channels(4), channels(8))
        self.stage8 = stage(8, depth=6)
        self.down16 = kit.downsample(channels(8), channels(16))
        self.stage16 = stage(16, depth=6)
        self.down32 = kit.downsample(channels(16), channels(32))
        self.stage32 = stage(32, depth=3)
        self.sppf = SPPF(kit.conv, channels(32), kit.pool())

    def forward(self, pictures: Tensor) -> Pyramid:
        at4 = self.stage4(self.down4(self.stem(pictures)))
        at8 = self.stage8(self.down8(at4))
        at16 = self.stage16(self.down16(at8))
        at32 = self.sppf(self.stage32(self.down32(at16)))
        return at8, at16, at32


class Neck(nn.Module):
    """Carry context from the coarse grids to the fine one, then detail back the other way."""

    def __init__(self, architecture: Architecture, kit: PlainKit) -> None:
        super().__init__()
        fine, middle, coarse = (architecture.channels(stride) for stride in STRIDES)

        def merge(in_channels: int, out_channels: int) -> C2f:
            return C2f(kit.conv, in_channels, out_channels, architecture.repeats(3), shortcut=False)

        self.upsample = kit.upsample()
        self.merge16 = merge(coarse + middle, middle)
        self.out8 = merge(middle + fine, fine)
        self.down16 = kit.downsample(fine, fine)
        self.out16 = merge(fine + middle, middle)
        self.down32 = kit.downsample(middle, middle)
        self.out32 = merge(middle + coarse, coarse)

    def forward(self, pyramid: Pyramid) -> Pyramid:
        at8, at16, at32 = pyramid
        merged16 = self.merge16(torch.cat([self.upsample(at32), at16], dim=1))
        out8 = self.out8(torch.cat([self.upsample(merged16), at8], dim=1))
        out16 = self.out16(torch.cat([self.down16(out8), merged16], dim=1))
        out32 = self.out32(torch.cat([self.down32(out16), at32], dim=1))
        return out8, out16, out32


class Head(nn.Module):
    """One grid's two branches: distances to the box's edges, and classes."""

    def __init__(self, architecture: Architecture, kit: PlainKit, stride: int) -> None:
        super().__init__()
        in_channels, finest = architecture.channels(stride), architecture.channels(STRIDES[0])
        box_hidden = finest if architecture.size == "lean" else max(finest // 4, 4 * BINS)
        self.box = kit.box_tower(in_channels, box_hidden)
        self.box_readout = kit.box_readout(box_hidden)
        self.rectangle_readout = kit.rectangle_readout(box_hidden) if architecture.oriented else None
        self.bin_count = len(BIN_VALUES[architecture.bins])
        self.bin_values: Tensor
        self.register_buffer("bin_values", torch.tensor([BIN_VALUES[architecture.bins]]).float(), persistent=False)
        self.classes, self.class_readout = kit.class_branch(
            in_channels, architecture.class_channels, architecture.classes
        )

        # Start from YOLOv8's prior of five objects in 640×640 pixels, so that the background does not swamp the loss.
        prior = 5 / architecture.classes / (640 / stride) ** 2
        for name, parameter in self.class_readout.named_parameters():
            if name.endswith("bias"):
                nn.init.constant_(parameter, math.log(prior))

    def forward(self, features: Tensor) -> Logits:
        hidden = self.box(features)
        distances = self.box_readout(hidden).flatten(2).unflatten(1, (-1, self.bin_count))
        rectangles = None if self.rectangle_readout is None else self.rectangle_readout(hidden).flatten(2)
        return Logits(distances, self.class_readout(self.classes(features)).flatten(2), rectangles)

    def decode(self, logits: Logits) -> CellOutputs:
        """Return what logits mean. The three grids' heads read them alike."""
        if self.bin_count == 1:
            distances = logits.distances.flatten(2) + 1
        else:
            distances = distances_from_bins(logits.distances, self.bin_values)
        rectangles = None if logits.rectangles is None else rectangles_from_logits(logits.rectangles)
        return CellOutputs(distances, logits.classes, rectangles)

    def predict(self, features: Tensor) -> CellOutputs:
        """Return what each cell of this grid says."""
        return self.decode(self(features))


class Detector(nn.Module):
    """YOLOv8 or Eq-YOLO. Takes RGB in 0–1, with sides that are multiples of 32."""

    def __init__(self, architecture: Architecture, bases: Bases | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.bases = bases
        kit = kit_for(architecture, bases)
        self.backbone = Backbone(architecture, kit)
        self.neck = Neck(architecture, kit)
        self.head8, self.head16, self.head32 = (Head(architecture, kit, stride) for stride in STRIDES)

    def forward(self, pictures: Float[Tensor, "batch 3 height width"]) -> Logits:
        out8, out16, out32 = self.neck(self.backbone(pictures))
        grids = self.head8(out8), self.head16(out16), self.head32(out32)
        return Logits(
            torch.cat([grid.distances for grid in grids], dim=-1),
            torch.cat([grid.classes for grid in grids], dim=-1),
            torch.cat([grid.rectangles for grid in grids], dim=-1) if self.architecture.oriented else None,
        )

    def predict(self, pictures: Float[Tensor, "batch 3 height width"]) -> CellOutputs:
        """Return what every cell says."""
        return self.head8.decode(self(pictures))
