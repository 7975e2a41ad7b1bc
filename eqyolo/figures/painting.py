"""Painting maps over the picture that a model saw."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from eqyolo.data.dataset import Picture
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import ColourScale, tint_over
from eqyolo.geometry.boxes import box_length
from eqyolo.geometry.rotated import boxes_to_corners
from eqyolo.inference.affine import Affine, transform, translation

CLOSE_UP_LENGTHS = 3  # of the selected box
MIN_CLOSE_UP = 64
FAINT_UNDERLAY = 0.45  # how much of the picture shows through the dark parts of an opaque map
MAX_CONTRAST_GAIN = 2
SUBPIXEL_BITS = 4
WHITE, GREEN = (255, 255, 255), (46, 230, 168)

Underlay = Float[np.ndarray, "size size 1"]  # grey, in 0–1


@dataclass(frozen=True, eq=False)
class Viewport:
    """A square of a subject's window, shown at some size.

    Attributes:
        subject: Whose window it is.
        centre: On the canvas.
        side: In the canvas's pixels.
        size: The side of the pictures that it makes.
    """

    subject: Subject
    centre: Float[np.ndarray, " 2"]
    side: float
    size: int

    @classmethod
    def whole(cls, subject: Subject, size: int) -> "Viewport":
        """Return the viewport of a subject's whole window."""
        window = subject.window
        middle = np.array([window.left + window.right, window.top + window.bottom]) / 2
        return cls(subject, middle, max(window.size), size)

    @classmethod
    def for_all(cls, subjects: Mapping[int, Subject], size: int, close_up: bool) -> dict[int, "Viewport"]:
        """Return viewports of one extent: round each subject's selection if `close_up`, else of everything."""
        side = max(
            CLOSE_UP_LENGTHS * min(float(box_length(each.canvas_box)) for each in subjects.values()), MIN_CLOSE_UP
        )
        if not close_up or side >= min(max(each.window.size) for each in subjects.values()):
            return {key: cls.whole(each, size) for key, each in subjects.items()}
        return {key: cls(each, each.point, side, size) for key, each in subjects.items()}

    @property
    def from_canvas(self) -> Affine:
        """The map from the canvas to its pictures."""
        zoom = self.size / self.side
        return translation(self.size / 2, self.size / 2) @ np.diag([zoom, zoom, 1]) @ translation(*-self.centre)

    def sample(self, values: np.ndarray, smooth: bool, outside: float = 0) -> np.ndarray:
        """Return its part of a map that covers the window, at whatever stride, with `outside` beyond the window."""
        window = self.subject.window
        stride = window.size[0] / values.shape[1]
        matrix = self.from_canvas @ translation(window.left, window.top) @ np.diag([stride, stride, 1])
        values = np.ascontiguousarray(values, np.float32)
        if matrix[0, 0] < 0.7:  # thinning out would lose thin peaks
            values = cv2.GaussianBlur(values, (0, 0), 0.4 / matrix[0, 0])
        matrix = translation(-0.5, -0.5) @ matrix @ translation(0.5, 0.5)
        flags = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        return cv2.warpAffine(values, matrix[:2], (self.size, self.size), flags=flags, borderValue=(outside,) * 4)

    def underlay(self, pixels: np.ndarray | None = None) -> Underlay:
        """Return its part of the subject's picture, or of other pixels of the window, in grey from black to white."""
        grey = cv2.cvtColor(self.subject.pixels if pixels is None else pixels, cv2.COLOR_RGB2GRAY)
        part = self.sample(grey, smooth=True)
        low, high = np.percentile(part[::4, ::4], (0.5, 99.9))
        span = max(high - low, 1 / MAX_CONTRAST_GAIN)
        low = max(min(low, (low + high - span) / 2, 1 - span), 0)  # a flat picture stays flat, and not black
        return ((part - low) / span).clip(0, 1).astype(np.float32)[..., None]

    def tinted(self, values: np.ndarray, tint: ColourScale, underlay: Underlay) -> Picture:
        """Return the picture at full contrast, tinted where a map is strong. It is grey, so all colour is the map's."""
        return tint_over(tint.rgba(self.sample(values, smooth=True)), 255 * underlay)

    def heat(
        self, values: np.ndarray, scale: ColourScale, underlay: Underlay | None = None, smooth: bool = False
    ) -> Picture:
        """Return a map in opaque colours, with any underlay showing faintly through the dark ones."""
        colours = scale.colours(self.sample(values, smooth, outside=max(scale.low, 0)))
        if underlay is None:
            return colours
        return (colours + FAINT_UNDERLAY * underlay * (255 - colours.max(axis=-1, keepdims=True))).astype(np.uint8)

    def _outline(self, picture: Picture, corners: np.ndarray, colour: tuple[int, int, int]) -> Picture:
        points = np.round((transform(self.from_canvas, corners) - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
        return cv2.polylines(picture, [points], True, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)

    def mark_cell(self, picture: Picture) -> Picture:
        """Outline the selected cell in white."""
        cell = self.subject.cell
        square = np.add.outer([-cell.stride / 2, cell.stride / 2], cell.centre).ravel()
        return self._outline(picture, boxes_to_corners(square), WHITE)

    def mark_selection(self, picture: Picture) -> Picture:
        """Outline the selected cell in white, and its box in green."""
        return self.mark_cell(self._outline(picture, self.subject.canvas_corners, GREEN))
