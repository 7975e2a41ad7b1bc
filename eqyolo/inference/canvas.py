"""How a picture reaches the network: resized, turned about its centre, and padded evenly to the model's lattice.

Every step commutes with quarter turns, which is what keeps Eq-YOLO exact on pictures of any size.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Bool, Float

from eqyolo.data.dataset import Picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.affine import Affine, Size, inverse, rotation, transform, translation, turned_size, turning
from eqyolo.memo import ArrayCache
from eqyolo.models.architecture import LATTICE

MAX_RESIZED_PIXELS = 500_000_000
MAX_DEEP_BYTES = 1_800_000_000  # what resizing in 16 bits may take, the picture included
HALF_PIXEL_TAPS = np.array([-1, 9, 9, -1], np.float32) / 16


@dataclass(frozen=True)
class Window:
    """A rectangle of a canvas, in its pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        """Width and height."""
        return self.right - self.left, self.bottom - self.top

    def holds(self, points: Float[np.ndarray, "point 2"]) -> Bool[np.ndarray, " point"]:
        """Mark the points that lie in it. Its right and bottom edges belong to the next window."""
        return ((points >= (self.left, self.top)) & (points < (self.right, self.bottom))).all(axis=-1)


def check_angle(angle: float) -> None:
    """Refuse an angle that is not finite."""
    if not math.isfinite(angle):
        raise EqyoloError(f"The angle must be a number of degrees, not {angle}.")


def check_scale(scale: float) -> None:
    """Refuse a scale that is not finite and above 0."""
    if not 0 < scale < math.inf:
        raise EqyoloError(f"The scale must be a number above 0, not {scale:g}.")


def warp(
    pixels: np.ndarray, matrix: Affine, size: Size, fill: float, interpolation: int = cv2.INTER_CUBIC
) -> np.ndarray:
    """Resample pixels under an affine map, touching only those that land in the result.

    Args:
        pixels: Height × width, with any channels.
        matrix: From their coordinates to the result's.
        size: The result's width and height.
        fill: The value where no pixel lands.
        interpolation: One of OpenCV's.

    Returns:
        An array of the same type.
    """
    corners = transform(inverse(matrix), np.array([[0, 0], [size[0], 0], [0, size[1]], size]))
    last = np.array(pixels.shape[1::-1]) - 1
    left, top = np.clip(corners.min(axis=0) - 3, 0, last).astype(int)
    right, bottom = np.clip(corners.max(axis=0) + 3, 0, last).astype(int) + 1
    between_centres = translation(-0.5, -0.5) @ matrix @ translation(left + 0.5, top + 0.5)
    needed = pixels[top:bottom, left:right]
    return cv2.warpAffine(needed, between_centres[:2], size, flags=interpolation, borderValue=(fill,) * 4)


