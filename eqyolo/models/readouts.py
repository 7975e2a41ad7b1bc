"""How Eq-YOLO's head leaves the orientations: invariant class scores, and boxes that turn with the picture."""

import math

import torch
from torch import Tensor, nn

from eqyolo.models.architecture import BINS, DIRECTIONS, ORIENTATIONS, BoxReadout
from eqyolo.models.steerable import Filters, SteerableConv, pointwise_basis


class OrientationMax(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.unflatten(1, (-1, ORIENTATIONS)).amax(dim=2)


class OrientationSoftMax(nn.Module):
    """The log of the mean exponential: a maximum through which all 8 orientations learn."""

    def forward(self, features: Tensor) -> Tensor:
        planes = features.to(torch.float32, memory_format=torch.contiguous_format)  # twice as fast as channels-last
        return planes.unflatten(1, (-1, ORIENTATIONS)).logsumexp(dim=2) - math.log(ORIENTATIONS)


class DistanceConv(SteerableConv):
    """A 1×1 convolution to `direction × bin` logits, by one of the paper's three read-outs (its section 3.2).

    - `one-field`: a bin has one field, whose orientations are the directions.
    - `average`: a bin has four fields, each a quarter turn on from the last, and their estimates are averaged.
    - `first-orientation`: a bin has a field for each side, of which only orientation 0 is read. Not equivariant.
    """

    def __init__(self, in_channels: int, readout: BoxReadout, band_limited: bool = False) -> None:
        fields_per_bin = 1 if readout == "one-field" else 4
        out_channels = fields_per_bin * BINS * ORIENTATIONS
        super().__init__(in_channels, out_channels, pointwise_basis(), bias=True, band_limited=band_limited)
        self.readout = readout

    def filters(self) -> tuple[Filters, Tensor]:
        weight, bias = super().filters()
        assert bias is not None
        return self._by_direction(weight), self._by_direction(bias)

    def _by_direction(self, rows: Tensor) -> Tensor:
        estimates = rows.unflatten(0, (-1, BINS, ORIENTATIONS))
        if self.readout == "first-orientation":
            return estimates[:, :, 0].flatten(0, 1)
        aligned = torch.stack([estimate.roll(-2 * turns, dims=1) for turns, estimate in enumerate(estimates)])
        return aligned.mean(dim=0)[:, DIRECTIONS].transpose(0, 1).flatten(0, 1)
