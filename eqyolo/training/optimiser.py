"""Muon (Jordan et al., 2024) on the hidden filters, and AdamW on everything else."""

from collections.abc import Iterator

import torch
from jaxtyping import Float, Inexact
from torch import Tensor, nn

from eqyolo.models.blocks import ConvBlock
from eqyolo.models.detector import Detector
from eqyolo.models.steerable import SteerableConv

MOMENTUM = 0.9
WEIGHT_DECAY = 0.05
ADAM_RMS = 0.2  # the usual size of an AdamW update; with it, one learning rate serves both optimisers
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 5
WARM_UP_STEPS = 50
GRADIENT_NORM_LIMIT = 10.0


def rate_factor(step: int, steps: int) -> float:
    """Warm up, stay flat, then fall in a line over the last half."""
    return min((step + 1) / min(WARM_UP_STEPS, steps / 4), 1.0, 2 * (steps - step) / steps)


def orthogonalise(matrices: Inexact[Tensor, "matrix row col"], dtype: torch.dtype) -> Tensor:
    """Push every singular value to about 1, and scale the result to a root mean square of about 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    parts = torch.view_as_real(matrices) if matrices.is_complex() else matrices  # a complex norm is far slower
    wide = (wide / (torch.linalg.vector_norm(parts.flatten(1), dim=1)[:, None, None] + 1e-12)).to(dtype)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.mH
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return (wide.mT if tall else wide).to(matrices.dtype) * max(matrices.shape[1:]) ** 0.5


def whiten_filters(gradient: Float[Tensor, "out in size size"], dtype: torch.dtype) -> Tensor:
    """Return Muon's direction for a plain convolution: its gradient as one `out × rest` matrix, orthogonalised."""
    channels_last = gradient.permute(0, 2, 3, 1)
    return orthogonalise(channels_last.flatten(1)[None], dtype).reshape(channels_last.shape).permute(0, 3, 1, 2)


def whiten_coefficients(gradient: Float[Tensor, "out_field in_field 8 element"]) -> Tensor:
    """A convolution over orientations is one small matrix for each frequency, so whiten each of those.

    Taking the coefficients as a single matrix would whiten 8 times too few directions, and learns far more slowly.
    """
    spectrum = torch.fft.rfft(gradient, dim=2, norm="ortho").permute(2, 0, 1, 3)
    whitened = orthogonalise(spectrum.flatten(2), spectrum.dtype).reshape(spectrum.shape)
    return torch.fft.irfft(whitened.permute(1, 2, 0, 3), dim=2, norm="ortho")


class Optimiser:
    """Muon for every `ConvBlock`'s filters but the stem's, and AdamW for the other parameters.

    Args:
        detector: What is trained.
        matrix_dtype: The precision in which plain filters' gradients are orthogonalised.
    """

    def __init__(self, detector: Detector, matrix_dtype: torch.dtype) -> None:
        self.detector = detector
        self.matrix_dtype = matrix_dtype
        self.convs = [block.conv for block in detector.modules() if isinstance(block, ConvBlock)][1:]  # not the stem
        self.filters = [next(conv.parameters()) for conv in self.convs]
        self.momenta = [torch.zeros_like(filters) for filters in self.filters]
        hidden = set(self.filters)
        self.others = [parameter for parameter in detector.parameters() if parameter not in hidden]
        self.adam = torch.optim.AdamW(self.others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Clip the gradients, update the weights at this learning rate, and clear the gradients."""
        nn.utils.clip_grad_norm_(self.detector.parameters(), GRADIENT_NORM_LIMIT, foreach=True)
        for conv, filters, momentum in zip(self.convs, self.filters, self.momenta, strict=True):
            assert filters.grad is not None
            momentum.lerp_(filters.grad, 1 - MOMENTUM)
            gradient = filters.grad.lerp(momentum, MOMENTUM)
            steerable = isinstance(conv, SteerableConv)
            direction = whiten_coefficients(gradient) if steerable else whiten_filters(gradient, self.matrix_dtype)
            filters.mul_(1 - rate * WEIGHT_DECAY).sub_(direction, alpha=rate * ADAM_RMS)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.detector.zero_grad()

    def state(self) -> Iterator[tuple[str, Tensor]]:
        """Yield every tensor that a resumed run needs, to be saved or filled in place."""
        for index, momentum in enumerate(self.momenta):
            yield f"muon.{index}", momentum
        for index, parameter in enumerate(self.others):
            moments = self.adam.state[parameter]
            moments.setdefault("step", parameter.new_zeros(()))
            for name in ("exp_avg", "exp_avg_sq"):
                moments.setdefault(name, torch.zeros_like(parameter))
            for name, tensor in moments.items():
                yield f"adam.{index}.{name}", tensor
