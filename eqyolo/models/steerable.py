"""Convolutions that commute with turns. Channel `8 * f + j` is orientation `j` of field `f`."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from eqyolo.models.architecture import ORIENTATIONS
from eqyolo.models.bases import Basis

Filters = Float[Tensor, "out in size size"]


def turn_fields(features: Float[Tensor, "*batch channel height width"], quarter_turns: int) -> Tensor:
    """Return the features that an equivariant layer gives when its input turns anticlockwise."""
    fields = features.rot90(quarter_turns, dims=(-2, -1)).unflatten(-3, (-1, ORIENTATIONS))
    return fields.roll(2 * quarter_turns, dims=-3).flatten(-4, -3)  # orientations are 45° apart


def pointwise_basis() -> Basis:
    """Return the basis of a 1×1 filter: one element, the same in all 8 turned copies."""
    return torch.ones(1, ORIENTATIONS, 1, 1)


def band(channels: int) -> Float[Tensor, "wave channel"]:
    """Return, as orthonormal rows, the 5 waves of each field that vary at most twice round its orientations.

    The square lattice adds a pattern that repeats four times. A network that sees only upright objects, and is not
    limited to this band, uses that pattern to tell axes from diagonals, and then fails at 45°.
    """
    angles = torch.arange(ORIENTATIONS, dtype=torch.float64) * 2 * math.pi / ORIENTATIONS
    waves = torch.stack([torch.ones_like(angles), angles.cos(), angles.sin(), (2 * angles).cos(), (2 * angles).sin()])
    return torch.block_diag(*[functional.normalize(waves)] * (channels // ORIENTATIONS)).float()


def _low_pass(values: Tensor, dim: int) -> Tensor:
    waves = band(ORIENTATIONS)
    return (values.movedim(dim, -1) @ waves.T @ waves).movedim(-1, dim)


class SteerableConv(nn.Module):
    """A convolution whose filters are learnt once, as coefficients of a basis, and used in 8 turned copies.

    With `lifting`, the input is plain colour channels. Otherwise it is fields, and a filter's input orientations
    shift along as it turns.
    """

    expansion: Float[Tensor, "orientation element 8 size size orientation"]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        basis: Basis,
        *,
        stride: int = 1,
        lifting: bool = False,
        bias: bool = False,
        band_limited: bool = False,
    ) -> None:
        super().__init__()
        in_orientations = 1 if lifting else ORIENTATIONS
        out_fields = out_channels // ORIENTATIONS
        self.stride = stride
        self.padding = (basis.shape[-1] - stride) // 2
        bound = (in_channels * len(basis)) ** -0.5  # as torch.nn.Conv2d starts
        shape = (out_fields, in_channels // in_orientations, in_orientations, len(basis))
        self.coefficients = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_fields)) if bias else None
        shifts = torch.stack([torch.eye(in_orientations).roll(turn, dims=1) for turn in range(ORIENTATIONS)])
        expansion = torch.einsum("jkl,ejyx->kejyxl", shifts, basis)
        if band_limited:
            expansion = _low_pass(expansion if lifting else _low_pass(expansion, dim=-1), dim=2)
        self.register_buffer("expansion", expansion.contiguous(), persistent=False)

    def filters(self) -> tuple[Filters, Tensor | None]:
        """Return the weight, laid out channels-last, and the bias of the plain convolution that does the same."""
        with torch.autocast(self.coefficients.device.type, enabled=False):  # products this small gain nothing by it
            blocks = torch.tensordot(self.coefficients, self.expansion, dims=2)
        weight = blocks.permute(0, 2, 3, 4, 1, 5).flatten(4).flatten(0, 1).permute(0, 3, 1, 2)
        return weight, None if self.bias is None else self.bias.repeat_interleave(ORIENTATIONS)

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv2d(features, *self.filters(), self.stride, self.padding)
