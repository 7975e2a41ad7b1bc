"""Task-aligned assignment (Feng et al., TOOD, 2021), as YOLOv8 uses it: which cells answer for which object."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from eqyolo.models.architecture import STRIDES
from eqyolo.training.overlap import TINY, complete_iou, in_frame, rectangle_iou

CELLS_PER_OBJECT = 10
SCORE_POWER = 0.5
OVERLAP_POWER = 6.0
# Pixels. A thinner label and its cells' boxes are padded by the same amount before their IoU is taken. Otherwise half a
# pixel of error would halve the score that those cells learn.
THIN = 10
LEAST_REACH = 0.71 * STRIDES[0]  # a circle of this radius holds a cell's centre, wherever it lies


@dataclass(frozen=True)
class Targets:
    """A batch's objects, padded to one length."""

    boxes: Float[Tensor, "batch object 4"]
    classes: Int[Tensor, "batch object"]  # -1 for padding
    rectangles: Float[Tensor, "batch object 5"]  # all 0 where a label gives none
    estimated: Bool[Tensor, "batch object"]  # an upright label, turned obliquely: its rectangle only bounds the object
    ignored: Float[Tensor, "batch region 4"]  # crowds and slivers of cut objects: neither object nor background
    labelled: Bool[Tensor, "batch class"]  # the classes that each picture's data set labels

    def to(self, device: torch.device) -> "Targets":
        """Return the same targets on a device."""
        return Targets(*(tensor.to(device) for tensor in vars(self).values()))


@dataclass(frozen=True)
class Assignment:
    """One entry for each cell that answers for an object."""

    picture: Int[Tensor, " match"]
    cell: Int[Tensor, " match"]
    boxes: Float[Tensor, "match 4"]
    rectangles: Float[Tensor, "match 5"]
    estimated: Bool[Tensor, " match"]
    classes: Int[Tensor, " match"]
    scores: Float[Tensor, " match"]  # the score that the cell should give


def inside(boxes: Float[Tensor, "batch box 4"], centres: Float[Tensor, "cell 2"]) -> Bool[Tensor, "batch box cell"]:
    """Mark, for each box, the cells whose centres lie strictly within it."""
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
    """For lengths (2, 3), return each element's run (0, 0, 1, 1, 1) and its place in that run (0, 1, 0, 1, 2)."""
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
    rectangles: Float[Tensor, "batch cell 5"] | None,
    cells: Float[Tensor, "cell 3"],
    targets: Targets,
) -> Assignment:
    """Give each object the cells inside it that already agree with it best, in class and in box.

    Where both network and label give a rectangle, inside and agreement go by that: the upright boxes of a diagonal
    row of cars cover each other.
    """
    present = targets.classes >= 0
    pictures, truths, classes = present.nonzero()[:, 0], targets.boxes[present], targets.classes[present]
    # Each box is widened to LEAST_REACH, so a thin one holds a cell's centre, or both if it lies between two.
    middles = (truths[:, :2] + truths[:, 2:]) / 2
    halves = ((truths[:, 2:] - truths[:, :2]) / 2).clamp(min=LEAST_REACH)
    target, cell = _cells_within(torch.cat([middles - halves, middles + halves], dim=-1), cells)
    true_rectangles = targets.rectangles[present]
    if rectangles is not None:
        frames = true_rectangles[target]
        reach = (frames[:, 2:4] / 2).clamp(min=LEAST_REACH)
        within = (in_frame(cells[cell, None, :2], frames)[:, 0].abs() < reach).all(dim=1) | (frames[:, 2] == 0)
        target, cell = target[within], cell[within]
    picture = pictures[target]

    # An estimated box is first averaged with the cell's, so that the estimate's error lowers the cell's score less.
    estimated, found = targets.estimated[present], boxes[picture, cell]
    growth = (THIN - (truths[:, 2:] - truths[:, :2])).clamp(min=0)[target] / 2
    growth = torch.cat([-growth, growth], dim=1)
    overlap = complete_iou(truths[target].lerp(found, 0.5 * estimated[target, None]) + growth, found + growth)
    if rectangles is not None:
        rotated = (true_rectangles[target, 2] > 0) & ~estimated[target]
        overlap[rotated] = rectangle_iou(rectangles[picture, cell][rotated], true_rectangles[target[rotated]])
    overlap = overlap.clamp(min=TINY**0.25)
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
    labels = truths[target], true_rectangles[target], estimated[target], classes[target]
    return Assignment(picture[chosen], cell[chosen], *labels, wanted)
