"""Suppression among very many boxes. AP needs all that score above 0.001, which can be ten thousand in one pass."""

import numpy as np
from jaxtyping import Int

from eqyolo.inference.detections import Boxes, Detections, areas

FEW = 1000  # up to here, comparing every pair is faster
BAND = 128


class ManyDetections(Detections):
    """Has the same survivors, but finds them by comparing neighbours alone."""

    def survivors(self, iou: float) -> Int[np.ndarray, " kept"]:
        if len(self) <= FEW:
            return super().survivors(iou)
        stronger, weaker = _rivals(self.boxes, self.classes, iou)
        order, alive = np.argsort(stronger), bytearray([1]) * len(self)
        for winner, loser in zip(stronger[order].tolist(), weaker[order].tolist(), strict=True):
            if alive[winner]:
                alive[loser] = 0
        return np.flatnonzero(np.frombuffer(alive, bool))


def _rivals(boxes: Boxes, classes: np.ndarray, iou: float) -> tuple[np.ndarray, np.ndarray]:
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
    first, second = boxes[stronger], boxes[weaker]
    sides = (np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])).clip(0)
    shared = sides[:, 0] * sides[:, 1]
    rival = (shared > iou * (areas(first) + areas(second) - shared)) & (classes[stronger] == classes[weaker])
    return stronger[rival], weaker[rival]
