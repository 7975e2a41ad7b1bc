"""Non-maximum suppression, upright and rotated, at a cost that grows with the number of boxes and not its square.

Boxes come strongest first. Each has a group, usually its class, and suppresses only within it.
"""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from eqyolo.geometry.boxes import Boxes, PerBox, box_iou
from eqyolo.geometry.decode import rectangles_from_corners
from eqyolo.geometry.neighbours import Indices, neighbours
from eqyolo.geometry.rotated import Corners, corners_to_boxes, rotated_iou

FEW = 600  # up to here, comparing every pair of upright boxes is faster
LAZY_ROUNDS = 3
FEW_PAIRS = 500  # another round would cost more than their IoUs


def nms(boxes: Boxes, groups: Indices, iou: float) -> Indices:
    """Greedy NMS of upright boxes.

    Args:
        boxes: x1, y1, x2, y2, strongest first.
        groups: A number from 0 up for each box.
        iou: A box goes if its IoU with a stronger one that stays is above this.

    Returns:
        The indices of the boxes that stay, in order.
    """
    if len(boxes) < 2 or iou >= 1:
        return np.arange(len(boxes))
    if len(boxes) <= FEW:
        xywh: Any = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1, dtype=float)
        xywh[:, 0] += groups * (np.ptp(boxes) + 1.0)  # moves the groups apart
        rank: Any = np.arange(len(boxes), 0, -1, dtype=np.float32)
        return np.asarray(cv2.dnn.NMSBoxes(xywh, rank, 0, iou), int)
    pairs = neighbours(_shrunk(boxes, iou), groups, where=lambda one, other: box_iou(boxes[one], boxes[other]) > iou)
    return _greedy(np.ones(len(boxes), bool), np.minimum(*pairs), np.maximum(*pairs))


def rotated_nms(corners: Corners, groups: Indices, iou: float) -> Indices:
    """Greedy NMS of rotated boxes, by their exact IoU.

    Args:
        corners: Rectangles or parallelograms, strongest first.
        groups: A number from 0 up for each box.
        iou: A box goes if its IoU with a stronger one that stays is above this.

    Returns:
        The indices of the boxes that stay, in order.
    """
    if len(corners) < 2 or iou >= 1:
        return np.arange(len(corners))
    pairs = neighbours(_shrunk(corners_to_boxes(corners), iou), groups, where=lambda one, _: np.ones(len(one), bool))
    stronger, weaker, kept = np.minimum(*pairs), np.maximum(*pairs), np.ones(len(corners), bool)
    # A box with no stronger neighbour stays. Its pairs go first, since the boxes that it removes need no more IoUs.
    for _ in range(LAZY_ROUNDS):
        if len(weaker) <= FEW_PAIRS:
            break
        contested = np.zeros(len(corners), bool)
        contested[weaker] = True
        due = ~contested[stronger]
        kept[weaker[due][rotated_iou(corners[stronger[due]], corners[weaker[due]]) > iou]] = False
        left = ~due & kept[stronger] & kept[weaker]
        stronger, weaker = stronger[left], weaker[left]
    over = rotated_iou(corners[stronger], corners[weaker]) > iou
    return _greedy(kept, stronger[over], weaker[over])


def fast_nms_probiou(corners: Corners, groups: Indices, threshold: float) -> Indices:
    """Fast NMS by ProbIoU, with which Ultralytics' oriented models are trained to be read.

    ProbIoU (Murrugarra-Llerena et al., 2021) is 1 less the Hellinger distance between two Gaussians that have the
    boxes' means and covariances. In Fast NMS (Bolya et al., 2019), a box that is suppressed still suppresses others.

    Args:
        corners: Rectangles, strongest first.
        groups: A number from 0 up for each box.
        threshold: A box goes if its ProbIoU with any stronger one is above this.

    Returns:
        The indices of the boxes that stay, in order.
    """
    if len(corners) < 2 or threshold >= 1:
        return np.arange(len(corners))
    gaussians = _gaussians(corners)
    limit = -np.log1p(-((1 - max(threshold, 1e-6)) ** 2))  # the Bhattacharyya distance at which ProbIoU = threshold
    reach = 2 * np.sqrt(limit * gaussians[2:4])  # since that distance is at least dx² / (4 (σ₁ + σ₂)²)
    pairs = neighbours(
        np.concatenate([gaussians[:2] - reach, gaussians[:2] + reach]).T,
        groups,
        where=lambda one, other: _bhattacharyya(gaussians[:, one], gaussians[:, other]) < limit,
    )
    kept = np.ones(len(corners), bool)
    kept[np.maximum(*pairs)] = False
    return np.flatnonzero(kept)


def _shrunk(boxes: Boxes, iou: float) -> Boxes:
    """Return boxes that still touch wherever their IoU, or that of the rectangles that they bound, is above `iou`.

    With centres a share u of their summed half-widths apart, the IoU is at most (1 − u) / (1 + u).
    """
    sizes = boxes[:, 2:] - boxes[:, :2]
    return boxes + np.hstack([sizes, -sizes]) * (iou / (1 + iou))


def _greedy(kept: np.ndarray, stronger: Indices, weaker: Indices) -> Indices:
    """Go through pairs that overlap too much, strongest first, and return the indices that stay."""
    order, alive = np.argsort(stronger), bytearray(kept.tobytes())
    for winner, loser in zip(stronger[order].tolist(), weaker[order].tolist(), strict=True):
        if alive[winner]:
            alive[loser] = 0
    return np.flatnonzero(np.frombuffer(alive, bool))


def _gaussians(corners: Corners) -> Float[np.ndarray, "6 box"]:
    """Return each box's mean x and y, its variances in x and y, their covariance, and the root of the determinant."""
    x, y, length, width, angle = rectangles_from_corners(corners).T
    along, across = np.maximum(length, 1e-3) ** 2 / 12, np.maximum(width, 1e-3) ** 2 / 12
    cos, sin = np.cos(angle), np.sin(angle)
    xx, yy = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2
    return np.stack([x, y, xx, yy, (across - along) * cos * sin, np.sqrt(along * across)])


def _bhattacharyya(first: Float[np.ndarray, "6 pair"], second: Float[np.ndarray, "6 pair"]) -> PerBox:
    (dx, dy), (xx, yy, xy) = first[:2] - second[:2], (first[2:5] + second[2:5]) / 2
    determinant = np.maximum(xx * yy - xy**2, 1e-30)
    mahalanobis = (yy * dx**2 + xx * dy**2 - 2 * xy * dx * dy) / determinant
    return mahalanobis / 8 + np.log(determinant / (first[5] * second[5])) / 2
