"""The true objects in one picture, and how they follow the picture when it moves."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

Outline = Float[np.ndarray, "point 2"]
Maps = Float[np.ndarray, "*box row 3"]  # one affine map, or one for each box


@dataclass(frozen=True, eq=False)
class Labels:
    """Pixel (0, 0) covers the square from (0, 0) to (1, 1); y points down."""

    boxes: Float[np.ndarray, "object 4"]  # x1, y1, x2, y2
    classes: Int[np.ndarray, " object"]  # indices into the data set's class names
    outlines: tuple[Outline | None, ...]  # a polygon, where the label has one
    crowd: Bool[np.ndarray, " object"]  # regions where a detection is neither right nor wrong

    @classmethod
    def of_boxes(cls, boxes: ArrayLike, classes: ArrayLike) -> "Labels":
        corners = np.asarray(boxes, np.float32).reshape(-1, 4)
        return cls(corners, np.asarray(classes, np.int64), (None,) * len(corners), np.zeros(len(corners), bool))

    @classmethod
    def of_outlines(cls, outlines: list[Outline], classes: ArrayLike) -> "Labels":
        upright = cls.of_boxes([bounds(outline) for outline in outlines], classes)
        return cls(upright.boxes, upright.classes, tuple(outlines), upright.crowd)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: np.ndarray) -> "Labels":
        """Return the objects that a mask or an array of indices picks."""
        indices = np.arange(len(self))[chosen]
        outlines = tuple(self.outlines[index] for index in indices)
        return Labels(self.boxes[indices], self.classes[indices], outlines, self.crowd[indices])

    def moved(self, matrix: Float[np.ndarray, "row 3"]) -> "Labels":
        """Return the labels of the picture after an affine map. An outline gives its new box exactly."""
        boxes = moved_boxes(self.boxes, matrix).astype(np.float32)
        linear, offset = matrix[:2, :2], matrix[:2, 2]
        outlines = tuple(None if outline is None else outline @ linear.T + offset for outline in self.outlines)
        for index, outline in enumerate(outlines):
            if outline is not None:
                boxes[index] = bounds(outline)
        return Labels(boxes, self.classes, outlines, self.crowd)


def bounds(outline: Outline) -> Float[np.ndarray, " 4"]:
    """Return the upright box round a polygon."""
    return np.concatenate([outline.min(axis=0), outline.max(axis=0)])


def moved_points(points: Float[np.ndarray, "box 2"], matrix: Maps) -> Float[np.ndarray, "box 2"]:
    return points[:, :1] * matrix[..., :2, 0] + points[:, 1:] * matrix[..., :2, 1] + matrix[..., :2, 2]


def moved_boxes(boxes: Float[np.ndarray, "box 4"], matrix: Maps) -> Float[np.ndarray, "box 4"]:
    """Return the upright boxes after an affine map, taking each to hold its inscribed ellipse.

    That is exact for quarter turns, and in between it does not inflate as turned corners would (a square by 41% a
    side at 45°).
    """
    centres, halves = moved_points((boxes[:, :2] + boxes[:, 2:]) / 2, matrix), (boxes[:, 2:] - boxes[:, :2]) / 2
    halves = np.sqrt(halves[:, :1] ** 2 * matrix[..., :2, 0] ** 2 + halves[:, 1:] ** 2 * matrix[..., :2, 1] ** 2)
    return np.concatenate([centres - halves, centres + halves], axis=1)
