"""How a picture reaches the network: resized, turned about its centre, and padded evenly to a multiple of 32.

Every step commutes with quarter turns, which is what keeps Eq-YOLO exact on pictures of any size.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Bool, Float

from eqyolo.data.dataset import Picture
from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import LATTICE

MAX_RESIZED_PIXELS = 250_000_000
HALF_PIXEL_TAPS = np.array([-1, 9, 9, -1], np.float32) / 16

Affine = Float[np.ndarray, "3 3"]  # acts on (x, y, 1); pixel (0, 0) covers the square from (0, 0) to (1, 1)
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Window:
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top

    def holds(self, points: Float[np.ndarray, "point 2"]) -> Bool[np.ndarray, " point"]:
        return ((points >= (self.left, self.top)) & (points < (self.right, self.bottom))).all(axis=-1)


def check_angle(angle: float) -> None:
    if not math.isfinite(angle):
        raise EqyoloError(f"The angle must be a number of degrees, not {angle}.")


def check_scale(scale: float) -> None:
    if not 0 < scale < math.inf:
        raise EqyoloError(f"The scale must be a number above 0, not {scale:g}.")


def translation(x: float, y: float) -> Affine:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def rotation(angle: float) -> Affine:
    """Return the turn by `angle` degrees, anticlockwise on screen, about the origin."""
    cos, sin = (round(part(math.radians(angle % 360)), 15) for part in (math.cos, math.sin))
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def transform(matrix: Affine, points: Float[np.ndarray, "*any 2"]) -> Float[np.ndarray, "*any 2"]:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def turned_size(size: Size, angle: float) -> Size:
    """Return the size that holds the whole picture after the turn, corners included."""
    width, height = np.ceil(np.abs(rotation(angle)[:2, :2]) @ size - 1e-6)
    return int(width), int(height)


def turning(size: Size, angle: float) -> Affine:
    """Return the map from a picture's pixels to those of the turned picture."""
    width, height = turned_size(size, angle)
    return translation(width / 2, height / 2) @ rotation(angle) @ translation(-size[0] / 2, -size[1] / 2)


def turning_between(size: Size, angle: float, other_angle: float) -> Affine:
    """Return the map from a picture turned by one angle to the same picture turned by another."""
    return turning(size, other_angle) @ np.linalg.inv(turning(size, angle))


def warp(
    pixels: np.ndarray, matrix: Affine, size: Size, fill: float, interpolation: int = cv2.INTER_CUBIC
) -> np.ndarray:
    """Resample pixels under an affine map, touching only those that land in `size`."""
    corners = transform(np.linalg.inv(matrix), np.array([[0, 0], [size[0], 0], [0, size[1]], size]))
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
    """A picture at the size at which a model sees it. Resizing once serves every angle."""

    pixels: np.ndarray  # 8 bits, or 16 where rounding to 8 would depend on the picture's orientation
    picture_size: Size
    scale: float
    fill: int
    letterboxed: bool  # resized and placed as Ultralytics does

    @classmethod
    def of(cls, picture: Picture, scale: float, fill: int, letterboxed: bool = False) -> "Resized":
        height, width = picture.shape[:2]
        check_scale(scale)
        if max(width * scale, 1) * max(height * scale, 1) > MAX_RESIZED_PIXELS:
            raise EqyoloError(
                f"Scale {scale:g} would take this {width}×{height} picture past the limit of "
                f"{MAX_RESIZED_PIXELS // 10**6} megapixels."
            )
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        if size == (width, height):
            pixels = picture
        elif letterboxed:
            pixels = cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR)
        else:
            pixels = np.empty((size[1], size[0], 3), np.uint16)
            plane = np.empty((height, width), np.uint16)
            interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            for channel in range(3):  # one at a time, to spare memory
                np.multiply(picture[..., channel], 257, out=plane, dtype=np.uint16)
                pixels[..., channel] = cv2.resize(plane, size, interpolation=interpolation)
        return cls(pixels, (width, height), scale, fill, letterboxed)

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]


