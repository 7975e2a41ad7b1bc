"""YOLOv8's building blocks, written against whatever convolution they are handed."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

ConvFactory = Callable[[int, int, int], nn.Module]  # in channels, out channels, kernel size


class ConvBlock(nn.Module):
    """Convolution, normalisation, SiLU."""

    def __init__(self, conv: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        self.conv = conv
        self.norm = norm

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.silu(self.norm(self.conv(features)))


class Bottleneck(nn.Module):
    """Two 3×3 convolutions, to which the input is added if `shortcut`."""

    def __init__(self, conv: ConvFactory, channels: int, shortcut: bool) -> None:
        super().__init__()
        self.first = conv(channels, channels, 3)
        self.second = conv(channels, channels, 3)
        self.shortcut = shortcut

    def forward(self, features: Tensor) -> Tensor:
        refined = self.second(self.first(features))
        return features + refined if self.shortcut else refined


class C2f(nn.Module):
    """YOLOv8's CSP block: split the channels, chain bottlenecks on one half, and mix both halves with every output."""

    def __init__(self, conv: ConvFactory, in_channels: int, out_channels: int, repeats: int, shortcut: bool) -> None:
        super().__init__()
        self.half_channels = out_channels // 2
        self.enter = conv(in_channels, out_channels, 1)
        self.steps = nn.ModuleList(Bottleneck(conv, self.half_channels, shortcut) for _ in range(repeats))
        self.mix = conv((2 + repeats) * self.half_channels, out_channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        seen = list(self.enter(features).chunk(2, dim=1))
        for step in self.steps:
            seen.append(step(seen[-1]))
        return self.mix(torch.cat(seen, dim=1))


class SPPF(nn.Module):
    """Spatial pyramid pooling, fast: pool three times in a row, and mix the input with the three results."""

    def __init__(self, conv: ConvFactory, channels: int, pool: nn.Module) -> None:
        super().__init__()
        self.enter = conv(channels, channels // 2, 1)
        self.pool = pool
        self.mix = conv(2 * channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        reaches = [self.enter(features)]
        for _ in range(3):
            reaches.append(self.pool(reaches[-1]))
        return self.mix(torch.cat(reaches, dim=1))
