"""What a detector found, and the suppression of its duplicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from eqyolo.errors import EqyoloError
from eqyolo.inference.suppression import survivors

DEFAULT_CONF = 0.25


@dataclass(frozen=True)
class Cell:
    stride: int
    row: int
    col: int

    @property
    def centre(self) -> tuple[float, float]:
        """x and y on the canvas."""
        return (self.col + 0.5) * self.stride, (self.row + 0.5) * self.stride

    def __str__(self) -> str:
        return f"{self.stride},{self.row},{self.col}"


@dataclass(frozen=True)
class Detection:
    box: tuple[float, float, float, float]
    score: float
    label: str
    cell: Cell


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects in the pixels of the turned picture, strongest first. Iterate over it, or use its arrays."""

    boxes: Float[np.ndarray, "box 4"]  # x1, y1, x2, y2
    scores: Float[np.ndarray, " box"]
    classes: Int[np.ndarray, " box"]
    cells: Int[np.ndarray, "box 3"]  # stride, row, col
    octagons: Float[np.ndarray, "box 8"] | None  # Eq-YOLO: how far each object extends in the direction j × 45°
    class_names: tuple[str, ...]
    size: tuple[int, int]  # the turned picture's width and height

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        rows = zip(self.boxes.tolist(), self.scores.tolist(), self.classes.tolist(), self.cells.tolist(), strict=True)
        for box, score, class_index, cell in rows:
            yield Detection(tuple(box), score, self.class_names[class_index], Cell(*cell))

    def __repr__(self) -> str:
        return f"Detections({list(self)})"

    def take(self, chosen: np.ndarray | slice) -> "Detections":
        """Return those that a mask, a slice or an array of indices picks."""
        arrays = self.boxes[chosen], self.scores[chosen], self.classes[chosen], self.cells[chosen]
        octagons = None if self.octagons is None else self.octagons[chosen]
        return Detections(*arrays, octagons, self.class_names, self.size)

    @staticmethod
    def joined(parts: Sequence["Detections"]) -> "Detections":
        names = ("boxes", "scores", "classes", "cells", *(() if parts[0].octagons is None else ("octagons",)))
        arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], **arrays).take(np.argsort(-arrays["scores"], kind="stable"))

    def survivors(self, iou: float) -> Int[np.ndarray, " kept"]:
        """Return the indices of those that no stronger survivor of their class overlaps by more than `iou`."""
        return survivors(self.boxes, self.classes, iou)

    def suppressed(self, iou: float) -> "Detections":
        """Return the survivors."""
        return self.take(self.survivors(iou))

    def clipped(self) -> "Detections":
        """Return them cut to the picture, without those that lie wholly in the padding."""
        boxes = np.minimum(np.maximum(self.boxes, 0), self.size * 2)
        cut, inside = replace(self, boxes=boxes), boxes[:, 2:] > boxes[:, :2]
        return cut if inside.all() else cut.take(inside.all(axis=1))


def check_thresholds(conf: float, iou: float) -> None:
    for name, value in (("score", conf), ("overlap", iou)):
        if not 0 <= value <= 1:
            raise EqyoloError(f"The {name} threshold must lie between 0 and 1, not {value:g}.")