@dataclass(frozen=True)
class Canvas:
    """What the network sees at one angle. Its grids start at the top left corner. Pixels are made on demand."""

    resized: Resized
    angle: float = 0.0
    shift: tuple[float, float] = (0.0, 0.0)  # moves the picture under the grids, in the canvas's pixels
    margin: int = 0  # more fill on every side, in multiples of 32, so that a shift cuts nothing off

    def __post_init__(self) -> None:
        check_angle(self.angle)

    @cached_property
    def size(self) -> Size:
        sides = turned_size(self.resized.size, self.angle)
        width, height = (math.ceil(side / LATTICE) * LATTICE + 2 * self.margin for side in sides)
        return width, height

    @property
    def whole(self) -> Window:
        return Window(0, 0, *self.size)

    @cached_property
    def turned_size(self) -> Size:
        """The size of the user's picture once it is turned. Boxes are given in its pixels."""
        return turned_size(self.resized.picture_size, self.angle)

    @cached_property
    def _centre(self) -> Float[np.ndarray, " 2"]:
        centre = np.array(self.size) / 2 + self.shift
        if self.resized.letterboxed:  # Ultralytics puts an odd row or column of padding at the end
            centre -= np.array(turned_size(self.resized.size, self.angle)) % 2 / 2
        return centre

    @cached_property
    def from_picture(self) -> Affine:
        """The map from the pixels of the user's upright picture to the canvas."""
        (width, height), (new_width, new_height) = self.resized.picture_size, self.resized.size
        stretch = np.diag([new_width / width, new_height / height, 1])
        return translation(*self._centre) @ rotation(self.angle) @ stretch @ translation(-width / 2, -height / 2)

    @cached_property
    def to_turned(self) -> Affine:
        """The map from the canvas to the pixels of the user's turned picture."""
        return turning(self.resized.picture_size, self.angle) @ np.linalg.inv(self.from_picture)

    def map_to(self, other: "Canvas") -> Affine:
        """The map from this canvas to another of the same picture."""
        return other.from_picture @ np.linalg.inv(self.from_picture)

    def shows_picture(self, window: Window) -> bool:
        """Whether a window holds more than fill. Much of a long picture's canvas does not, at an oblique angle."""
        corners = np.array([(x, y) for x in (window.left, window.right) for y in (window.top, window.bottom)])
        in_picture = transform(np.linalg.inv(self.from_picture), corners)
        return bool((in_picture.max(axis=0) > 0).all() and (in_picture.min(axis=0) < self.resized.picture_size).all())

    def render(self, window: Window) -> Float[np.ndarray, "height width 3"]:
        """Return a window's pixels, as RGB in 0–1."""
        quarter_turns, rest = divmod(self.angle % 360, 90)
        # Draw the window as it lies before the quarter turns, which then cost no resampling.
        size = window.size[::-1] if quarter_turns % 2 else window.size
        middle = np.array([window.left + window.right, window.top + window.bottom]) / 2
        centre = transform(rotation(-90 * quarter_turns), self._centre - middle) + np.array(size) / 2
        pixels = self.resized.pixels
        white = np.iinfo(pixels.dtype).max
        fill = self.resized.fill * white // 255
        corner = centre - np.array(self.resized.size) / 2
        if rest == 0 and not np.any(corner % 0.5):
            drawn = _paste(pixels, corner, size, fill)
        else:
            matrix = translation(*centre) @ rotation(rest) @ translation(*(corner - centre))
            drawn = warp(pixels, matrix, size, fill)
        if quarter_turns % 4:
            codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
            drawn = cv2.rotate(drawn, codes[int(quarter_turns) - 1])
        return np.multiply(drawn, np.float32(1 / white), dtype=np.float32)


def _paste(pixels: np.ndarray, corner: Float[np.ndarray, " 2"], size: Size, fill: int) -> np.ndarray:
    """Copy pixels onto a filled sheet. A symmetric filter reaches a corner on a half pixel, as an odd size has."""
    halves = corner % 1 != 0
    rim = 2 * int(halves.any())
    sheet = np.full((size[1] + 2 * rim, size[0] + 2 * rim, 3), fill, pixels.dtype)
    left, top = np.floor(corner).astype(int) + rim
    part = pixels[max(-top, 0) : max(len(sheet) - top, 0), max(-left, 0) : max(sheet.shape[1] - left, 0)]
    top, left = max(top, 0), max(left, 0)
    sheet[top : top + part.shape[0], left : left + part.shape[1]] = part
    if not rim:
        return sheet
    along_x, along_y = (HALF_PIXEL_TAPS if half else np.ones(1, np.float32) for half in halves)
    return cv2.sepFilter2D(sheet, cv2.CV_32F, along_x, along_y)[rim:-rim, rim:-rim]
