"""Running a model whose input has a fixed size on a larger picture, as a turned one is.

Shrinking the picture would mix the effect of scale into that of rotation. So overlapping windows show it at its own
scale, and only objects too long to lie whole in a window are taken from an overview: the picture shrunk to fit.
"""

import math
from collections.abc import Callable
from itertools import pairwise, product

import cv2
import numpy as np
from jaxtyping import Float

from eqyolo.geometry.boxes import box_length
from eqyolo.inference.affine import Size, translation
from eqyolo.inference.canvas import Window
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import without_duplicates
from eqyolo.inference.observation import cells_in, centres_of
from eqyolo.inference.tiles import Tile, centred_in

Planes = Float[np.ndarray, "3 height width"]
CellValues = Float[
    np.ndarray, "value cell"
]  # each cell's centre x, centre y, width and height in pixels, then the rest

LEAST_RIM = 0.2  # of the input's side
WHOLE = 1.8  # in rims: the longest box taken from a window. One centred in its core is whole up to 2 rims
SHARED = 0.8  # of that length: boxes from here up are taken from the overview too, so that none falls between


class Windows:
    """How a picture is shown to the model.

    Args:
        size: The picture's width and height.
        input_size: The model's.
        lattice: Windows start on multiples of this, so that they share the picture's grids.
        fill: The value round the picture.
    """

    def __init__(self, size: Size, input_size: Size, lattice: int, fill: float) -> None:
        self.size, self.input_size, self.fill = size, input_size, fill
        columns, rows = (_spans(*sides, lattice) for sides in zip(size, input_size, strict=True))
        self.tiles = [
            Tile(Window(left, top, right, bottom), Window(x, y, x + input_size[0], y + input_size[1]))
            for (y, top, bottom), (x, left, right) in product(rows, columns)
        ]
        rims = [first - start for spans in (columns, rows) for start, first, _ in spans[1:]]
        self.longest = WHOLE * min(rims, default=math.inf)
        self.zoom = min(input_size[0] / size[0], input_size[1] / size[1])

    def cut(self, planes: Planes, window: Window) -> Planes:
        """Return a window of the picture, filled where it reaches beyond."""
        return padded(planes[:, window.top : window.bottom, window.left : window.right], self.input_size, self.fill)

    def overview(self, planes: Planes) -> Planes:
        """Return the whole picture, shrunk by `zoom` into the top left of the input."""
        shrunk = np.stack([cv2.resize(plane, None, fx=self.zoom, fy=self.zoom) for plane in planes])
        return padded(shrunk, self.input_size, self.fill)

    def cells(
        self, run: Callable[[Planes], CellValues], planes: Planes, strides: tuple[int, ...], scores: slice
    ) -> CellValues:
        """Return the rows of every cell of the picture.

        Args:
            run: One pass of the model.
            planes: The picture.
            strides: The model's grids.
            scores: Which rows are scores.
        """
        cells = cells_in(Window(0, 0, *self.size), strides)
        centres, joined = centres_of(cells), None
        for tile in self.tiles:
            rows, own, corner = run(self.cut(planes, tile.window)), tile.core.holds(centres), _corner(tile.window)
            rows[:2] += corner[:, None]
            joined = np.empty((len(rows), len(cells)), np.float32) if joined is None else joined
            joined[:, own] = rows[:, self._cell_at(centres[own] - corner, cells[own, 0], strides)]
        assert joined is not None
        if len(self.tiles) > 1:
            wide = run(self.overview(planes))[:, self._cell_at(centres * self.zoom, cells[:, 0], strides)]
            wide[:4] /= self.zoom
            stronger = wide[scores].max(axis=0) > joined[scores].max(axis=0)
            taken = (joined[2:4].max(axis=0) > self.longest) | (
                wide[2:4].max(axis=0) > SHARED * self.longest
            ) & stronger
            joined[:, taken] = wide[:, taken]
        return joined

    def boxes(self, run: Callable[[Planes], Detections], planes: Planes) -> Detections:
        """Return the detections of the picture, given one pass of the model."""
        parts = []
        for tile in self.tiles:
            found = run(self.cut(planes, tile.window)).moved(translation(*_corner(tile.window)), self.size)
            own = centred_in(tile.core, found.boxes.reshape(-1, 2, 2))
            parts.append(found.take(own & (box_length(found.boxes) <= self.longest)))
        if len(self.tiles) > 1:
            wide = run(self.overview(planes)).scaled(1 / self.zoom)
            parts.append(wide.take(box_length(wide.boxes) > SHARED * self.longest))
        return without_duplicates(parts)

    def _cell_at(self, points: np.ndarray, stride: np.ndarray, strides: tuple[int, ...]) -> np.ndarray:
        """Return the indices, among the cells of one pass, of those that hold points on the grids of `stride`."""
        width, height = self.input_size
        first = np.zeros(max(strides) + 1, int)
        first[list(strides)] = np.cumsum([0, *(width * height // each**2 for each in strides[:-1])])
        col, row = (points // stride[:, None]).astype(int).T
        return first[stride] + row * (width // stride) + col


def padded(planes: Planes, size: Size, fill: float) -> Planes:
    """Return a picture filled out, to the right and below, to at least this width and height."""
    below, right = max(size[1] - planes.shape[1], 0), max(size[0] - planes.shape[2], 0)
    return np.pad(planes, [(0, 0), (0, below), (0, right)], constant_values=fill) if below or right else planes


def _corner(window: Window) -> np.ndarray:
    return np.array([window.left, window.top])


def _spans(length: int, side: int, lattice: int) -> list[tuple[int, int, int]]:
    """Return where each window along one side starts, and where its core starts and stops."""
    if length <= side:
        return [(0, 0, length)]
    rim = int(LEAST_RIM * side / lattice) * lattice
    count = math.ceil((length - 2 * rim) / (side - 2 * rim))
    starts = [int(at + 0.5) * lattice for at in np.linspace(0, (length - side) / lattice, count)]
    seams = [(start + side + following) // 2 // lattice * lattice for start, following in pairwise(starts)]
    return list(zip(starts, [0, *seams], [*seams, length], strict=True))
