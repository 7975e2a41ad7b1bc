"""From stored samples to 8-bit RGB: bit depth, transparency and orientation.

Everything here works a strip at a time, so that a large picture is never held in a wider type.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Shaped, UInt8

from eqyolo.data.dataset import Picture

STRIP_PIXELS = 2**20
TOP = 2**16 - 1
DEPTHS = (8, 10, 12, 14, 16)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
DARK_INK = 96

Plane = UInt8[np.ndarray, "height width"]
Narrow = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Header:
    """A picture's size as stored, and the EXIF orientation (1 to 8) that sets it upright."""

    width: int
    height: int
    orientation: int

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation > 4 else (self.width, self.height)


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


def upright(picture: Picture, orientation: int) -> Picture:
    """Return the picture as its EXIF orientation says to show it."""
    swap, mirror_x, mirror_y = ORIENTATIONS[orientation]
    swapped = picture.swapaxes(0, 1) if swap else picture
    return np.ascontiguousarray(swapped[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def strips(height: int, width: int) -> Iterator[slice]:
    """Cut a picture's rows into runs of about a megapixel."""
    step = max(1, STRIP_PIXELS // width)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def narrowing(dtype: np.dtype, blocks: Iterable[Shaped[np.ndarray, "..."]]) -> Narrow:
    """Return the function that takes a picture's samples to 8 bits. Unless they have 8, this reads all `blocks`."""
    if dtype == np.uint8:
        return np.asarray
    seen = np.zeros(TOP + 1, bool)
    for block in blocks:
        if dtype.kind != "f" and block.max() > TOP:
            raise ValueError("its samples need more than 16 bits")
        seen[_levels(block)] = True
    used = np.flatnonzero(seen[:TOP])  # the top value often marks no data, so it says nothing of the depth
    if dtype.kind == "f" and used.max(initial=0) <= 2:  # 0 to 1, with room for highlights
        return lambda block: _levels(block.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
    table = (np.arange(TOP + 1) >> (_depth(used) - 8)).clip(max=255).astype(np.uint8)
    return lambda block: table[_levels(block)]


def _levels(block: np.ndarray) -> np.ndarray:
    if block.dtype == np.uint16:
        return block
    return np.rint(np.nan_to_num(block.astype(np.float32)).clip(0, TOP)).astype(np.uint16)


def _depth(used: np.ndarray) -> int:
    """Return how many bits a picture uses, given the values that occur in it."""
    roomy = [depth for depth in DEPTHS if used.max(initial=0) < 2**depth]
    # A picture widened from 8 bits has only 256 possible values, which give its depth away however dark it is.
    for depth in reversed(roomy):
        stretched = np.arange(256) * (2**depth - 1) / 255
        for possible in (np.arange(256) << (depth - 8), np.rint(stretched), np.floor(stretched)):
            if np.isin(used, possible).all():
                return depth
    return roomy[0]


def flatten(picture: Picture, alpha: Plane, premultiplied: bool = False) -> None:
    """Put a transparent picture on a ground, in place: white under a dark drawing, and black under anything else."""
    if alpha.min() == 255 or alpha.max() == 0:  # an alpha that hides everything was never filled in
        return
    cover = light = 0.0
    for rows in strips(*alpha.shape):
        opacity = alpha[rows] / np.float32(255)
        cover += float(opacity.sum())
        light += float((picture[rows] @ LUMA * (1 if premultiplied else opacity)).sum())
    ground = 255 if cover < alpha.size / 2 and light / cover < DARK_INK else 0
    for rows in strips(*alpha.shape):
        opacity = alpha[rows, :, None] / np.float32(255)
        blend = picture[rows] * (1 if premultiplied else opacity) + ground * (1 - opacity)
        picture[rows] = np.rint(blend).clip(max=255)
