"""Fixed layers that change a grid's size or reach without favouring a direction."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class BlurDown(nn.Module):
    """Halve a grid with a binomial blur.

    The kernel is even, so each output sits at the centre of a 2×2 block. A 3×3 kernel with stride 2 samples off
    centre, and that alone breaks equivariance.
    """

    kernel: Tensor

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.padding = size // 2 - 1
        taps = torch.tensor([math.comb(size - 1, tap) for tap in range(size)]) / 2 ** (size - 1)
        self.register_buffer("kernel", torch.outer(taps, taps).repeat(channels, 1, 1, 1), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        if features.dtype == torch.bfloat16 and self.kernel.shape[-1] == 4:
            return _HalveInBfloat16.apply(features, self.kernel)
        with torch.autocast(features.device.type, enabled=False):  # its gradient is slow in bfloat16 on a CPU
            blurred = functional.conv2d(
                features.float(), self.kernel, stride=2, padding=self.padding, groups=len(self.kernel)
            )
        return blurred.to(features.dtype)


class _HalveInBfloat16(torch.autograd.Function):
    """The 4×4 blur without a copy in float32. Its gradient is a bilinear enlargement, whose kernel is fast."""

    @staticmethod
    def forward(context: Any, features: Tensor, kernel: Tensor) -> Tensor:
        return functional.conv2d(features, kernel.bfloat16(), stride=2, padding=1, groups=len(kernel))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        spread = functional.interpolate(gradients[0] / 4, scale_factor=2, mode="bilinear")
        # Enlarging repeats the edge, where the blur saw zeros.
        spread[..., :: spread.shape[-2] - 1, :] *= 0.75
        spread[..., :: spread.shape[-1] - 1] *= 0.75
        return spread, None


class Upsample(nn.Upsample):
    """Double a grid. Its gradient comes as a slice of a concatenation's, on which the kernel is ten times slower."""

    def __init__(self, mode: str) -> None:
        super().__init__(scale_factor=2, mode=mode)

    def forward(self, features: Tensor) -> Tensor:
        doubled = super().forward(features)
        if doubled.requires_grad:
            doubled.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        return doubled


class RoundMaxPool(nn.Module):
    """A 5×5 maximum without the corners, which reaches about as far along a diagonal as along an axis."""

    def forward(self, features: Tensor) -> Tensor:
        wide = functional.max_pool2d(features, (3, 5), stride=1, padding=(1, 2))
        tall = functional.max_pool2d(features, (5, 3), stride=1, padding=(2, 1))
        return torch.maximum(wide, tall)
