"""How Eq-YOLO's head leaves the orientations: invariant class scores, and boxes that turn with the picture."""

import math

import torch
from torch import Tensor, nn

from eqyolo.models.architecture import DIRECTIONS, ORIENTATIONS, BoxReadout
from eqyolo.models.steerable import Filters, SteerableConv, pointwise_basis


class OrientationMax(nn.Module):
    """Group pooling: each field's maximum over its 8 orientations, which a turn does not change."""

    def forward(self, features: Tensor) -> Tensor:
        return features.unflatten(1, (-1, ORIENTATIONS)).amax(dim=2)


class OrientationSoftMax(nn.Module):
    """The log of the mean exponential: a maximum through which all 8 orientations learn."""

    def forward(self, features: Tensor) -> Tensor:
        planes = features.to(torch.float32, memory_format=torch.contiguous_format)  # twice as fast as channels-last
        return planes.unflatten(1, (-1, ORIENTATIONS)).logsumexp(dim=2) - math.log(ORIENTATIONS)


class FieldReadout(SteerableConv):
    """A 1×1 convolution to fields, followed by a fixed linear map that is folded into its filters."""

    def __init__(self, in_channels: int, fields: int, band_limited: bool) -> None:
        super().__init__(in_channels, fields * ORIENTATIONS, pointwise_basis(), bias=True, band_limited=band_limited)

    def filters(self) -> tuple[Filters, Tensor]:
        weight, bias = super().filters()
        assert bias is not None
        with torch.autocast(bias.device.type, enabled=False):
            return self.read(weight), self.read(bias)

    def read(self, rows: Tensor) -> Tensor:
        """Apply the fixed map to a tensor whose first axis is the fields' channels."""
        raise NotImplementedError


class DistanceConv(FieldReadout):
    """A 1×1 convolution to `direction × bin` logits, by one of the paper's three read-outs (its section 3.2).

    - `one-field`: a bin has one field, whose orientations are the directions.
    - `average`: a bin has four fields, each a quarter turn on from the last, and their estimates are averaged.
    - `first-orientation`: a bin has a field for each side, of which only orientation 0 is read. Not equivariant.
    """

    def __init__(self, in_channels: int, readout: BoxReadout, bins: int, directions: int, band_limited: bool) -> None:
        super().__init__(in_channels, bins if readout == "one-field" else 4 * bins, band_limited)
        self.readout, self.bins, self.directions = readout, bins, DIRECTIONS[:directions]

    def read(self, rows: Tensor) -> Tensor:
        estimates = rows.unflatten(0, (-1, self.bins, ORIENTATIONS))
        if self.readout == "first-orientation":
            return estimates[:, :, 0].flatten(0, 1)
        aligned = torch.stack([estimate.roll(-2 * turns, dims=1) for turns, estimate in enumerate(estimates)])
        return aligned.mean(dim=0)[:, self.directions].transpose(0, 1).flatten(0, 1)


class RectangleConv(FieldReadout):
    """A 1×1 convolution to a rectangle's 6 logits, each a Fourier component of a field over its orientations.

    Frequency 1 turns with the picture, and gives the centre. Frequency 0 is invariant, and gives the two sides.
    Frequency 2 turns twice as fast, and gives the axis.
    """

    def __init__(self, in_channels: int, band_limited: bool) -> None:
        super().__init__(in_channels, 4, band_limited)

    def read(self, rows: Tensor) -> Tensor:
        angles = torch.arange(ORIENTATIONS, dtype=torch.float64) * 2 * math.pi / ORIENTATIONS
        centre = torch.stack([angles.cos(), -angles.sin()]) / 2  # y points down
        side = torch.ones_like(angles)[None] / ORIENTATIONS
        axis = torch.stack([(2 * angles).cos(), (2 * angles).sin()]) / 2
        return torch.tensordot(torch.block_diag(centre, side, side, axis).to(rows), rows, dims=1)
