"""YOLOv8's loss: complete IoU and distribution focal loss on the assigned cells, cross-entropy on all."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from eqyolo.models.architecture import BINS
from eqyolo.models.decode import boxes_from, expected_distances
from eqyolo.models.detector import Logits
from eqyolo.training.assignment import Targets, assign, complete_iou, inside

OVERLAP_WEIGHT = 7.5
DISTRIBUTION_WEIGHT = 1.5
CLASS_WEIGHT = 2.0  # YOLOv8's 0.5 is made for far longer runs


@dataclass(frozen=True)
class Loss:
    overlap: Tensor
    distribution: Tensor
    classes: Tensor

    @property
    def total(self) -> Tensor:
        return OVERLAP_WEIGHT * self.overlap + DISTRIBUTION_WEIGHT * self.distribution + CLASS_WEIGHT * self.classes


def detection_loss(logits: Logits, cells: Float[Tensor, "cell 3"], targets: Targets) -> Loss:
    class_logits = logits.classes.float()
    with torch.no_grad():
        all_boxes = boxes_from(expected_distances(logits.distances[:, :4].float()).mT, cells)
        matches = assign(class_logits.sigmoid(), all_boxes, cells, targets)
        total_score = matches.scores.sum().clamp(min=1)
        wanted_scores = torch.zeros_like(class_logits)
        wanted_scores[matches.picture, matches.classes, matches.cell] = matches.scores
        counted = ~inside(targets.ignored, cells[:, :2]).any(dim=1)
        counted[matches.picture, matches.cell] = True

    classes = functional.binary_cross_entropy_with_logits(
        class_logits, wanted_scores, counted[:, None].float(), reduction="sum"
    )

    matched_cells = cells[matches.cell]
    matched_logits = logits.distances[matches.picture, :, :, matches.cell][:, :4].float()  # match × side × bin
    boxes = boxes_from(expected_distances(matched_logits.mT).reshape(-1, 4), matched_cells)
    overlap = ((1 - complete_iou(boxes, matches.boxes)) * matches.scores).sum()

    centres, strides = matched_cells[:, :2], matched_cells[:, 2:]
    distances = torch.cat([centres - matches.boxes[:, :2], matches.boxes[:, 2:] - centres], dim=1) / strides
    bins = torch.arange(BINS, device=cells.device)
    two_nearest_bins = (1 - (distances.clamp(0, BINS - 1.01)[..., None] - bins).abs()).clamp(min=0)
    cross_entropy = -(two_nearest_bins * matched_logits.log_softmax(dim=-1)).sum(dim=-1).mean(dim=-1)
    distribution = (cross_entropy * matches.scores).sum()
    return Loss(overlap / total_score, distribution / total_score, classes / total_score)
