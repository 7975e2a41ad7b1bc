"""Cutting a large canvas into tiles that share its grids.

Each cell belongs to one tile's core and is computed with a rim of context round it, so no box is cut at a seam.
The cuts are symmetric about the centre, so a turned picture gets the turned tiles.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

from eqyolo.inference.affine import Size
from eqyolo.inference.canvas import Window
from eqyolo.inference.detections import Detections
from eqyolo.inference.observation import centres_of
from eqyolo.models.architecture import LATTICE

CORE = 1152
RIM = 256  # objects up to twice this long are seen whole


@dataclass(frozen=True)
class Tile:
    core: Window  # the cells that this tile answers for
    window: Window  # what the network is shown

    def own(self, found: Detections) -> Detections:
        return found if self.core == self.window else found.take(self.core.holds(centres_of(found.cells)))


def tiles_of(size: Size) -> list[Tile]:
    width, height = size
    return [
        Tile(
            Window(left, top, right, bottom),
            Window(max(left - RIM, 0), max(top - RIM, 0), min(right + RIM, width), min(bottom + RIM, height)),
        )
        for top, bottom in pairwise(cuts(height))
        for left, right in pairwise(cuts(width))
    ]


def tile_at(size: Size, x: float, y: float) -> Tile:
    """Return the tile whose core holds a point, or lies nearest to it."""
    x, y = min(x, size[0] - 1), min(y, size[1] - 1)
    return next(tile for tile in tiles_of(size) if x < tile.core.right and y < tile.core.bottom)


def cuts(length: int) -> list[int]:
    """Return where the cores along one side begin and end."""
    if length <= CORE + 2 * RIM:
        return [0, length]
    blocks, parts = length // LATTICE, math.ceil(length / CORE)
    if blocks % 2 and not parts % 2:  # the middle cut would miss the lattice
        parts += 1
    first_half = [round(part * blocks / parts) * LATTICE for part in range(parts // 2 + 1)]
    return sorted({*first_half, *(length - cut for cut in first_half)})
