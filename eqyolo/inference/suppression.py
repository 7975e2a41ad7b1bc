"""Non-maximum suppression whose cost grows with the number of boxes, not with its square."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, Int

from eqyolo.inference.boxes import overlaps
from eqyolo.inference.neighbours import neighbours

FEW = 600  # up to here, comparing every pair is faster


def survivors(
    boxes: Float[np.ndarray, "box 4"], classes: Int[np.ndarray, " box"], iou: float
) -> Int[np.ndarray, " kept"]:
    """Return the indices of the boxes that no earlier survivor of their class overlaps by more than `iou`."""
    if len(boxes) < 2:
        return np.arange(len(boxes))
    sizes = boxes[:, 2:] - boxes[:, :2]
    if len(boxes) <= FEW:
        corners_and_sizes: Any = np.concatenate([boxes[:, :2], sizes], axis=1, dtype=float)
        corners_and_sizes[:, 0] += classes * (np.ptp(boxes) + 1)  # classes lie apart
        rank: Any = np.arange(len(boxes), 0, -1, dtype=np.float32)
        return np.asarray(cv2.dnn.NMSBoxes(corners_and_sizes, rank, 0, iou), int)

    # Two boxes can overlap so much only if they still touch when both are shrunk by this much.
    shrunk = boxes + np.hstack([sizes, -sizes]) * (iou / (1 + iou))
    pairs = neighbours(shrunk, classes, where=lambda one, other: overlaps(boxes[one], boxes[other]) > iou)
    stronger, weaker = np.minimum(*pairs), np.maximum(*pairs)
    order, alive = np.argsort(stronger), bytearray([1]) * len(boxes)
    for winner, loser in zip(stronger[order].tolist(), weaker[order].tolist(), strict=True):
        if alive[winner]:
            alive[loser] = 0
    return np.flatnonzero(np.frombuffer(alive, bool))
