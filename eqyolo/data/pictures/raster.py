"""A picture's stored samples, read a window at a time so that a large one is never held in a wide type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float, Shaped, UInt8

from eqyolo.data.pictures.georeference import Georeference

WINDOW_PIXELS = 2**20

RasterWindow = tuple[slice, slice]  # rows, columns
Plane = UInt8[np.ndarray, "height width"]

# For each EXIF orientation: swap x and y, then mirror left to right, then mirror top to bottom.
ORIENTATIONS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


@dataclass(frozen=True)
class Header:
    """What is known of a picture without decoding it.

    Attributes:
        width: As stored.
        height: As stored.
        orientation: The EXIF orientation, 1 to 8, that sets it upright.
        dtype: The type of its samples. Any but `uint8` needs a stretch.
        notes: What the user should know, such as that only the first page is read.
    """

    width: int
    height: int
    orientation: int = 1
    dtype: str = "uint8"
    notes: tuple[str, ...] = ()

    @property
    def deep(self) -> bool:
        """Whether its samples are of another type than uint8, and so need a stretch."""
        return self.dtype != "uint8"

    @property
    def upright_size(self) -> tuple[int, int]:
        """Width and height after the EXIF turn."""
        return (self.height, self.width) if self.orientation > 4 else (self.width, self.height)

    @property
    def to_upright(self) -> Float[np.ndarray, "3 3"]:
        """The affine map from stored pixels to those of the upright picture."""
        swap, *mirrors = ORIENTATIONS[self.orientation]
        linear = np.where(mirrors, -1, 1)[:, None] * np.eye(2)[:: -1 if swap else 1]
        return np.vstack([np.column_stack([linear, np.multiply(mirrors, self.upright_size)]), [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class RasterBlock:
    """The samples of one window: one grey band, or red, green and blue."""

    samples: Shaped[np.ndarray, "height width band"]
    valid: Bool[np.ndarray, "height width"] | None = None  # false where there is no data
    alpha: Plane | None = None


@dataclass(frozen=True, eq=False)
class Raster:
    """An open picture, whichever library decodes it."""

    header: Header
    read: Callable[[RasterWindow], RasterBlock]
    tile: tuple[int, int] | None = None  # the rows and columns that are decoded together
    no_data: float | None = None
    alpha: Literal["straight", "premultiplied"] = "straight"
    alpha_is_certain: bool = True  # false where the band may be near infra-red, which writers mark as alpha
    inverted: bool = False  # the least value is white
    locate: Callable[[], Georeference | None] = lambda: None

    @property
    def windows(self) -> Sequence[RasterWindow]:
        """The parts in which it is read, in stored pixels."""
        return windows((self.header.height, self.header.width), self.tile)


def windows(shape: tuple[int, ...], tile: tuple[int, int] | None = None) -> list[RasterWindow]:
    """Cut a picture into windows of about a megapixel, each of whole tiles. By default, a tile is a row."""
    height, width = shape[:2]
    rows, columns = tile or (1, width)
    columns = min(width, columns * max(1, WINDOW_PIXELS // (rows * columns)))
    rows *= max(1, WINDOW_PIXELS // (rows * columns))
    return [
        (slice(top, min(top + rows, height)), slice(left, min(left + columns, width)))
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]


def alpha_plane(band: np.ndarray) -> Plane:
    """Return an alpha band in 8 bits. Only zero becomes zero."""
    if band.dtype == np.uint8:
        return band
    opaque = np.iinfo(band.dtype).max if band.dtype.kind in "iu" else 1
    return np.ceil(np.nan_to_num(band / opaque).clip(0, 1) * 255).astype(np.uint8)


def known_orientation(tag: object) -> int:
    """Return an orientation tag's value, or 1 for anything else: viewers show such a picture as it is stored."""
    return next((orientation for orientation in ORIENTATIONS if orientation == tag), 1)
