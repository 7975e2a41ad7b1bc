"""Muon (Jordan et al., 2024) on the hidden filters, and AdamW on everything else."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor, nn

from eqyolo.models.architecture import ORIENTATIONS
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
EXPANDED = False


def rate_factor(step: int, steps: int) -> float:
    """Warm up, stay flat, then fall in a line over the last half."""
    return min((step + 1) / min(WARM_UP_STEPS, steps / 4), 1.0, 2 * (steps - step) / steps)


def orthogonalise(matrix: Float[Tensor, "row col"], dtype: torch.dtype) -> Float[Tensor, "row col"]:
    """Push every singular value to about 1, and scale the result to a root mean square of about 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = (wide / (wide.norm() + 1e-7)).to(dtype)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return (wide.T if tall else wide).float() * max(matrix.shape) ** 0.5


class Optimiser:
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
        nn.utils.clip_grad_norm_(self.detector.parameters(), GRADIENT_NORM_LIMIT, foreach=True)
        for conv, filters, momentum in zip(self.convs, self.filters, self.momenta, strict=True):
            assert filters.grad is not None
            momentum.lerp_(filters.grad, 1 - MOMENTUM)
            direction = self._whiten(conv, filters.grad.lerp(momentum, MOMENTUM))
            filters.mul_(1 - rate * WEIGHT_DECAY).sub_(direction, alpha=rate * ADAM_RMS)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        self.detector.zero_grad()

    def _whiten(self, conv: nn.Module, gradient: Tensor) -> Tensor:
        if isinstance(conv, SteerableConv) and EXPANDED:
            return conv.project(self._whiten_plain(conv.expand(gradient))) / ORIENTATIONS
        if isinstance(conv, SteerableConv):
            return orthogonalise(gradient.flatten(1), torch.float32).view_as(gradient)
        return self._whiten_plain(gradient)

    def _whiten_plain(self, gradient: Tensor) -> Tensor:
        channels_last = gradient.permute(0, 2, 3, 1)
        return (
            orthogonalise(channels_last.flatten(1), self.matrix_dtype).reshape(channels_last.shape).permute(0, 3, 1, 2)
        )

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
