"""Cutting a large canvas into tiles that share its grids.

Each cell belongs to one tile's core and is computed with a rim of context round it, so no box is cut at a seam.
The cuts are symmetric about the centre, so a turned picture gets the turned tiles.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Float

from eqyolo.geometry.boxes import box_centre
from eqyolo.inference.affine import inverse, transform
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.detections import Detections
from eqyolo.inference.observation import centres_of
from eqyolo.models.architecture import LATTICE

CORE = 1152
RIM = 256  # objects up to twice this long are seen whole
SPARSE = 0.1  # a long picture at an oblique angle covers less than this share of its canvas
THIN_RIM = 4  # in widths of such a picture: context beyond that would be nearly all fill
MIN_RIM = 64
SEAM_SLACK = 0.25  # of a box's side: how far two tiles may differ on where its centre is


@dataclass(frozen=True)
class Tile:
    """A part of a canvas that takes one pass.

    Attributes:
        core: The part that it answers for.
        window: What the model is shown: the core and its rim.
    """

    core: Window
    window: Window

    def own(self, found: Detections, canvas: Canvas) -> Detections:
        """Return the detections whose cells, or without cells whose centres, lie in the core."""
        if self.core == self.window:
            return found
        if found.cells is not None:
            return found.take(self.core.holds(centres_of(found.cells)))
        return found.take(centred_in(self.core, transform(inverse(canvas.to_turned), found.boxes.reshape(-1, 2, 2))))


def centred_in(core: Window, boxes: Float[np.ndarray, "box 2 2"]) -> np.ndarray:
    """Mark the boxes whose centres lie in a core, or so near it that the next tile may have left them to this one."""
    centres, slack = box_centre(boxes.reshape(-1, 4)), SEAM_SLACK * np.abs(boxes[:, 1] - boxes[:, 0])
    return ((centres + slack >= (core.left, core.top)) & (centres - slack < (core.right, core.bottom))).all(axis=1)


class Tiling:
    """The tiles of one canvas.

    Args:
        canvas: What is cut.
        tile_size: The longest side of a window, if not the usual 1,664 pixels.
    """

    def __init__(self, canvas: Canvas, tile_size: int | None = None) -> None:
        self.canvas, self.step = canvas, canvas.resized.lattice
        core, self.rim = (CORE, RIM) if tile_size is None else (tile_size - 2 * (tile_size // 5), tile_size // 5)
        self.sparse = self.is_sparse(canvas)
        if self.sparse and (thin := max(self._rounded_up(THIN_RIM * min(canvas.resized.size)), MIN_RIM)) < self.rim:
            core, self.rim = min(core, 6 * thin), thin
        self.xs, self.ys = (cuts(side, self.step, core, self.rim) for side in canvas.size)

    @staticmethod
    def is_sparse(canvas: Canvas) -> bool:
        """Whether a canvas is large and nearly all fill. Its tiles are then cropped to the picture."""
        large = max(canvas.size) > CORE + 2 * RIM
        return large and canvas.angle % 90 != 0 and math.prod(canvas.resized.size) < SPARSE * math.prod(canvas.size)

    def tiles(self) -> list[Tile]:
        """Return the tiles that show some of the picture, row by row. The others are never enumerated."""
        tiles = []
        for row, (top, bottom) in enumerate(pairwise(self.ys)):
            left, right = self._span(1, top, bottom)
            first, last = max(bisect_right(self.xs, left) - 1, 0), min(bisect_left(self.xs, right), len(self.xs) - 1)
            tiles += [self._tile(self._core(row, col, self.sparse)) for col in range(first, last)]
        return [tile for tile in tiles if min(tile.core.size) > 0] or [self.tile_at(0, 0)]

    def every_tile(self) -> list[Tile]:
        """Return the tiles of the whole canvas, wherever the picture lies on it."""
        rows, cols = range(len(self.ys) - 1), range(len(self.xs) - 1)
        return [self._tile(self._core(row, col, cropped=False)) for row in rows for col in cols]

    def tile_at(self, x: float, y: float) -> Tile:
        """Return the tile whose core holds a point of the canvas, or lies nearest to it."""
        row, col = (min(max(bisect_right(ends, at), 1), len(ends) - 1) - 1 for ends, at in ((self.ys, y), (self.xs, x)))
        core = self._core(row, col, self.sparse)
        return self._tile(core if core.holds(np.array([x, y])) else self._core(row, col, cropped=False))

    def _core(self, row: int, col: int, cropped: bool) -> Window:
        left, right, top, bottom = *self.xs[col : col + 2], *self.ys[row : row + 2]
        if not cropped:
            return Window(left, top, right, bottom)
        (least_x, most_x), (least_y, most_y) = self._span(1, top, bottom), self._span(0, left, right)
        return Window(max(left, least_x), max(top, least_y), min(right, most_x), min(bottom, most_y))

    def _tile(self, core: Window) -> Tile:
        (width, height), rim = self.canvas.size, self.rim
        far = min(core.right + rim, width), min(core.bottom + rim, height)
        return Tile(core, Window(max(core.left - rim, 0), max(core.top - rim, 0), *far))

    def _span(self, axis: int, start: int, stop: int) -> tuple[int, int]:
        """Return from where to where, across `axis`, a band along it has cells that may answer for the picture."""
        if self.canvas.angle % 90 == 0:
            return 0, self.canvas.size[1 - axis]
        near = 1.5 * self.step  # a cell answers from up to one stride off each side, so √2 strides off a corner
        start_near, stop_near, points = start - near, stop + near, []
        outline = self.canvas.outline[:, [axis, 1 - axis]].tolist()
        for (u, v), (next_u, next_v) in pairwise([*outline, outline[0]]):
            points += [v] if start_near <= u <= stop_near else []
            for edge in (start_near, stop_near):
                if (u - edge) * (next_u - edge) < 0:
                    points.append(v + (next_v - v) * (edge - u) / (next_u - u))
        if not points:
            return 0, 0
        return -self._rounded_up(near - min(points)), self._rounded_up(max(points) + near)

    def _rounded_up(self, length: float) -> int:
        return math.ceil(round(length / self.step, 6)) * self.step


def cuts(length: int, step: int = LATTICE, core: int = CORE, rim: int = RIM) -> list[int]:
    """Return where the cores along one side begin and end, on multiples of `step`."""
    if length <= core + 2 * rim:
        return [0, length]
    blocks, parts = length // step, math.ceil(length / core)
    if blocks % 2 and not parts % 2:  # the middle cut would miss the lattice
        parts += 1
    first_half = [round(part * blocks / parts) * step for part in range(parts // 2 + 1)]
    return sorted({*first_half, *(length - cut for cut in first_half)})
