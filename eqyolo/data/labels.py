"""The true objects in one picture, and how they follow the picture when it moves."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

Outline = Float[np.ndarray, "point 2"]
AffineMaps = Float[np.ndarray, "*box row 3"]  # one affine map, or one for each box
BOX_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])  # indices into x1, y1, x2, y2


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """The labelled objects of one picture. Pixel (0, 0) covers the square from (0, 0) to (1, 1); y points down.

    Attributes:
        boxes: Upright boxes, as x1, y1, x2, y2, clipped to the picture.
        classes: Indices into the data set's class names.
        outlines: Each object's polygon, clipped to the picture, or None for a bare upright box.
        crowd: Marks the regions where a detection is neither right nor wrong: crowds and difficult objects.
        unclipped: The four corners, as its file gave them, of each rotated box whose outline was clipped or
            adjusted. Other objects have NaN. None if there is no such box.
    """

    boxes: Float[np.ndarray, "object 4"]
    classes: Int[np.ndarray, " object"]
    outlines: tuple[Outline | None, ...]
    crowd: Bool[np.ndarray, " object"]
    unclipped: Float[np.ndarray, "object 4 2"] | None = None

    @classmethod
    def of_boxes(cls, boxes: ArrayLike, classes: ArrayLike) -> "Labels":
        """Make labels from upright boxes.

        Args:
            boxes: x1, y1, x2, y2 for each object.
            classes: Each object's class index.

        Returns:
            Labels with no outlines and no crowds.
        """
        xyxy = np.asarray(boxes, np.float32).reshape(-1, 4)
        return cls(xyxy, np.asarray(classes, np.int64), (None,) * len(xyxy), np.zeros(len(xyxy), bool))

    @classmethod
    def of_outlines(cls, outlines: list[Outline], classes: ArrayLike) -> "Labels":
        """Make labels from polygons, such as the four corners of rotated boxes.

        Args:
            outlines: Each object's points, as x and y.
            classes: Each object's class index.

        Returns:
            Labels whose boxes bound the polygons.
        """
        upright = cls.of_boxes([bounds(outline) for outline in outlines], classes)
        return cls(upright.boxes, upright.classes, tuple(outlines), upright.crowd)

    @cached_property
    def oriented(self) -> Bool[np.ndarray, " object"]:
        """Whether each object has an outline, so that its `corners` show how it lies."""
        return np.array([outline is not None for outline in self.outlines], bool)

    @cached_property
    def corners(self) -> Float[np.ndarray, "object 4 2"]:
        """Each object's rectangle, clockwise on screen: the smallest round its outline, or else its upright box.

        A rotated box that the picture's edge cuts stays whole, so its corners may lie outside the picture.
        """
        corners = self.boxes[:, BOX_CORNERS].astype(np.float32)
        for index, outline in enumerate(self.outlines):
            if outline is not None:
                cut = self.unclipped is not None and not np.isnan(self.unclipped[index, 0, 0])
                corners[index] = smallest_rectangle(self.unclipped[index] if cut else outline)  # type: ignore[index]
        return corners

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"Labels({len(self)} objects, {self.oriented.sum()} oriented, {self.crowd.sum()} crowd)"

    def __getitem__(self, chosen: np.ndarray) -> "Labels":
        """Return the objects that a mask or an array of indices picks."""
        indices = np.arange(len(self))[chosen]
        outlines = tuple(self.outlines[index] for index in indices)
        unclipped = None if self.unclipped is None else self.unclipped[indices]
        return Labels(self.boxes[indices], self.classes[indices], outlines, self.crowd[indices], unclipped)

    def moved(self, matrix: Float[np.ndarray, "row 3"]) -> "Labels":
        """Follow the picture through an affine map.

        Args:
            matrix: The map, as its first two rows or all three.

        Returns:
            The moved labels. An outline gives its new box exactly; a bare box moves as `moved_boxes` says.
        """
        boxes = moved_boxes(self.boxes, matrix).astype(np.float32)
        linear, offset = matrix[:2, :2], matrix[:2, 2]
        outlines = tuple(None if outline is None else outline @ linear.T + offset for outline in self.outlines)
        for index, outline in enumerate(outlines):
            if outline is not None:
                boxes[index] = bounds(outline)
        unclipped = None if self.unclipped is None else self.unclipped @ linear.T + offset
        return Labels(boxes, self.classes, outlines, self.crowd, unclipped)


def bounds(outline: Outline) -> Float[np.ndarray, " 4"]:
    """Return the upright box round a polygon, as x1, y1, x2, y2."""
    return np.concatenate([outline.min(axis=0), outline.max(axis=0)])


def smallest_rectangle(outline: Outline) -> Float[np.ndarray, "4 2"]:
    """Return the corners, clockwise on screen, of the rectangle of least area round a polygon."""
    origin = outline[0]  # OpenCV works in float32, which is coarse far from zero
    return cv2.boxPoints(cv2.minAreaRect((outline - origin).astype(np.float32))) + origin


def moved_points(points: Float[np.ndarray, "box 2"], matrix: AffineMaps) -> Float[np.ndarray, "box 2"]:
    """Return points after an affine map, or each after its own."""
    return points[:, :1] * matrix[..., :2, 0] + points[:, 1:] * matrix[..., :2, 1] + matrix[..., :2, 2]


def moved_boxes(boxes: Float[np.ndarray, "box 4"], matrix: AffineMaps) -> Float[np.ndarray, "box 4"]:
    """Return the upright boxes after an affine map, taking each to hold its inscribed ellipse.

    That is exact for quarter turns, and in between it does not inflate as turned corners would (a square by 41% a
    side at 45°).
    """
    centres, halves = moved_points((boxes[:, :2] + boxes[:, 2:]) / 2, matrix), (boxes[:, 2:] - boxes[:, :2]) / 2
    halves = np.sqrt(halves[:, :1] ** 2 * matrix[..., :2, 0] ** 2 + halves[:, 1:] ** 2 * matrix[..., :2, 1] ** 2)
    return np.concatenate([centres - halves, centres + halves], axis=1)
