"""The adapter for ONNX files, which give either every cell or their final boxes.

| layout | output | a cell's or a box's values |
|---|---|---|
| cells | batch × values × cells | centre x, centre y, width, height; the scores; an angle, masks or keypoints |
| final | batch × boxes × values | x1, y1, x2, y2 (rotated: as above); score; class; an angle, masks or keypoints |

An angle is in radians, clockwise on screen.
"""

import copy
from dataclasses import replace
from itertools import combinations
from typing import Self

import cv2
import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.errors import EqyoloError
from eqyolo.geometry.decode import rectangle_corners
from eqyolo.geometry.rotated import corners_to_boxes
from eqyolo.inference.adapters.fixed_size import CellValues, Planes, Windows, padded
from eqyolo.inference.adapters.onnx_files import MAX_INPUT_SIDE, USE_WRAP, OnnxFile
from eqyolo.inference.affine import Size
from eqyolo.inference.canvas import Window
from eqyolo.inference.detections import Detections
from eqyolo.inference.observation import cells_in, centres_of
from eqyolo.inference.predictor import CellArrays, Description, OwnNms, Pixels
from eqyolo.inference.sessions import cpu_session
from eqyolo.luma import LUMA


class OnnxPredictor:
    """A `CellPredictor` or a `BoxPredictor`, whichever a first pass shows the file to be.

    Args:
        file: The checked file.
        threads: For a pass.
    """

    def __init__(self, file: OnnxFile, threads: int | None = None) -> None:
        self.file, self.fingerprint, self.oriented = file, file.fingerprint, file.task == "obb"
        self._scores = slice(4, 4 + len(file.class_names))
        self._fill = file.conventions.fill / 255
        height, width = (min(side, MAX_INPUT_SIDE) for side in file.conventions.letterbox or (64, 96))
        self._usual_size = file.input_size or (width + -width % file.lattice, height + -height % file.lattice)
        self._open(threads)
        self.description = self._describe(self._run(np.zeros((3, *self._usual_size[::-1]), np.float32)).shape)

    def with_threads(self, threads: int) -> Self:
        """Return the same model in a session that takes this many threads."""
        twin = copy.copy(self)
        twin._open(threads)
        return twin

    def predict_cells(self, pixels: Pixels) -> CellArrays:
        """Run one pass on each picture, or several on one that outgrows a fixed input."""
        size, strides = (pixels.shape[3], pixels.shape[2]), self.description.strides
        if self.file.input_size in (None, size):
            each = [self._run(planes) for planes in pixels]
        else:
            each = [self._windows(size).cells(self._run, planes, strides, self._scores) for planes in pixels]
        rows, cells = each[0][None] if len(each) == 1 else np.stack(each), cells_in(Window(0, 0, *size), strides)
        if rows.shape[2:] != (len(cells),):
            raise EqyoloError(f"{self.file.name} does not follow the size of its input, though it takes any.")
        stride = cells[:, 0].astype(np.float32)
        middles, sides = (rows[:, :2] - centres_of(cells).T.astype(np.float32)) / stride, rows[:, 2:4] / stride
        halves, rectangles = sides / 2, None
        if self.oriented:
            angles = -rows[:, self._scores.stop, None]
            rectangles = np.concatenate([middles, sides, angles], axis=1)
            halves = np.abs(np.cos(angles)) * halves + np.abs(np.sin(angles)) * halves[:, ::-1]
        distances = np.concatenate([halves - middles, halves + middles], axis=1)
        if not np.isfinite(distances).all():
            raise EqyoloError(f"{self.file.name} gave boxes that are not finite numbers.")
        return CellArrays(distances, rows[:, self._scores], rectangles)

    def predict_boxes(self, picture: Picture) -> Detections:
        """Run one pass, or several on a picture that outgrows a fixed input."""
        size, planes = (picture.shape[1], picture.shape[0]), np.empty((3, *picture.shape[:2]), np.float32)
        for levels, plane in zip(cv2.split(picture), planes, strict=True):
            np.multiply(levels, np.float32(1 / 255), out=plane, dtype=np.float32)
        if self.file.input_size in (None, size):
            return self._final_boxes(planes)
        return self._windows(size).boxes(self._final_boxes, planes)

    def _final_boxes(self, planes: Planes) -> Detections:
        try:
            rows = self._run(planes)
        except EqyoloError:  # a graph that picks its 300 best cells fails on a picture that has fewer
            rows = self._run(padded(planes, self._usual_size, self._fill))
        names = self.file.class_names
        rows = rows[(rows[:, 4] > 0) & np.isfinite(rows[:, :7]).all(axis=1)].astype(float)
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        if ((rows[:, 5] < 0) | (rows[:, 5] >= len(names))).any():
            raise EqyoloError(f"{self.file.name} gave a class that its metadata does not name.")
        corners = rectangle_corners(np.column_stack([rows[:, :4], -rows[:, 6]])) if self.oriented else None
        boxes, size = rows[:, :4] if corners is None else corners_to_boxes(corners), (planes.shape[2], planes.shape[1])
        return Detections(boxes, rows[:, 4], rows[:, 5].round().astype(int), None, None, names, size, corners)

    def _windows(self, size: Size) -> Windows:
        return Windows(size, self._usual_size, self.file.lattice, self._fill)

    def _open(self, threads: int | None) -> None:
        try:
            self.session = cpu_session(self.file.graph, threads)
            self._output = self.session.get_outputs()[0].name  # asking for it alone, masks need not be copied
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise EqyoloError(f"ONNX Runtime cannot load {self.file.name}: {_one_line(error)}") from error

    def _run(self, planes: Planes) -> CellValues:
        """Return the first output for one picture."""
        if self.file.channels == 1:
            planes = np.einsum("c,chw->hw", LUMA, planes)[None]
        batch = np.broadcast_to(planes, (self.file.batch or 1, *planes.shape))
        try:
            feed: dict[str, np.ndarray] = {self.file.input_name: np.ascontiguousarray(batch, self.file.input_type)}
            return np.asarray(self.session.run([self._output], feed)[0][0], np.float32)
        except Exception as error:
            size = f"{planes.shape[2]}×{planes.shape[1]}"
            raise EqyoloError(f"{self.file.name} failed on a {size} picture: {_one_line(error)}") from error

    def _describe(self, shape: tuple[int, ...]) -> Description:
        file = self.file
        strides: tuple[int, ...] = ()
        extra = {"detect": 0, "obb": 1}.get(file.task)  # masks and keypoints come in any number

        def holds(values: int, known: int) -> bool:
            return values > known if extra is None else values == known + extra

        if len(shape) == 2 and not file.final and holds(shape[0], self._scores.stop):
            strides = _strides(self._usual_size, shape[1], file.lattice)
        if not strides and not (len(shape) == 2 and holds(shape[1], 6)):
            raise EqyoloError(
                f"{file.name} gives an output of shape {shape} for a picture, which is neither the cells nor the boxes "
                f"of a {file.task} model with {len(file.class_names)} classes. {USE_WRAP}"
            )
        description = Description(
            "onnx",
            f"{file.family} (ONNX)" if file.family else "ONNX",
            file.class_names,
            file.conventions,
            file.lattice,
            strides,
            file.input_size,
            task=file.task if file.conventions.letterbox else None,
            object_size=file.object_size,
        )
        if strides:
            return description
        floor = f" and drops those that score under {file.score_floor:g}" if file.score_floor else ""
        note = f"The file keeps at most {shape[0]} boxes of a pass{floor}, which can lower AP."
        given = file.conventions
        return replace(description, conventions=OwnNms(given.fill, given.scale, given.letterbox), notes=(note,))


def _strides(size: Size, cell_count: int, lattice: int) -> tuple[int, ...]:
    """Return the grids that have so many cells, or (). Each has 4 times those of the next, so only one set can fit."""
    known = [stride for stride in (2, 4, 8, 16, 32, 64, 128) if stride <= lattice]
    sets = (chosen for count in range(1, len(known) + 1) for chosen in combinations(known, count))
    return next((chosen for chosen in sets if sum(size[0] * size[1] // s**2 for s in chosen) == cell_count), ())


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
