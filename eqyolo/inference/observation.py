"""Every cell's answer to one pass of the network. Hovering or a new threshold needs nothing more."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.errors import EqyoloError
from eqyolo.inference.affine import Size, rotation, transform
from eqyolo.inference.boxes import Boxes
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.detections import DEFAULT_CONF, Cell, Detections, check_thresholds
from eqyolo.models.architecture import DIRECTIONS, ORIENTATIONS, STRIDES
from eqyolo.models.checkpoint import Conventions

MAX_CANDIDATES = 30_000  # of one pass, before suppression; only a threshold near 0 gets there
UNIT_VECTORS = np.array([rotation(45 * orientation)[:2, 0] for orientation in range(ORIENTATIONS)])


@lru_cache(maxsize=32)
def cells_in(window: Window) -> Int[np.ndarray, "cell 3"]:
    """Return the stride, row and column of each cell in a window of the canvas, in the network's order."""
    grids = []
    for stride in STRIDES:
        rows, cols = np.mgrid[
            window.top // stride : window.bottom // stride, window.left // stride : window.right // stride
        ]
        grids.append(np.stack([np.full_like(rows, stride), rows, cols], axis=-1).reshape(-1, 3))
    return np.concatenate(grids)


def centres_of(cells: Int[np.ndarray, "cell 3"]) -> Float[np.ndarray, "cell 2"]:
    """Return x and y on the canvas."""
    return (cells[:, [2, 1]] + 0.5) * cells[:, :1]


def check_cell(cell: Cell, canvas_size: Size) -> None:
    width, height = canvas_size
    if cell.stride not in STRIDES or not (
        0 <= cell.row < height // cell.stride and 0 <= cell.col < width // cell.stride
    ):
        grids = (f"stride {s} has rows 0–{height // s - 1} and columns 0–{width // s - 1}" for s in STRIDES)
        raise EqyoloError(f"There is no cell {cell}. On this picture {'; '.join(grids)}.")


@dataclass(frozen=True, eq=False)
class Observation:
    canvas: Canvas
    window: Window  # the whole canvas, unless that is large enough for tiles
    distances: Float[np.ndarray, "direction cell"]  # in cells, in the order of DIRECTIONS
    scores: Float[np.ndarray, "class cell"]
    class_names: tuple[str, ...]
    conventions: Conventions
    seconds: float  # the network's own time

    @property
    def cells(self) -> Int[np.ndarray, "cell 3"]:
        return cells_in(self.window)

    @cached_property
    def best_scores(self) -> Float[np.ndarray, " cell"]:
        return self.scores.max(axis=0)

    @cached_property
    def boxes(self) -> Boxes:
        """Every cell's box, in the pixels of the turned picture."""
        return self.boxes_at(slice(None))

    def index(self, cell: Cell) -> int:
        check_cell(cell, self.canvas.size)
        strides, rows, cols = self.cells.T
        found = np.flatnonzero((strides == cell.stride) & (rows == cell.row) & (cols == cell.col))
        if not len(found):
            raise EqyoloError(f"Cell {cell} lies outside the tile that was observed.")
        return int(found[0])

    def cell(self, index: int) -> Cell:
        return Cell(*self.cells[index].tolist())

    def grid(self, stride: int) -> Float[np.ndarray, "row col"]:
        """Return the best class's score in each cell of one grid."""
        if stride not in STRIDES:
            raise EqyoloError(f"There is no grid at stride {stride}. The strides are 8, 16 and 32.")
        return self.best_scores[self.cells[:, 0] == stride].reshape(-1, self.window.size[0] // stride)

    def boxes_at(self, indices: np.ndarray | slice) -> Boxes:
        cells = self.cells[indices]
        centres, reach = centres_of(cells), self.distances[:4, indices].T * cells[:, :1]
        corners = np.stack([centres - reach[:, :2], centres + reach[:, 2:]], axis=1)
        return transform(self.canvas.to_turned, corners).reshape(-1, 4)

    def _octagons_at(self, indices: np.ndarray) -> Float[np.ndarray, "cell 8"] | None:
        if len(self.distances) < ORIENTATIONS:
            return None
        cells = self.cells[indices]
        reach = self.distances[:, indices].T[:, np.argsort(DIRECTIONS)] * cells[:, :1] / self.canvas.resized.scale
        return transform(self.canvas.to_turned, centres_of(cells)) @ UNIT_VECTORS.T + reach

    def candidates(self, conf: float = DEFAULT_CONF) -> Detections:
        """Return what scores above `conf`, before suppression."""
        indices = np.flatnonzero(self.best_scores > conf)
        if self.canvas.angle % 90:  # the corners that an oblique turn adds hold nothing
            indices = indices[self._near_picture(self.cells[indices])]
        if self.conventions.best_class_only:
            classes = self.scores[:, indices].argmax(axis=0)
        else:
            classes, among = np.nonzero(self.scores[:, indices] > conf)
            indices = indices[among]
        order = np.argsort(-self.scores[classes, indices], kind="stable")[:MAX_CANDIDATES]
        return self.answers(indices[order], classes[order])

    def _near_picture(self, cells: np.ndarray) -> Bool[np.ndarray, " cell"]:
        """Mark the cells whose centres lie within one stride of the picture."""
        points = transform(self.canvas.to_picture, centres_of(cells))
        outside = np.maximum(-points, points - self.canvas.resized.picture_size).max(axis=1)
        return outside * self.canvas.resized.scale < cells[:, 0]

    def answers(self, indices: np.ndarray, classes: np.ndarray) -> Detections:
        """Return what the given cells say of the given classes, however low they score."""
        return Detections(
            self.boxes_at(indices),
            self.scores[classes, indices],
            classes,
            self.cells[indices],
            self._octagons_at(indices),
            self.class_names,
            self.canvas.turned_size,
        )

    def detections(self, conf: float = DEFAULT_CONF, iou: float | None = None) -> Detections:
        iou = self.conventions.iou if iou is None else iou
        check_thresholds(conf, iou)
        return self.candidates(conf).suppressed(iou).clipped()
