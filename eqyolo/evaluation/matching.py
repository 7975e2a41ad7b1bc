"""Which detection answers which label, by COCO's rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.data.labels import Labels
from eqyolo.geometry.boxes import Boxes, box_containment, box_iou
from eqyolo.geometry.neighbours import Indices, neighbours_between
from eqyolo.geometry.rotated import Corners, corners_to_boxes, rotated_containment, rotated_iou
from eqyolo.inference.affine import Affine, transform
from eqyolo.inference.detections import Detections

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
        """Return the matches of several pictures, one after another."""
        names = ("scores", "classes", "label", "excused")
        return Matches(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """Labels as matching needs them: as plain arrays, turned as their picture was.

    Attributes:
        boxes: Upright, as x1, y1, x2, y2.
        classes: Indices into the detections' class names.
        crowd: Marks the regions where a detection is neither right nor wrong.
        corners: Rotated boxes. Without them, all matching is upright.
        oriented: Marks the labels whose corners are known. The others are matched as upright boxes.
        pass_ids: Which pass each belongs to, where several are stacked.
    """

    boxes: Boxes
    classes: Int[np.ndarray, " label"]
    crowd: Bool[np.ndarray, " label"]
    corners: Corners | None = None
    oriented: Bool[np.ndarray, " label"] | None = None
    pass_ids: Int[np.ndarray, " label"] | None = None

    @classmethod
    def of(cls, labels: Labels, matrix: Affine | None = None, rotated: bool = False) -> "GroundTruth":
        """Take a picture's labels, moved by `matrix`, and with their corners if matching is to be `rotated`."""
        boxes = (labels if matrix is None else labels.moved(matrix)).boxes
        if not rotated:
            return cls(boxes, labels.classes, labels.crowd)
        corners = labels.corners if matrix is None else transform(matrix, labels.corners)
        return cls(boxes, labels.classes, labels.crowd, corners, labels.oriented)

    @classmethod
    def stack(cls, passes: Sequence["GroundTruth"]) -> "GroundTruth":
        """Put one pass's labels after another's, numbered as `passes.stack_passes` numbers detections."""
        names = [name for name, array in vars(passes[0]).items() if array is not None]
        arrays = {name: np.concatenate([getattr(part, name) for part in passes]) for name in names}
        return cls(**arrays | {"pass_ids": np.repeat(np.arange(len(passes)), [len(part) for part in passes])})

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: np.ndarray) -> "GroundTruth":
        return GroundTruth(**{name: array[chosen] for name, array in vars(self).items() if array is not None})

    def groups(self, class_count: int) -> Indices:
        """Return the numbers that `Detections.groups` gives to the same class in the same pass."""
        return self.classes if self.pass_ids is None else self.pass_ids * class_count + self.classes


def pair_iou(found: Detections, targets: GroundTruth, box: Indices, label: Indices) -> Float[np.ndarray, " pair"]:
    """Return the IoU of each pair of a detection and a label: rotated where both have corners, and else upright.

    Against a crowd it is the share of the detection that lies in it.
    """
    boxes, truths, crowd = found.boxes[box], targets.boxes[label].astype(float), targets.crowd[label]
    iou = box_iou(boxes, truths)
    if crowd.any():
        iou[crowd] = box_containment(boxes[crowd], truths[crowd])
    if found.corners is not None and targets.corners is not None:
        known = np.ones(len(label), bool) if targets.oriented is None else targets.oriented[label]
        for measure, pairs in ((rotated_iou, known & ~crowd), (rotated_containment, known & crowd)):
            iou[pairs] = measure(found.corners[box[pairs]], targets.corners[label[pairs]])
    return iou


def overlapping_pairs(found: Detections, targets: GroundTruth | Labels, at_least: float) -> Pairs:
    """Return the detection, the label and the `pair_iou` of each pair of one class that overlaps so much."""
    truth = GroundTruth.of(targets) if isinstance(targets, Labels) else targets
    boxes, truths = found.boxes, truth.boxes.astype(float)
    if found.corners is not None and truth.corners is not None:
        boxes, truths = _covering(boxes, found.corners), _covering(truths, truth.corners)
    box, label = neighbours_between(
        boxes,
        found.groups,
        truths,
        truth.groups(len(found.class_names)),
        where=lambda box, label: pair_iou(found, truth, box, label) >= at_least,
    )
    return box, label, pair_iou(found, truth, box, label)


def _covering(boxes: Boxes, corners: Corners) -> Boxes:
    bounds = corners_to_boxes(corners)
    return np.hstack([np.minimum(boxes[:, :2], bounds[:, :2]), np.maximum(boxes[:, 2:], bounds[:, 2:])])


def match(detections: Detections, labels: GroundTruth | Labels) -> Matches:
    """Strongest first, give each detection the free label of its class that it overlaps most.

    Args:
        detections: Under the labels' classes.
        labels: Plain `Labels` are matched as upright boxes.

    Returns:
        Each detection's label at each of the ten IoU thresholds.
    """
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
