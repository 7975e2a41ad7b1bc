"""YOLOv8's loss: complete IoU and distribution focal loss on the assigned cells, cross-entropy on all.

An oriented network adds a term for its rectangles.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from eqyolo.geometry.decode import boxes_from_distances, place_rectangles, rectangle_corners
from eqyolo.models.detector import Head, Logits
from eqyolo.training.assignment import Assignment, Targets, assign, inside
from eqyolo.training.overlap import complete_iou, in_frame, rectangle_iou

OVERLAP_WEIGHT = 7.5
DISTRIBUTION_WEIGHT = 1.5
CLASS_WEIGHT = 2.0  # YOLOv8's 0.5 is made for far longer runs
RECTANGLE_WEIGHT = 7.5
UPRIGHT_SHARE = 0.3  # of the upright terms' weight, on an object that has a rectangle
GUIDE_WEIGHT = 0.25  # of a rectangle's errors in centre, sides and axis, beside 1 − IoU
SQUARENESS = 8  # an axis that is 90° off costs this × log(length / width), up to the full 2 from a ratio of 1.28


@dataclass(frozen=True)
class Loss:
    """The terms of a batch's loss, before their weights: complete IoU, DFL, cross-entropy, and the rotated boxes'."""

    overlap: Tensor
    distribution: Tensor
    classes: Tensor
    rectangles: Tensor

    @property
    def total(self) -> Tensor:
        """The weighted sum, which training minimises."""
        upright = OVERLAP_WEIGHT * self.overlap + DISTRIBUTION_WEIGHT * self.distribution
        return upright + CLASS_WEIGHT * self.classes + RECTANGLE_WEIGHT * self.rectangles


def detection_loss(head: Head, logits: Logits, cells: Float[Tensor, "cell 3"], targets: Targets) -> Loss:
    """Return a batch's loss.

    Args:
        head: Any of the network's heads, to decode with.
        logits: The network's output.
        cells: Each cell's centre and stride.
        targets: The batch's objects.
    """
    logits = Logits(logits.distances[:, :4], logits.classes.float(), logits.rectangles)
    with torch.no_grad():
        boxes, rectangles = _decoded(head, logits, cells)
        matches = assign(logits.classes.sigmoid(), boxes, rectangles, cells, targets)
        total_score = matches.scores.sum().clamp(min=1)
        wanted_scores = torch.zeros_like(logits.classes)
        wanted_scores[matches.picture, matches.classes, matches.cell] = matches.scores
        counted = ~inside(targets.ignored, cells[:, :2]).any(dim=1)[:, None] & targets.labelled[..., None]
        counted[matches.picture, :, matches.cell] = True
    classes = functional.binary_cross_entropy_with_logits(
        logits.classes, wanted_scores, counted.float(), reduction="sum"
    )

    # The matched cells of all pictures, laid out as the cells of one.
    matched = Logits(
        *(None if part is None else part[matches.picture, ..., matches.cell].movedim(0, -1)[None] for part in logits)  # type: ignore[arg-type]
    )
    cells, weights = cells[matches.cell], matches.scores / total_score * ~matches.estimated
    boxes, rectangles = _decoded(head, matched, cells)
    rectangle_loss = classes.new_zeros(())
    if rectangles is not None:
        assert matched.rectangles is not None
        given = matches.rectangles[:, 2] > 0
        losses = _rectangle_losses(rectangles[0], matched.rectangles[0, 4:].T.float(), matches)
        rectangle_loss = losses @ (matches.scores / total_score * (given | ~matches.estimated))
        weights = torch.where(given, UPRIGHT_SHARE * weights, weights)
    distances = torch.cat([cells[:, :2] - matches.boxes[:, :2], matches.boxes[:, 2:] - cells[:, :2]], 1) / cells[:, 2:]
    overlap = (1 - complete_iou(boxes[0], matches.boxes)) @ weights
    distribution = _distribution_focal_losses(matched.distances[0].float(), head.bin_values[0], distances.T) @ weights
    return Loss(overlap, distribution, classes / total_score, rectangle_loss)


def _decoded(head: Head, logits: Logits, cells: Float[Tensor, "cell 3"]) -> tuple[Tensor, Tensor | None]:
    """Return the boxes and any rectangles in pixels, cell by cell."""
    outputs = head.decode(Logits(*(None if part is None else part.float() for part in logits)))  # type: ignore[arg-type]
    place = cells[:, :2], cells[:, 2:], torch
    rectangles = None if outputs.rectangles is None else place_rectangles(outputs.rectangles.mT, *place)
    return boxes_from_distances(outputs.distances.mT, *place), rectangles


def _distribution_focal_losses(
    logits: Float[Tensor, "4 bin match"], values: Float[Tensor, " bin"], distances: Float[Tensor, "4 match"]
) -> Float[Tensor, " match"]:
    """Cross-entropy against the two bins round each true distance, shared so that their mean is that distance.

    A head without bins gets the absolute error.
    """
    if len(values) == 1:
        return (logits[:, 0] + values - distances).abs().mean(dim=0)
    distances = distances.clamp(values[0], values[-1] - 0.01)[:, None].contiguous()
    above = torch.bucketize(distances, values, right=True)
    share = (distances - values[above - 1]) / (values[above] - values[above - 1])
    log_odds = logits.log_softmax(dim=1)
    return -torch.lerp(log_odds.gather(1, above - 1), log_odds.gather(1, above), share)[:, 0].mean(dim=0)


def _rectangle_losses(
    found: Float[Tensor, "match 5"], axes: Float[Tensor, "match 2"], matches: Assignment
) -> Float[Tensor, " match"]:
    given, boxes = matches.rectangles[:, 2] > 0, matches.boxes
    rotated, losses = given & ~matches.estimated, found.new_zeros(len(found))
    upright = functional.pad(torch.cat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], dim=1), (0, 1))
    labels = torch.where(given[:, None], matches.rectangles, upright)
    losses[rotated] = _against_rectangles(found[rotated], axes[rotated], labels[rotated])
    losses[~rotated] = _against_bounds(found[~rotated], labels[~rotated])
    return losses


def _against_rectangles(
    found: Float[Tensor, "match 5"], axes: Float[Tensor, "match 2"], truths: Float[Tensor, "match 5"]
) -> Float[Tensor, " match"]:
    """Return 1 − IoU, plus distances in centre, sides and axis, which still guide where the IoU is flat."""
    centre = (in_frame(found[:, None, :2], truths)[:, 0] / truths[:, 2:4]).norm(dim=1)
    sides = (found[:, 2:4] / truths[:, 2:4]).log().abs().mean(dim=1)
    true_axes = torch.stack([(2 * truths[:, 4]).cos(), (2 * truths[:, 4]).sin()], dim=1)
    # Either side of a square may be its length, so there the axis may also be a quarter turn off.
    elongation = (truths[:, 2] / truths[:, 3]).log()
    axis = torch.minimum((axes - true_axes).norm(dim=1), (axes + true_axes).norm(dim=1) + SQUARENESS * elongation)
    return 1 - rectangle_iou(found, truths) + GUIDE_WEIGHT * (centre + sides + axis)


def _against_bounds(found: Float[Tensor, "match 5"], bounds: Float[Tensor, "match 5"]) -> Float[Tensor, " match"]:
    """An upright label, turned with its crop, gives a rectangle's centre and bounds its span, as in H2RBox (2023).

    The object lies between the rectangle and the ellipse within it. So the rectangle must reach the label's sides, and
    the ellipse must not pass them. Holding the corners inside too would shrink every diagonal object.
    """
    corners, sizes = in_frame(rectangle_corners(found, torch), bounds), bounds[:, 2:4].clamp(min=1)
    edges = corners[:, 1:3] - corners[:, :2]
    short, long = (sizes / edges.abs().sum(dim=1)).log().relu(), (edges.norm(dim=1) / sizes).log().relu()
    return (short + long).mean(dim=1) + (corners.mean(dim=1) / sizes).norm(dim=1)
