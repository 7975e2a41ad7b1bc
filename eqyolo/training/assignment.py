"""Task-aligned assignment (Feng et al., TOOD, 2021), as YOLOv8 uses it: which cells answer for which object."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

CELLS_PER_OBJECT = 10
SCORE_POWER = 0.5
OVERLAP_POWER = 6.0
TINY = 1e-9


@dataclass(frozen=True)
class Targets:
    """A batch's objects, padded to one length."""

    boxes: Float[Tensor, "batch object 4"]
    classes: Int[Tensor, "batch object"]  # -1 for padding
    ignored: Float[Tensor, "batch region 4"]  # crowds and slivers of cut objects: neither object nor background

    def to(self, device: torch.device) -> "Targets":
        return Targets(self.boxes.to(device), self.classes.to(device), self.ignored.to(device))


@dataclass(frozen=True)
class Assignment:
    """One entry for each cell that answers for an object."""

    picture: Int[Tensor, " match"]
    cell: Int[Tensor, " match"]
    boxes: Float[Tensor, "match 4"]
    classes: Int[Tensor, " match"]
    scores: Float[Tensor, " match"]  # the score that the cell should give


def complete_iou(first: Float[Tensor, "*any 4"], second: Float[Tensor, "*any 4"]) -> Float[Tensor, "*any"]:
    """IoU, less penalties for distant centres and unlike shapes (Zheng et al., 2020)."""
    first_low, first_high, second_low, second_high = first[..., :2], first[..., 2:], second[..., :2], second[..., 2:]
    first_size, second_size = first_high - first_low, second_high - second_low
    shared = (torch.minimum(first_high, second_high) - torch.maximum(first_low, second_low)).clamp(min=0)
    overlap = shared[..., 0] * shared[..., 1]
    areas = first_size[..., 0] * first_size[..., 1] + second_size[..., 0] * second_size[..., 1]
    iou = overlap / (areas - overlap + TINY)

    hull = torch.maximum(first_high, second_high) - torch.minimum(first_low, second_low)
    apart = (first_low + first_high - second_low - second_high).square().sum(-1) / 4 / (hull.square().sum(-1) + TINY)
    slopes = [torch.atan(size[..., 0] / (size[..., 1] + TINY)) for size in (first_size, second_size)]
    unlike = (2 / math.pi * (slopes[0] - slopes[1])).square()
    return iou - apart - unlike * (unlike / (1 - iou + unlike + 1e-7)).detach()


def inside(boxes: Float[Tensor, "batch box 4"], centres: Float[Tensor, "cell 2"]) -> Bool[Tensor, "batch box cell"]:
    x, y = centres.T
    left, top, right, bottom = boxes[..., None].unbind(dim=2)
    return (left < x) & (x < right) & (top < y) & (y < bottom)


@torch.no_grad()
def assign(
    scores: Float[Tensor, "batch class cell"],
    boxes: Float[Tensor, "batch cell 4"],
    cells: Float[Tensor, "cell 3"],
    targets: Targets,
) -> Assignment:
    """Give each object the cells inside it that already agree with it best, in class and in box."""
    # A box thinner than the finest stride could fall between all centres, and would never be learnt.
    middles, halves = (targets.boxes[..., :2] + targets.boxes[..., 2:]) / 2, targets.boxes[..., 2:] / 2
    halves = (halves - targets.boxes[..., :2] / 2).clamp(min=cells[0, 2] / 2 + 1e-3)
    candidates = inside(torch.cat([middles - halves, middles + halves], dim=-1), cells[:, :2])
    picture, target, cell = (candidates & (targets.classes >= 0)[..., None]).nonzero(as_tuple=True)

    overlap = scores.new_zeros(candidates.shape)
    alignment = scores.new_zeros(candidates.shape)
    overlaps = complete_iou(targets.boxes[picture, target], boxes[picture, cell]).clamp(min=TINY**0.25)
    own_scores = scores[picture, targets.classes[picture, target], cell]
    overlap[picture, target, cell] = overlaps
    alignment[picture, target, cell] = own_scores**SCORE_POWER * overlaps**OVERLAP_POWER

    best = alignment.topk(min(CELLS_PER_OBJECT, len(cells)), dim=-1).indices
    chosen = torch.zeros_like(candidates).scatter_(-1, best, True) & (alignment > 0)
    # A cell that several objects chose goes to the object that its box overlaps most.
    closest = torch.zeros_like(candidates).scatter_(1, overlap.max(dim=1, keepdim=True).indices, True)
    chosen = torch.where(chosen.sum(dim=1, keepdim=True) > 1, closest, chosen)

    # An object's best cell should score that object's best overlap, and its other cells in proportion.
    alignment, overlap = alignment * chosen, overlap * chosen
    wanted = alignment * overlap.amax(dim=-1, keepdim=True) / (alignment.amax(dim=-1, keepdim=True) + TINY)
    picture, target, cell = chosen.nonzero(as_tuple=True)
    return Assignment(
        picture, cell, targets.boxes[picture, target], targets.classes[picture, target], wanted[picture, target, cell]
    )
