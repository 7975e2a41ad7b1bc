"""Which detection answers which label, by COCO's rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.data.labels import Labels
from eqyolo.inference.boxes import areas, intersections
from eqyolo.inference.detections import Detections
from eqyolo.inference.neighbours import Indices, neighbours_between

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)

Pairs = tuple[Int[np.ndarray, " pair"], Int[np.ndarray, " pair"], Float[np.ndarray, " pair"]]


@dataclass(frozen=True, eq=False)
class Matches:
    """Detections, each marked right, wrong or neither at the ten IoU thresholds."""

    scores: Float[np.ndarray, " detection"]
    classes: Int[np.ndarray, " detection"]
    label: Int[np.ndarray, "detection threshold"]  # the label that it answers, or -1
    excused: Bool[np.ndarray, "detection threshold"]  # it lies on a crowd

    @staticmethod
    def joined(parts: Sequence["Matches"]) -> "Matches":
        names = ("scores", "classes", "label", "excused")
        return Matches(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def overlapping_pairs(found: Detections, labels: Labels, at_least: float) -> Pairs:
    """Return the box, the label and the IoU of each pair of one class that overlaps so much.

    Against a crowd, the box's own area stands for the union.
    """
    truths = labels.boxes.astype(float)

    def iou(box: Indices, label: Indices) -> Float[np.ndarray, " pair"]:
        boxes, others = found.boxes[box], truths[label]
        shared, own = intersections(boxes, others), areas(boxes)
        return shared / np.maximum(np.where(labels.crowd[label], own, own + areas(others) - shared), 1e-12)

    pairs = neighbours_between(found.boxes, found.classes, truths, labels.classes, lambda *pair: iou(*pair) >= at_least)
    return *pairs, iou(*pairs)


def match(detections: Detections, labels: Labels) -> Matches:
    """Strongest first, give each detection the free label of its class that it overlaps most."""
    box, label, iou = overlapping_pairs(detections, labels, IOU_THRESHOLDS[0])
    order = np.lexsort((-label, -iou, box))
    box, label, iou = box[order], label[order], iou[order]
    crowd = labels.crowd[label]

    answered = np.full((len(detections), len(IOU_THRESHOLDS)), -1, np.int32)
    excused = np.zeros(answered.shape, bool)
    for column, threshold in enumerate(IOU_THRESHOLDS):
        usable = (iou >= threshold) & ~crowd
        label_of: dict[int, int] = {}
        taken = set()
        for one_box, one_label in zip(box[usable].tolist(), label[usable].tolist(), strict=True):
            if one_box not in label_of and one_label not in taken:
                label_of[one_box] = one_label
                taken.add(one_label)
        answered[list(label_of), column] = list(label_of.values())
        excused[box[(iou >= threshold) & crowd], column] = True
    return Matches(detections.scores.astype(np.float32), detections.classes, answered, excused & (answered < 0))
