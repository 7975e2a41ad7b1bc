"""Every cell's answer to one pass of the network. Hovering or a new threshold needs nothing more."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.errors import EqyoloError
from eqyolo.geometry.boxes import Boxes
from eqyolo.geometry.decode import boxes_from_distances, place_rectangles, rectangle_corners
from eqyolo.geometry.nms import fast_nms_probiou
from eqyolo.geometry.rotated import Corners
from eqyolo.inference.affine import Size, rotation, transform
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.detections import DEFAULT_CONF, Cell, Detections, check_thresholds
from eqyolo.inference.predictor import Description
from eqyolo.models.architecture import DIRECTIONS, ORIENTATIONS, STRIDES
from eqyolo.models.checkpoint import Conventions

MAX_CANDIDATES = 30_000  # of one pass, before suppression; only a threshold near 0 gets there
PROBIOU_NOTE = "Within a pass, NMS is that of Ultralytics' predict, whose ProbIoU is stricter than exact IoU."
UNIT_VECTORS = np.array([rotation(45 * orientation)[:2, 0] for orientation in range(ORIENTATIONS)])


@lru_cache(maxsize=32)
def cells_in(window: Window, strides: tuple[int, ...] = STRIDES) -> Int[np.ndarray, "cell 3"]:
    """Return the stride, row and column of each cell in a window of the canvas, in the network's order."""
    grids = []
    for stride in strides:
        rows, cols = np.mgrid[
            window.top // stride : window.bottom // stride, window.left // stride : window.right // stride
        ]
        grids.append(np.stack([np.full_like(rows, stride), rows, cols], axis=-1).reshape(-1, 3))
    return np.concatenate(grids)


def centres_of(cells: Int[np.ndarray, "cell 3"]) -> Float[np.ndarray, "cell 2"]:
    """Return x and y on the canvas."""
    return (cells[:, [2, 1]] + 0.5) * cells[:, :1]


def check_cell(cell: Cell, canvas_size: Size, strides: tuple[int, ...] = STRIDES) -> None:
    """Refuse a cell that a canvas of this size does not have, on grids of these strides."""
    width, height = canvas_size
    if cell.stride not in strides or not (
        0 <= cell.row < height // cell.stride and 0 <= cell.col < width // cell.stride
    ):
        grids = (f"stride {s} has rows 0–{height // s - 1} and columns 0–{width // s - 1}" for s in strides)
        raise EqyoloError(f"There is no cell {cell}. On this picture {'; '.join(grids)}.")


def suppress(candidates: Detections, description: Description, iou: float) -> Detections:
    """Return what is left of one pass's candidates after the NMS that the model is meant to be read with."""
    if candidates.corners is not None and description.task == "obb":
        # What `predict` does. It leaves no pair whose exact IoU is above the threshold either.
        return candidates.take(fast_nms_probiou(candidates.corners, candidates.groups, iou))
    return candidates.with_nms(iou)


