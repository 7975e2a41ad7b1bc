"""Painting maps over the picture that a model saw."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from eqyolo.data.dataset import Picture
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import Scale
from eqyolo.inference.affine import Affine, transform, translation

CLOSE_UP_LENGTHS = 3  # of the selected box
MIN_CLOSE_UP = 64
UNDERLAY = 0.25
SUBPIXEL_BITS = 4
WHITE, GREEN = (255, 255, 255), (46, 230, 168)


@dataclass(frozen=True, eq=False)
class Viewport:
    """A square of a subject's window, shown at some size."""

    subject: Subject
    centre: Float[np.ndarray, " 2"]  # on the canvas
    side: float
    size: int

    @classmethod
    def whole(cls, subject: Subject, size: int) -> "Viewport":
        window = subject.window
        return cls(
            subject, np.array([window.left + window.right, window.top + window.bottom]) / 2, max(window.size), size
        )

    @classmethod
    def for_all(cls, subjects: list[Subject], size: int, close_up: bool) -> list["Viewport"]:
        """Return views of one extent, round each subject's selection or of everything."""
        lengths = [np.ptp(subject.canvas_box.reshape(2, 2), axis=0).max() for subject in subjects]
        side = max(CLOSE_UP_LENGTHS * min(lengths), MIN_CLOSE_UP)
        if not close_up or side >= max(subjects[0].window.size):
            return [cls.whole(subject, size) for subject in subjects]
        return [cls(subject, subject.point, side, size) for subject in subjects]

    @property
    def from_canvas(self) -> Affine:
        zoom = self.size / self.side
        return translation(self.size / 2, self.size / 2) @ np.diag([zoom, zoom, 1]) @ translation(*-self.centre)

    def sample(self, values: np.ndarray, smooth: bool, outside: float = 0) -> np.ndarray:
        """Show anything that covers the window, at whatever stride."""
        window = self.subject.window
        stride = window.size[0] / values.shape[1]
        matrix = self.from_canvas @ translation(window.left, window.top) @ np.diag([stride, stride, 1])
        if matrix[0, 0] < 0.7:  # thinning out would lose thin peaks
            values = cv2.GaussianBlur(values, (0, 0), 0.4 / matrix[0, 0])
        matrix = translation(-0.5, -0.5) @ matrix @ translation(0.5, 0.5)
        flags = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        return cv2.warpAffine(
            np.ascontiguousarray(values), matrix[:2], (self.size, self.size), flags=flags, borderValue=(outside,) * 4
        )

    def underlay(self, pixels: np.ndarray | None = None) -> Float[np.ndarray, "size size 1"]:
        grey = cv2.cvtColor(self.subject.pixels if pixels is None else pixels, cv2.COLOR_RGB2GRAY)
        return self.sample(grey, smooth=True).clip(0, 1)[..., None]

    def heat(
        self, values: np.ndarray, scale: Scale, underlay: np.ndarray | None = None, smooth: bool = False
    ) -> Picture:
        colours = scale.colours(self.sample(values.astype(np.float32), smooth, outside=max(scale.low, 0)))
        if underlay is None:
            return colours
        return (colours + UNDERLAY * underlay * (255 - colours.max(axis=-1, keepdims=True))).astype(np.uint8)

    def outline(self, picture: Picture, box: np.ndarray, colour: tuple[int, int, int]) -> Picture:
        """Draw a box that is given on the canvas."""
        corners = np.round((transform(self.from_canvas, np.reshape(box, (2, 2))) - 0.5) * 2**SUBPIXEL_BITS).astype(int)
        return cv2.rectangle(picture, corners[0].tolist(), corners[1].tolist(), colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)

    def mark_cell(self, picture: Picture) -> Picture:
        cell = self.subject.cell
        return self.outline(picture, np.add.outer([-cell.stride / 2, cell.stride / 2], cell.centre), WHITE)

    def mark_selection(self, picture: Picture) -> Picture:
        return self.mark_cell(self.outline(picture, self.subject.canvas_box, GREEN))
