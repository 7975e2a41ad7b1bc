"""Turn a trained detector into plain convolutions, for running and explaining."""

import copy
from typing import TypeVar

import torch
from torch import nn

from eqyolo.models.blocks import ConvBlock
from eqyolo.models.steerable import SteerableConv

Module = TypeVar("Module", bound=nn.Module)


@torch.no_grad()
def freeze(detector: Module) -> Module:
    """Return a copy with the filters expanded and the norms folded in. Layers keep their names."""
    frozen = copy.deepcopy(detector).eval()
    for parent in list(frozen.modules()):
        for name, child in parent.named_children():
            if isinstance(child, SteerableConv):
                setattr(parent, name, _as_plain_conv(child))
    for block in frozen.modules():
        if isinstance(block, ConvBlock) and not isinstance(block.norm, nn.Identity):
            _fold_norm(block)
    return frozen.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _as_plain_conv(steerable: SteerableConv) -> nn.Conv2d:
    weight, bias = steerable.filters()
    out_channels, in_channels, size, _ = weight.shape
    conv = nn.Conv2d(in_channels, out_channels, size, steerable.stride, steerable.padding, bias=False, device="meta")
    conv.weight = nn.Parameter(weight)
    conv.bias = None if bias is None else nn.Parameter(bias)
    return conv


def _fold_norm(block: ConvBlock) -> None:
    conv, norm = block.conv, block.norm
    assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    shared_by = conv.out_channels // norm.num_features
    gain, shift = (each.repeat_interleave(shared_by) for each in (gain, norm.bias - norm.running_mean * gain))
    conv.weight = nn.Parameter(conv.weight * gain[:, None, None, None])
    conv.bias = nn.Parameter(shift if conv.bias is None else shift + conv.bias * gain)
    block.norm = nn.Identity()