@dataclass(frozen=True, eq=False, repr=False)
class Observation:
    """Every cell's answer to one pass. Cells come grid by grid, finest first, and each grid row by row.

    Attributes:
        canvas: The picture as the model saw it.
        window: The part that this pass covered: all of it, unless it is large enough for tiles.
        distances: To the left, top, right and bottom of each cell's box, in cells; an upright Eq-YOLO adds diagonals.
        scores: Of every class in every cell.
        rectangles: An oriented model's rotated boxes, as in `geometry.decode`.
        description: The model's.
        seconds: The network's own time.
    """

    canvas: Canvas
    window: Window
    distances: Float[np.ndarray, "direction cell"]
    scores: Float[np.ndarray, "class cell"]
    rectangles: Float[np.ndarray, "5 cell"] | None
    description: Description
    seconds: float

    def __repr__(self) -> str:
        return f"Observation({len(self.cells):,} cells at strides {self.strides}, best score {self.scores.max():.2f})"

    @property
    def class_names(self) -> tuple[str, ...]:
        """What the rows of `scores` stand for."""
        return self.description.class_names

    @property
    def conventions(self) -> Conventions:
        """The model's."""
        return self.description.conventions

    @property
    def strides(self) -> tuple[int, ...]:
        """The model's grids, finest first."""
        return self.description.strides

    @property
    def cells(self) -> Int[np.ndarray, "cell 3"]:
        """Each cell's stride, row and column."""
        return cells_in(self.window, self.strides)

    @cached_property
    def best_scores(self) -> Float[np.ndarray, " cell"]:
        """Each cell's highest score."""
        return self.scores.max(axis=0)

    @cached_property
    def boxes(self) -> Boxes:
        """Every cell's box, in the pixels of the turned picture."""
        return self.boxes_at(slice(None))

    def index(self, cell: Cell) -> int:
        """Find a cell in the arrays.

        Args:
            cell: One that lies in `window`.

        Returns:
            Its index along their cell axis.
        """
        check_cell(cell, self.canvas.size, self.strides)
        strides, rows, cols = self.cells.T
        found = np.flatnonzero((strides == cell.stride) & (rows == cell.row) & (cols == cell.col))
        if not len(found):
            raise EqyoloError(f"Cell {cell} lies outside the tile that was observed.")
        return int(found[0])

    def cell(self, index: int) -> Cell:
        """Undo `index`.

        Args:
            index: Along the arrays' cell axis.

        Returns:
            That cell's stride, row and column.
        """
        return Cell(*self.cells[index].tolist())

    def grid(self, stride: int) -> Float[np.ndarray, "row col"]:
        """Lay out one grid's scores as a map.

        Args:
            stride: One of `strides`.

        Returns:
            Rows × columns: the best class's score in each cell.
        """
        if stride not in self.strides:
            strides = ", ".join(map(str, self.strides))
            raise EqyoloError(f"There is no grid at stride {stride}. The strides are {strides}.")
        return self.best_scores[self.cells[:, 0] == stride].reshape(-1, self.window.size[0] // stride)

    def boxes_at(self, indices: np.ndarray | slice) -> Boxes:
        """Decode some cells' upright boxes.

        Args:
            indices: Along the arrays' cell axis.

        Returns:
            x1, y1, x2, y2 for each, in the pixels of the turned picture.
        """
        cells = self.cells[indices]
        boxes = boxes_from_distances(self.distances[:4, indices].T, centres_of(cells), cells[:, :1])
        if (self.distances[:4, indices] < 0).any():  # where it sees nothing, a cell may put its edges out of order
            boxes = np.hstack([np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])])
        return transform(self.canvas.to_turned, boxes.reshape(-1, 2, 2)).reshape(-1, 4)

    def corners_at(self, indices: np.ndarray | slice) -> Corners | None:
        """Decode some cells' rotated boxes.

        Args:
            indices: Along the arrays' cell axis.

        Returns:
            Four corners for each, in the pixels of the turned picture. None if the model is not oriented.
        """
        if self.rectangles is None:
            return None
        cells = self.cells[indices]
        rectangles = place_rectangles(self.rectangles[:, indices].T, centres_of(cells), cells[:, :1])
        return transform(self.canvas.to_turned, rectangle_corners(rectangles))

    def _octagons_at(self, indices: np.ndarray) -> Float[np.ndarray, "cell 8"] | None:
        if len(self.distances) < ORIENTATIONS or self.rectangles is not None:
            return None
        cells = self.cells[indices]
        reach = self.distances[:, indices].T[:, np.argsort(DIRECTIONS)] * cells[:, :1] / self.canvas.resized.scale
        return transform(self.canvas.to_turned, centres_of(cells)) @ UNIT_VECTORS.T + reach

    def candidates(self, conf: float = DEFAULT_CONF) -> Detections:
        """Collect the boxes that go into NMS.

        Args:
            conf: The score that a box must pass.

        Returns:
            At most 30,000, strongest first. A cell gives one for each class that passes or, if the model's conventions
            say `best_class_only`, for its best.
        """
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
        """Read what some cells say of some classes, however low they score.

        Args:
            indices: Along the arrays' cell axis.
            classes: A class index for each.

        Returns:
            A detection for each pair, in the order given.
        """
        return Detections(
            self.boxes_at(indices),
            self.scores[classes, indices],
            classes,
            self.cells[indices],
            self._octagons_at(indices),
            self.class_names,
            self.canvas.turned_size,
            self.corners_at(indices),
        )

    def detections(self, conf: float = DEFAULT_CONF, iou: float | None = None) -> Detections:
        """Apply a threshold and NMS to this pass, without running the network again.

        Args:
            conf: The score that a detection must pass.
            iou: The NMS threshold. By default, the model's own.

        Returns:
            The objects, strongest first, clipped to the turned picture.
        """
        iou = self.conventions.iou if iou is None else iou
        check_thresholds(conf, iou)
        return suppress(self.candidates(conf), self.description, iou).clipped()
