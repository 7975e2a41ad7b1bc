"""How well two boxes agree, in tensors that gradients flow through."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.geometry.decode import rectangle_corners

TINY = 1e-9


def complete_iou(first: Float[Tensor, "*any 4"], second: Float[Tensor, "*any 4"]) -> Float[Tensor, "*any"]:
    """IoU, less penalties for distant centres and unlike shapes (Zheng et al., 2020)."""
    first_low, first_high, second_low, second_high = first[..., :2], first[..., 2:], second[..., :2], second[..., 2:]
    first_size, second_size = (first_high - first_low).clamp(min=1e-3), (second_high - second_low).clamp(min=1e-3)
    shared = (torch.minimum(first_high, second_high) - torch.maximum(first_low, second_low)).clamp(min=0)
    overlap = shared[..., 0] * shared[..., 1]
    areas = first_size[..., 0] * first_size[..., 1] + second_size[..., 0] * second_size[..., 1]
    iou = overlap / (areas - overlap + TINY)

    hull = torch.maximum(first_high, second_high) - torch.minimum(first_low, second_low)
    apart = (first_low + first_high - second_low - second_high).square().sum(-1) / 4 / (hull.square().sum(-1) + TINY)
    slopes = [torch.atan(size[..., 0] / (size[..., 1] + TINY)) for size in (first_size, second_size)]
    unlike = (2 / math.pi * (slopes[0] - slopes[1])).square()
    return iou - apart - unlike * (unlike / (1 - iou + unlike + 1e-7)).detach()


def in_frame(points: Float[Tensor, "pair point 2"], frames: Float[Tensor, "pair 5"]) -> Float[Tensor, "pair point 2"]:
    """Return where points lie along and across a rectangle, from its centre."""
    x, y = (points - frames[:, None, :2]).unbind(dim=-1)
    cos, sin = frames[:, 4:].cos(), frames[:, 4:].sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], dim=-1)


def rectangle_iou(first: Float[Tensor, "pair 5"], second: Float[Tensor, "pair 5"]) -> Float[Tensor, " pair"]:
    """Return the exact IoU of rotated rectangles.

    In the second's frame, clamping the first's outline to the second's extent gives the outline of their intersection.
    A clamped side bends only where it crosses one of the four limits, so the shoelace formula over the corners and
    those crossings gives the area.
    """
    corners, half = in_frame(rectangle_corners(first, torch), second), second[:, None, 2:4] / 2
    sides = corners.roll(-1, dims=1) - corners
    safe = torch.where(sides.abs() < 1e-6, 1e-6, sides)
    crossings = torch.cat([torch.zeros_like(safe[..., :1]), (half - corners) / safe, (-half - corners) / safe], dim=-1)
    points = corners[:, :, None] + crossings.clamp(0, 1).sort(dim=-1).values[..., None] * sides[:, :, None]
    x, y = points.flatten(1, 2).clamp(-half, half).unbind(dim=-1)
    shared = (x * y.roll(-1, dims=1) - y * x.roll(-1, dims=1)).sum(dim=1) / 2
    return shared / (first[:, 2] * first[:, 3] + second[:, 2] * second[:, 3] - shared + TINY)
