"""What a detector found, and the suppression of its duplicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from eqyolo.errors import EqyoloError
from eqyolo.inference.suppression import survivors

DEFAULT_CONF = 0.25

Boxes = Float[np.ndarray, "box 4"]  # x1, y1, x2, y2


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

    boxes: Boxes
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
        return replace(self, **{name: values[chosen] for name, values in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        names = ("boxes", "scores", "classes", "cells", "octagons")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @staticmethod
    def joined(parts: Sequence["Detections"]) -> "Detections":
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._arrays()
        }
        return replace(parts[0], **arrays).take(np.argsort(-arrays["scores"], kind="stable"))

    def survivors(self, iou: float) -> Int[np.ndarray, " kept"]:
        """Return the indices of those that no stronger survivor of their class overlaps by more than `iou`."""
        return survivors(self.boxes, self.classes, iou)

    def clipped(self) -> "Detections":
        """Return them cut to the picture, without those that lie wholly in the padding."""
        boxes = np.clip(self.boxes, 0, self.size * 2)
        return replace(self, boxes=boxes).take((boxes[:, 2:] > boxes[:, :2]).all(axis=1))


def check_thresholds(conf: float, iou: float) -> None:
    for name, value in (("score", conf), ("overlap", iou)):
        if not 0 <= value <= 1:
            raise EqyoloError(f"The {name} threshold must lie between 0 and 1, not {value:g}.")


def areas(boxes: Boxes) -> Float[np.ndarray, " box"]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def overlaps(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    """Return the intersection over union of every pair."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)
