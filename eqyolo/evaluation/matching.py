"""Which detection answers which label, by COCO's rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.data.labels import Labels
from eqyolo.inference.detections import Boxes, Detections, areas, intersections

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
CHUNK = 512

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


def overlapping_pairs(boxes: Boxes, labels: Labels, at_least: float) -> Pairs:
    """Return the box, the label and the IoU of each pair that overlaps so much. A crowd counts the box's area alone."""
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    by_row = np.argsort(boxes[:, 1])
    for start in range(0, len(boxes), CHUNK):  # band by band, so that a large picture costs no square
        chunk = by_row[start : start + CHUNK]
        some = boxes[chunk]
        near = np.flatnonzero((labels.boxes[:, 3] > some[:, 1].min()) & (labels.boxes[:, 1] < some[:, 3].max()))
        truths = labels.boxes[near].astype(float)
        shared = intersections(some, truths)
        rows, cols = np.nonzero(shared)
        shared, own = shared[rows, cols], areas(some)[rows]
        iou = shared / np.where(labels.crowd[near[cols]], own, own + areas(truths)[cols] - shared)
        enough = iou >= at_least
        found.append((chunk[rows[enough]], near[cols[enough]], iou[enough]))
    box, label, iou = (np.concatenate(column) for column in zip(*found, strict=True))
    return box, label, iou


def match(detections: Detections, labels: Labels) -> Matches:
    """Strongest first, give each detection the free label of its class that it overlaps most."""
    box, label, iou = overlapping_pairs(detections.boxes, labels, IOU_THRESHOLDS[0])
    same_class = detections.classes[box] == labels.classes[label]
    order = np.flatnonzero(same_class)[np.lexsort((-label[same_class], -iou[same_class], box[same_class]))]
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
