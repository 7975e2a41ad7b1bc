"""Task-aligned assignment (Feng et al., TOOD, 2021), as YOLOv8 uses it: which cells answer for which object."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from eqyolo.models.architecture import STRIDES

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


def _cells_within(boxes: Float[Tensor, "box 4"], cells: Float[Tensor, "cell 3"]) -> tuple[Tensor, Tensor]:
    """Return the pairs that `inside` would mark, as box and cell, without trying every cell on every box."""
    strides = cells.new_tensor(STRIDES)[:, None]
    grids = ((cells[-1, :2] + STRIDES[-1] / 2) / strides).long()  # columns and rows; the last cell is the far corner
    edges = boxes[:, None] / strides - 0.5
    first = (edges[..., :2].floor().long() + 1).clamp(min=0)
    spans = (edges[..., 2:].ceil().long().minimum(grids) - first).clamp(min=0)
    origins = grids.prod(dim=1).cumsum(dim=0) - grids.prod(dim=1) + first[..., 1] * grids[:, 0] + first[..., 0]

    block, place = _runs(spans.prod(dim=-1).flatten())  # a block is one box on one grid
    width = spans[..., 0].flatten()[block]
    cell = origins.flatten()[block] + place // width * grids[block % len(STRIDES), 0] + place % width
    return block // len(STRIDES), cell


def _runs(lengths: Int[Tensor, " run"]) -> tuple[Tensor, Tensor]:
    """Lay runs end to end, and return each element's run and its place in it."""
    run = torch.repeat_interleave(lengths)
    return run, torch.arange(len(run), device=run.device) - (lengths.cumsum(dim=0) - lengths)[run]


def _ranks(groups: Int[Tensor, " pair"], values: Float[Tensor, " pair"]) -> Int[Tensor, " pair"]:
    """Return each value's place within its group, from 0 for the largest."""
    by_value = values.argsort(descending=True, stable=True)
    order = by_value[groups[by_value].argsort(stable=True)]
    return torch.empty_like(order).scatter_(0, order, _runs(groups.bincount())[1])


def _group_maxima(groups: Int[Tensor, " pair"], values: Float[Tensor, " pair"], count: int) -> Float[Tensor, " pair"]:
    return values.new_zeros(count).scatter_reduce(0, groups, values, "amax")[groups]


@torch.no_grad()
def assign(
    scores: Float[Tensor, "batch class cell"],
    boxes: Float[Tensor, "batch cell 4"],
    cells: Float[Tensor, "cell 3"],
    targets: Targets,
) -> Assignment:
    """Give each object the cells inside it that already agree with it best, in class and in box."""
    present = targets.classes >= 0
    pictures, truths, classes = present.nonzero()[:, 0], targets.boxes[present], targets.classes[present]
    # A box thinner than the finest stride could fall between all centres, and would never be learnt.
    middles = (truths[:, :2] + truths[:, 2:]) / 2
    halves = ((truths[:, 2:] - truths[:, :2]) / 2).clamp(min=STRIDES[0] / 2 + 1e-3)
    target, cell = _cells_within(torch.cat([middles - halves, middles + halves], dim=-1), cells)
    picture = pictures[target]

    overlap = complete_iou(truths[target], boxes[picture, cell]).clamp(min=TINY**0.25)
    alignment = scores[picture, classes[target], cell] ** SCORE_POWER * overlap**OVERLAP_POWER
    chosen = (_ranks(target, alignment) < CELLS_PER_OBJECT) & (alignment > 0)
    # A cell that several objects chose goes to the object that its box overlaps most.
    place = picture * len(cells) + cell
    claims = place[chosen].bincount(minlength=len(boxes) * len(cells))[place]
    chosen = torch.where(claims > 1, _ranks(place, overlap) == 0, chosen)

    # An object's best cell should score that object's best overlap, and its other cells in proportion.
    target, overlap, alignment = target[chosen], overlap[chosen], alignment[chosen]
    best_overlap, best_alignment = (_group_maxima(target, values, len(truths)) for values in (overlap, alignment))
    wanted = alignment * best_overlap / (best_alignment + TINY)
    return Assignment(picture[chosen], cell[chosen], truths[target], classes[target], wanted)