def turn_picture(picture: Picture, angle: float, fill: int) -> Picture:
    """Return the picture in whose pixels `detect` gives its boxes at this angle."""
    if angle % 90 == 0:
        return np.ascontiguousarray(np.rot90(picture, int(angle // 90)))
    size = picture.shape[1], picture.shape[0]
    return warp(picture, turning(size, angle), turned_size(size, angle), fill)


@dataclass(frozen=True, eq=False)
class Resized:
    """A picture at the size at which a model sees it, as `Model.resize` makes it. Resizing once serves every angle.

    Attributes:
        pixels: 8 bits, or 16 where rounding to 8 would depend on the picture's orientation and memory allows.
        picture_size: The width and height before resizing.
        scale: The factor that it was resized by.
        fill: The grey level round it.
        letterboxed: Whether it is resized and placed as Ultralytics does.
        lattice: Its canvases' sides are multiples of this.
        min_size: Its canvases are at least so wide and high, for a model whose input has a fixed size.
    """

    pixels: np.ndarray
    picture_size: Size
    scale: float
    fill: int
    letterboxed: bool
    lattice: int = LATTICE
    min_size: Size = (0, 0)

    @classmethod
    def of(cls, picture: Picture, scale: float, fill: int, letterboxed: bool = False) -> "Resized":
        """Resize a picture. The arguments are as the attributes."""
        height, width = picture.shape[:2]
        check_scale(scale)
        if max(width * scale, 1) * max(height * scale, 1) > max(MAX_RESIZED_PIXELS, width * height):
            raise EqyoloError(
                f"Scale {scale:g} would take this {width}×{height} picture past the limit of "
                f"{MAX_RESIZED_PIXELS // 10**6} megapixels."
            )
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        interpolation = cv2.INTER_LINEAR if letterboxed else cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        if size == (width, height):
            pixels = picture
        elif letterboxed or 5 * width * height + 8 * math.prod(size) > MAX_DEEP_BYTES:
            pixels = cv2.resize(picture, size, interpolation=interpolation)
        else:
            pixels = np.empty((size[1], size[0], 3), np.uint16)
            plane = np.empty((height, width), np.uint16)
            for channel in range(3):  # one at a time, to spare memory
                np.multiply(picture[..., channel], 257, out=plane, dtype=np.uint16)
                pixels[..., channel] = cv2.resize(plane, size, interpolation=interpolation)
        return cls(pixels, (width, height), scale, fill, letterboxed)

    @property
    def size(self) -> Size:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


@dataclass(frozen=True)
class Canvas:
    """What the network sees at one angle. Its grids start at the top left corner. Pixels are made on demand.

    Attributes:
        resized: The picture.
        angle: Degrees anticlockwise.
        shift: Moves the picture under the grids, in the canvas's pixels.
        margin: More fill on every side, so that a shift cuts nothing off. It is rounded up to the lattice.
        drawings: A cache that lets quarter turns share one resampling of the picture.
    """

    resized: Resized
    angle: float = 0.0
    shift: tuple[float, float] = (0.0, 0.0)
    margin: int = 0
    drawings: ArrayCache | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_angle(self.angle)

    @cached_property
    def size(self) -> Size:
        """Width and height."""
        lattice, sides = (
            self.resized.lattice,
            map(max, turned_size(self.resized.size, self.angle), self.resized.min_size),
        )
        width, height = ((math.ceil(side / lattice) + 2 * math.ceil(self.margin / lattice)) * lattice for side in sides)
        return width, height

    @property
    def whole(self) -> Window:
        """The window that holds all of it."""
        return Window(0, 0, *self.size)

    @cached_property
    def turned_size(self) -> Size:
        """The size of the user's picture once it is turned. Boxes are given in its pixels."""
        return turned_size(self.resized.picture_size, self.angle)

    @cached_property
    def _centre(self) -> tuple[float, float]:
        x, y = self.size[0] / 2 + self.shift[0], self.size[1] / 2 + self.shift[1]
        if self.resized.letterboxed:  # Ultralytics puts an odd row or column of padding at the end
            width, height = turned_size(self.resized.size, self.angle)
            return x - (self.size[0] - width) % 2 / 2, y - (self.size[1] - height) % 2 / 2
        return x, y

    @cached_property
    def from_picture(self) -> Affine:
        """The map from the pixels of the user's upright picture to the canvas."""
        (width, height), (new_width, new_height) = self.resized.picture_size, self.resized.size
        centred = [[new_width / width, 0, -new_width / 2], [0, new_height / height, -new_height / 2], [0, 0, 1]]
        return translation(*self._centre) @ rotation(self.angle) @ np.array(centred)

    @cached_property
    def to_picture(self) -> Affine:
        """The map from the canvas to the pixels of the user's upright picture."""
        return inverse(self.from_picture)

    @cached_property
    def to_turned(self) -> Affine:
        """The map from the canvas to the pixels of the user's turned picture."""
        return turning(self.resized.picture_size, self.angle) @ self.to_picture

    def map_to(self, other: "Canvas") -> Affine:
        """The map from this canvas to another of the same picture."""
        return other.from_picture @ self.to_picture

    @cached_property
    def outline(self) -> Float[np.ndarray, "4 2"]:
        """Where the picture's corners lie, in order round it."""
        width, height = self.resized.picture_size
        return transform(self.from_picture, np.array([[0, 0], [width, 0], [width, height], [0, height]]))

    def render(self, window: Window) -> Float[np.ndarray, "height width 3"]:
        """Return a window's pixels, as RGB in 0–1."""
        return np.multiply(self._levels(window), np.float32(1 / self._white), dtype=np.float32)

    def render_planes(self, window: Window, out: Float[np.ndarray, "3 height width"]) -> None:
        """Write what `render` gives into `out`, channels first."""
        for levels, plane in zip(cv2.split(self._levels(window)), out, strict=True):
            np.multiply(levels, np.float32(1 / self._white), out=plane, dtype=np.float32)

    def render_bytes(self, window: Window) -> Picture:
        """Return a window's pixels as uint8 RGB, in an array of their own."""
        levels = self._levels(window)
        if levels.dtype == np.uint8:
            return levels if self.drawings is None and levels.flags.owndata else levels.copy()
        return cv2.convertScaleAbs(np.maximum(levels, 0), alpha=255 / self._white)

    @property
    def _white(self) -> int:
        return np.iinfo(self.resized.pixels.dtype).max

    def _levels(self, window: Window) -> np.ndarray:
        quarter_turns, rest = divmod(self.angle % 360, 90)
        # Draw the window as it lies before the quarter turns, which then cost no resampling.
        size = window.size[::-1] if quarter_turns % 2 else window.size
        middle = np.array([window.left + window.right, window.top + window.bottom]) / 2
        centre = transform(rotation(-90 * quarter_turns), self._centre - middle) + np.array(size) / 2
        draw = _draw if self.drawings is None else self.drawings(_draw)
        drawn = draw(self.resized, rest, tuple(centre.tolist()), size)
        if quarter_turns % 4:
            codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
            drawn = cv2.rotate(drawn, codes[int(quarter_turns) - 1])
        return drawn


def _draw(resized: Resized, angle: float, centre: tuple[float, ...], size: Size) -> np.ndarray:
    """Return a filled array on which the picture lies turned, with its middle at `centre`."""
    fill = resized.fill * np.iinfo(resized.pixels.dtype).max // 255
    to_corner = -np.array(resized.size) / 2
    if angle == 0 and not np.any((centre + to_corner) % 0.5):
        return _paste(resized.pixels, centre + to_corner, size, fill)
    return warp(resized.pixels, translation(*centre) @ rotation(angle) @ translation(*to_corner), size, fill)


def _paste(pixels: np.ndarray, corner: Float[np.ndarray, " 2"], size: Size, fill: int) -> np.ndarray:
    """Copy pixels onto a filled array. An odd size puts `corner` on a half pixel, which a symmetric filter reaches."""
    halves = corner % 1 != 0
    rim = 2 * int(halves.any())
    filled = np.full((size[1] + 2 * rim, size[0] + 2 * rim, 3), fill, pixels.dtype)
    left, top = np.floor(corner).astype(int) + rim
    part = pixels[max(-top, 0) : max(len(filled) - top, 0), max(-left, 0) : max(filled.shape[1] - left, 0)]
    top, left = max(top, 0), max(left, 0)
    filled[top : top + part.shape[0], left : left + part.shape[1]] = part
    if not rim:
        return filled
    along_x, along_y = (HALF_PIXEL_TAPS if half else np.ones(1, np.float32) for half in halves)
    return cv2.sepFilter2D(filled, cv2.CV_32F, along_x, along_y)[rim:-rim, rim:-rim]
