"""What a detector found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from eqyolo.data.labels import moved_boxes
from eqyolo.errors import EqyoloError
from eqyolo.geometry.nms import nms, rotated_nms
from eqyolo.geometry.rotated import axis_angle
from eqyolo.inference.affine import Affine, Size, transform

DEFAULT_CONF = 0.25
ARRAYS = ("boxes", "scores", "classes", "cells", "octagons", "corners", "pass_ids")  # the fields with a row for a box
SHOWN_CLASSES = 5
SHOWN_ROWS = 12


@dataclass(frozen=True)
class Cell:
    """A place on one of a network's grids.

    Attributes:
        stride: The grid, by the side of its cells in the model's pixels.
        row: Counted from the top of the canvas.
        col: Counted from its left.
    """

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
    """One object, as iterating over `Detections` gives it.

    Attributes:
        box: x1, y1, x2, y2 in the turned picture's pixels.
        score: From 0 to 1.
        label: The name of its class.
        cell: The cell that found it, or None if the model shows no cells.
        corners: Its rotated box as four points, or None if the model is not oriented.
    """

    box: tuple[float, float, float, float]
    score: float
    label: str
    cell: Cell | None
    corners: tuple[tuple[float, float], ...] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """Objects in the pixels of the turned picture, strongest first. Iterate over it, or use its arrays.

    Attributes:
        boxes: Upright boxes, as x1, y1, x2, y2.
        scores: From 0 to 1.
        classes: Indices into `class_names`.
        cells: The stride, row and column of the cell that found each, or None if the model shows no cells.
        octagons: How far each object extends in the direction j × 45°. Only from one pass of an upright Eq-YOLO.
        class_names: The model's classes.
        size: The turned picture's width and height.
        corners: Rotated boxes, exactly where the model is oriented. They may reach beyond the picture.
        pass_ids: Which pass each came from, where `passes.stack_passes` has put several together.
    """

    boxes: Float[np.ndarray, "box 4"]
    scores: Float[np.ndarray, " box"]
    classes: Int[np.ndarray, " box"]
    cells: Int[np.ndarray, "box 3"] | None
    octagons: Float[np.ndarray, "box 8"] | None
    class_names: tuple[str, ...]
    size: Size
    corners: Float[np.ndarray, "box 4 2"] | None = None
    pass_ids: Int[np.ndarray, " box"] | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        cells = [None] * len(self) if self.cells is None else [Cell(*cell) for cell in self.cells.tolist()]
        corners = [None] * len(self) if self.corners is None else self.corners.tolist()
        rows = zip(self.boxes.tolist(), self.scores.tolist(), self.classes.tolist(), cells, corners, strict=True)
        for box, score, index, cell, points in rows:
            yield Detection(tuple(box), score, self.class_names[index], cell, points and tuple(map(tuple, points)))

    def __repr__(self) -> str:
        return f"Detections({self._summary()})"

    def _summary(self) -> str:
        counts = np.bincount(self.classes)
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        named = [f"{counts[index]:,} × {self.class_names[index]!r}" for index in commonest[:SHOWN_CLASSES]]
        listed = ": " + ", ".join(named + ["…"] * (len(commonest) > SHOWN_CLASSES)) if named else ""
        return f"{len(self):,}{'' if self.corners is None else ' oriented'} in {self.size[0]}×{self.size[1]}{listed}"

    def _repr_html_(self) -> str:
        """The table that a notebook shows."""
        top = self.take(slice(SHOWN_ROWS))
        columns = {"class": [each.label for each in top], "score": [f"{score:.2f}" for score in top.scores]}
        for name, edge in zip(("x1", "y1", "x2", "y2"), top.boxes.T, strict=True):
            columns[name] = [f"{value:.1f}" for value in edge]
        if top.corners is not None:
            columns["axis"] = [f"{angle:.0f}°" for angle in axis_angle(top.corners)]
        if top.cells is not None:
            columns["cell"] = [str(each.cell) for each in top]
        rows = ["".join(f"<th>{name}</th>" for name in columns)]
        rows += ["".join(f"<td>{escape(text)}</td>" for text in row) for row in zip(*columns.values(), strict=True)]
        if len(self) > len(top):
            rows.append(f'<td colspan="{len(columns)}">and {len(self) - len(top):,} more</td>')
        return f"<table><caption>{escape(self._summary())}</caption><tr>{'</tr><tr>'.join(rows)}</tr></table>"

    @property
    def groups(self) -> Int[np.ndarray, " box"]:
        """A number that boxes share where they may suppress or match each other: one class in one pass."""
        return self.classes if self.pass_ids is None else self.pass_ids * len(self.class_names) + self.classes

    def take(self, chosen: np.ndarray | slice) -> "Detections":
        """Select some of the detections.

        Args:
            chosen: A mask, a slice or an array of indices.

        Returns:
            Those that it picks, in its order.
        """
        fields = vars(self)
        return Detections(**fields | {name: fields[name][chosen] for name in ARRAYS if fields[name] is not None})

    @staticmethod
    def concatenated(parts: Sequence["Detections"]) -> "Detections":
        """Put several sets of detections one after another, without sorting them.

        Args:
            parts: At least one. The first gives the class names and the picture's size.

        Returns:
            All their boxes. An optional array stays if every part that has boxes has it.
        """
        full = [part for part in parts if len(part)] or parts
        arrays: dict[str, Any] = {}
        for name in ARRAYS:
            columns = [getattr(part, name) for part in full]
            arrays[name] = None if any(column is None for column in columns) else np.concatenate(columns)
        return replace(parts[0], **arrays)

    @staticmethod
    def joined(parts: Sequence["Detections"]) -> "Detections":
        """Merge several sets of detections, and sort them by score.

        Args:
            parts: As for `concatenated`.

        Returns:
            All their boxes, strongest first.
        """
        every = Detections.concatenated(parts)
        return every.take(np.argsort(-every.scores, kind="stable"))

    def with_nms(self, iou: float) -> "Detections":
        """Run greedy NMS within each class, by rotated IoU if there are corners.

        Args:
            iou: A box goes if its IoU with a stronger one that stays is above this.

        Returns:
            The detections that stay, strongest first.
        """
        if self.corners is None:
            return self.take(nms(self.boxes, self.groups, iou))
        return self.take(rotated_nms(self.corners, self.groups, iou))

    def clipped(self) -> "Detections":
        """Cut the upright boxes to the picture. Corners stay whole.

        Returns:
            The detections, less those that lie wholly outside it.
        """
        boxes = np.minimum(np.maximum(self.boxes, 0), self.size * 2)
        cut, inside = replace(self, boxes=boxes), boxes[:, 2:] > boxes[:, :2]
        return cut if inside.all() else cut.take(inside.all(axis=1))

    def upright(self) -> "Detections":
        """Drop the rotated boxes.

        Returns:
            The same detections with no `corners`, so that NMS and matching go by their upright boxes.
        """
        return replace(self, corners=None)

    def scaled(self, zoom: float) -> "Detections":
        """Follow the picture through a resize.

        Args:
            zoom: The factor that it is resized by.

        Returns:
            The detections in the resized picture's pixels, with their cells as they were.
        """
        octagons, corners = (None if part is None else part * zoom for part in (self.octagons, self.corners))
        size = max(round(self.size[0] * zoom), 1), max(round(self.size[1] * zoom), 1)
        return replace(self, boxes=self.boxes * zoom, octagons=octagons, corners=corners, size=size)

    def moved(self, matrix: Affine, size: Size) -> "Detections":
        """Follow the picture through an affine map.

        Args:
            matrix: The map. Corners move exactly, and upright boxes as their inscribed ellipses do.
            size: The width and height of the picture afterwards.

        Returns:
            The moved detections, with their cells as they were and no octagons.
        """
        corners = None if self.corners is None else transform(matrix, self.corners)
        return replace(self, boxes=moved_boxes(self.boxes, matrix), corners=corners, octagons=None, size=size)

    def to_supervision(self) -> Any:
        """Convert to supervision's type, which needs that package.

        Returns:
            `supervision.Detections`, with `class_name` and any `xyxyxyxy` corners in its `data`.
        """
        try:
            import supervision
        except ImportError:
            raise EqyoloError("This needs supervision: pip install supervision") from None
        data: dict[str, Any] = {"class_name": np.array(self.class_names)[self.classes]}
        if self.corners is not None:
            data["xyxyxyxy"] = self.corners.astype(np.float32)
        boxes, scores = self.boxes.astype(np.float32), self.scores.astype(np.float32)
        return supervision.Detections(boxes, confidence=scores, class_id=self.classes.copy(), data=data)

    @staticmethod
    def from_supervision(detections: Any, class_names: Sequence[str], size: Size) -> "Detections":
        """Convert `supervision.Detections`.

        Args:
            detections: With `confidence` and `class_id`, and for rotated boxes `xyxyxyxy` in its `data`.
            class_names: What `class_id` indexes.
            size: The picture's width and height.

        Returns:
            The same objects, strongest first.
        """
        from eqyolo.inference.foreign import read_detections  # which builds on this module

        return read_detections(detections, tuple(class_names), size, "The detections given are")


def check_thresholds(conf: float, iou: float) -> None:
    """Refuse a score or an IoU threshold outside 0 to 1."""
    for name, value in (("score", conf), ("overlap", iou)):
        if not 0 <= value <= 1:
            raise EqyoloError(f"The {name} threshold must lie between 0 and 1, not {value:g}.")
