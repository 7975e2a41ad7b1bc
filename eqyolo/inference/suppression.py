"""Non-maximum suppression whose cost grows with the number of boxes, not with its square."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, Int

FEW = 1000  # up to here, comparing every pair is faster
BAND = 128


def survivors(
    boxes: Float[np.ndarray, "box 4"], classes: Int[np.ndarray, " box"], iou: float
) -> Int[np.ndarray, " kept"]:
    """Return the indices of the boxes that no earlier survivor of their class overlaps by more than `iou`."""
    if len(boxes) <= FEW:
        corners_and_sizes: Any = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        rank: Any = np.arange(len(boxes), 0, -1, dtype=np.float32)
        kept = [np.zeros(0, int)]
        for class_index in np.unique(classes):
            members = np.flatnonzero(classes == class_index)
            kept.append(members[np.asarray(cv2.dnn.NMSBoxes(corners_and_sizes[members], rank[members], 0, iou), int)])
        return np.sort(np.concatenate(kept))
    stronger, weaker = _rivals(boxes, classes, iou)
    order, alive = np.argsort(stronger), bytearray([1]) * len(boxes)
    for winner, loser in zip(stronger[order].tolist(), weaker[order].tolist(), strict=True):
        if alive[winner]:
            alive[loser] = 0
    return np.flatnonzero(np.frombuffer(alive, bool))


def _rivals(boxes: np.ndarray, classes: np.ndarray, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the earlier and the later of each pair of one class that overlaps by more than `iou`."""
    # Two boxes can overlap so much only if they still touch when both are shrunk by this factor.
    centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2 * (1 - iou) / (1 + iou)
    centres[:, 1] += classes * np.ptp(boxes)  # classes lie apart
    order = np.argsort(centres[:, 1] - reach[:, 1])
    (left, top), (right, bottom) = (np.ascontiguousarray(edge[order].T) for edge in (centres - reach, centres + reach))
    pairs = []
    for start in range(0, len(boxes), BAND):
        band = slice(start, start + BAND)
        near = slice(start, max(int(np.searchsorted(top, bottom[band].max())), start + 1))
        touch = (left[band, None] < right[near]) & (right[band, None] > left[near]) & (bottom[band, None] > top[near])
        rows, cols = np.divmod(np.flatnonzero(touch), touch.shape[1])
        pairs.append(order[start + np.stack([rows, cols])[:, rows < cols]])
    stronger, weaker = np.sort(np.hstack(pairs), axis=0)
    first, second, areas = boxes[stronger], boxes[weaker], (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    sides = (np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])).clip(0)
    shared = sides[:, 0] * sides[:, 1]
    rival = (shared > iou * (areas[stronger] + areas[weaker] - shared)) & (classes[stronger] == classes[weaker])
    return stronger[rival], weaker[rival]
