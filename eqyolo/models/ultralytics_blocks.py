"""The blocks of YOLOv5, 11 and 26 that our own networks lack, and Ultralytics' heads. Each is made from its parts."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from eqyolo.models.blocks import ConvBlock
from eqyolo.models.decode import CellOutputs, distances_from_bins


class ActivatedConv(ConvBlock):
    """Convolution, normalisation, and any activation."""

    def __init__(self, conv: nn.Module, norm: nn.Module, activation: nn.Module) -> None:
        super().__init__(conv, norm)
        self.activation = activation

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(features)))


class Residual(nn.Module):
    """Add a block's input to its output."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, features: Tensor) -> Tensor:
        return features + self.block(features)


class Concat(nn.Module):
    """Join several layers' channels."""

    def forward(self, *features: Tensor) -> Tensor:
        return torch.cat(features, dim=1)


class Branches(nn.ModuleList):
    """Give one input to every branch, and join their channels."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([branch(features) for branch in self], dim=1)


class Halves(nn.ModuleList):
    """Give half of the channels to each of two branches, and join them again."""

    def forward(self, features: Tensor) -> Tensor:
        halves = features.chunk(2, dim=1)
        return torch.cat([branch(half) for branch, half in zip(self, halves, strict=True)], dim=1)


class SelfAttention(nn.Module):
    """Multi-head attention among a grid's cells. A depthwise convolution of the values stands in for positions.

    Args:
        project: Gives, for one head after another, its query, key and value channels.
        position: The convolution of the values.
        mix: The output projection.
        heads: The number of heads.
        key_channels: Of one head's key, and of its query.
        scale: What the products of queries and keys are multiplied by.
    """

    def __init__(
        self, project: nn.Module, position: nn.Module, mix: nn.Module, heads: int, key_channels: int, scale: float
    ) -> None:
        super().__init__()
        self.project, self.position, self.mix = project, position, mix
        self.heads, self.key_channels, self.scale = heads, key_channels, scale

    def forward(self, features: Tensor) -> Tensor:
        by_head = self.project(features).flatten(2).unflatten(1, (self.heads, -1))  # batch, head, channel, cell
        size = self.key_channels
        queries, keys, values = by_head[:, :, :size], by_head[:, :, size : 2 * size], by_head[:, :, 2 * size :]
        weights = ((queries * self.scale).transpose(2, 3) @ keys).softmax(dim=3)
        attended = values @ weights.transpose(2, 3)
        return self.mix(attended.reshape_as(features) + self.position(values.reshape_as(features)))


class GridHead(nn.Module):
    """One grid's branches of an Ultralytics head. Its parts have the names that they have in our own `Head`.

    Args:
        box: Ends in the convolution that gives the logits of the four distances' bins.
        classes: Ends in the convolution that gives the classes' logits.
        bin_values: The distances that the bins stand for. None where the distances are given outright, as in YOLO26.
        angle: The branch of an oriented model.
        angle_is_logit: Whether the angle passes through a sigmoid, as it does before YOLO26.
    """

    bin_values: Float[Tensor, "1 bin"] | None

    def __init__(
        self,
        box: nn.Sequential,
        classes: nn.Sequential,
        bin_values: Tensor | None,
        angle: nn.Module | None,
        angle_is_logit: bool,
    ) -> None:
        super().__init__()
        self.box, self.box_readout = box[:-1], box[-1]
        self.classes, self.class_readout = classes[:-1], classes[-1]
        self.angle, self.angle_is_logit = angle, angle_is_logit
        self.register_buffer("bin_values", bin_values, persistent=False)

    def forward(self, features: Tensor) -> CellOutputs:
        distances = self.box_readout(self.box(features)).flatten(2)
        if self.bin_values is not None:
            distances = distances_from_bins(distances.unflatten(1, (4, -1)), self.bin_values)
        class_logits = self.class_readout(self.classes(features)).flatten(2)
        if self.angle is None:
            return CellOutputs(distances, class_logits, None)
        clockwise = self.angle(features).flatten(2)
        if self.angle_is_logit:
            clockwise = clockwise.sigmoid() * math.pi - math.pi / 4
        return _turn_boxes(distances, class_logits, -clockwise)

    def predict(self, features: Tensor) -> CellOutputs:
        """Return what each cell of this grid says."""
        return self(features)


def _turn_boxes(distances: Tensor, class_logits: Tensor, angle: Float[Tensor, "batch 1 cell"]) -> CellOutputs:
    """An oriented head measures its distances along the box's own axes, so the box turns about the cell's centre."""
    left, top, right, bottom = distances.chunk(4, dim=1)
    along, across, length, width = (right - left) / 2, (bottom - top) / 2, left + right, top + bottom
    cos, sin = angle.cos(), angle.sin()
    x, y = along * cos + across * sin, across * cos - along * sin  # y points down
    reach_x, reach_y = (
        ((length * cos).abs() + (width * sin).abs()) / 2,
        ((length * sin).abs() + (width * cos).abs()) / 2,
    )
    upright = torch.cat([reach_x - x, reach_y - y, reach_x + x, reach_y + y], dim=1)
    return CellOutputs(upright, class_logits, torch.cat([x, y, length, width, angle], dim=1))
