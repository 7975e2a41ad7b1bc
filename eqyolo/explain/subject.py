"""What is being explained: a model, a picture at an angle, and a selection that follows the picture as it turns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from eqyolo.data.labels import moved_boxes
from eqyolo.data.pictures import PictureSource
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.explain.cache import cached_arrays
from eqyolo.geometry.boxes import Boxes, box_centre, box_length
from eqyolo.geometry.rotated import Corners, boxes_to_corners
from eqyolo.inference.affine import inverse, transform, turning, turning_between
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.detections import Cell, Detections
from eqyolo.inference.merging import VOTE_FLOOR, Merge, check_turns
from eqyolo.inference.model import Model
from eqyolo.inference.observation import Observation, centres_of, check_cell
from eqyolo.inference.tracking import mismatch

UNSEEN_SIDE = 32  # the model's pixels: the box that stands for an object which a model without cells does not find


@cached_arrays
def look(model: Model, canvas: Canvas, window: Window) -> Observation:
    """Return `model.look(canvas, window)`, from a cache that the page's panels and the views share."""
    return model.look(canvas, window)


@cached_arrays
def faint_detections(model: Model, canvas: Canvas, iou: float | None) -> Detections:
    """Return one pass's detections down to the lowest score that test-time rotation counts."""
    return model.detect_canvas(canvas, VOTE_FLOOR, iou)


@dataclass(frozen=True)
class SelectedCell:
    """Whichever cell of one grid lies over a point of the upright picture.

    Attributes:
        x: In the upright picture's pixels.
        y: Likewise.
        stride: The grid's. A model that lacks it takes its nearest.
    """

    x: float
    y: float
    stride: int

    @classmethod
    def of(cls, cell: Cell, model: Model, canvas: Canvas) -> "SelectedCell":
        """Select a cell as `model` numbers it on `canvas`."""
        if model.why_no_cells:
            raise EqyoloError(model.why_no_cells)
        check_cell(cell, canvas.size, model.strides)
        x, y = transform(canvas.to_picture, np.array(cell.centre)).tolist()
        return cls(x, y, cell.stride)


@dataclass(frozen=True)
class SelectedObject:
    """An object. Each model answers for it with its strongest cell among those whose box holds it.

    Attributes:
        box: x1, y1, x2, y2 in the pixels of the picture turned by `angle`.
        angle: Degrees anticlockwise.
    """

    box: tuple[float, float, float, float]
    angle: float = 0.0


Selection = SelectedCell | SelectedObject


@dataclass(frozen=True)
class Subject:
    """One model's part in a view. What concerns cells raises `EqyoloError` for a model that shows none.

    Attributes:
        model: The detector.
        canvas: The picture as it sees it.
        selection: What is explained.
        class_name: The class to explain. By default, or if the model lacks it, the selection's best.
        turns: Test-time rotation, which only the `circle` view follows.
        merge: How those turns are merged.
        reach: If set, passes see only this many pixels round the selection. `cropping.cropped` sets it.
    """

    model: Model
    canvas: Canvas
    selection: Selection
    class_name: str | None = None
    turns: int = 1
    merge: Merge = "mean"
    reach: int | None = None

    def __post_init__(self) -> None:
        check_turns(self.turns, self.merge)

    @classmethod
    def of(
        cls,
        model: Model,
        picture: PictureSource,
        angle: float = 0.0,
        scale: float | None = None,
        cell: Cell | None = None,
        class_name: str | None = None,
    ) -> "Subject":
        """Return the subject of one picture.

        Args:
            model: The detector.
            picture: A path, a PIL image or an array.
            angle: Degrees anticlockwise.
            scale: Resizes what the model sees; by default its own.
            cell: As `detect` numbers cells with the same options; by default the strongest detection is selected.
            class_name: The class to explain; by default the selection's best.
        """
        canvas = Canvas(model.resize(picture, scale), angle)
        return cls(
            model, canvas, SelectedCell.of(cell, model, canvas) if cell else strongest(model, canvas), class_name
        )

    def turned(self, angle: float) -> "Subject":
        """Return the same selection with the picture at another angle."""
        return self if angle == self.canvas.angle else replace(self, canvas=replace(self.canvas, angle=angle))

    def seen_by(self, model: Model, picture: PictureSource) -> "Subject":
        """Return the same selection in the same picture, at the same angle and scale, before another model."""
        if model is self.model:
            return self
        resized = model.resize(picture, self.canvas.resized.scale)
        return replace(self, model=model, canvas=replace(self.canvas, resized=resized))

    @cached_property
    def point(self) -> Float[np.ndarray, " 2"]:
        """Where the selection lies on the canvas."""
        if isinstance(self.selection, SelectedCell):
            return transform(self.canvas.from_picture, np.array([self.selection.x, self.selection.y]))
        to_upright = inverse(turning(self.canvas.resized.picture_size, self.selection.angle))
        return transform(self.canvas.from_picture @ to_upright, box_centre(np.array(self.selection.box)))

    @cached_property
    def window(self) -> Window:
        """The part of the canvas that a pass sees: the selection's tile, or what lies within `reach` of it."""
        tile = self.model.tile_at(self.canvas, *self.point).window
        return tile if self.reach is None else window_round(self.point, self.reach, tile, self.model.lattice)

    @property  # before Python 3.12, all instances share a `cached_property`'s lock, so two models would take turns
    def observation(self) -> Observation:
        """Every cell's answer in the window."""
        return look(self.model, self.canvas, self.window)

    @property
    def pixels(self) -> Float[np.ndarray, "height width 3"]:
        """The window's pixels, as RGB in 0–1."""
        return self.canvas.render(self.window)

    @cached_property
    def cell(self) -> Cell:
        """The selected cell. Where no cell's box holds a selected object: the finest cell under its centre."""
        if self.model.why_no_cells:
            raise EqyoloError(self.model.why_no_cells)
        if isinstance(self.selection, SelectedCell):
            wanted = self.selection.stride
            return self._cell_under_point(min(self.model.strides, key=lambda stride: abs(math.log2(stride / wanted))))
        cells = self.answering_cells()
        if not len(cells):
            return self._cell_under_point(min(self.model.strides))
        return self.observation.cell(int(cells[self.observation.best_scores[cells].argmax()]))

    def _cell_under_point(self, stride: int) -> Cell:
        window = self.window
        x, y = np.clip(self.point, (window.left, window.top), (window.right - 1, window.bottom - 1))
        return Cell(stride, int(y // stride), int(x // stride))

    @cached_property
    def index(self) -> int:
        """Where the selected cell is in the observation's arrays."""
        return self.observation.index(self.cell)

    @cached_property
    def class_index(self) -> int:
        """The explained class: the chosen one if this model has it, else the selection's best."""
        chosen = None if self.class_name is None else find_class(self.class_name, self.model.class_names)
        if chosen is not None:
            return chosen
        if self.model.why_no_cells:
            return int(self._detections_here.classes[0]) if len(self._detections_here) else 0
        return int(self.observation.scores[:, self.index].argmax())

    @property
    def label(self) -> str:
        """The explained class's name."""
        return self.model.class_names[self.class_index]

    @cached_property
    def answer(self) -> Detections:
        """What one pass says of the selection and the explained class: one row, however low it scores."""
        classes = np.array([self.class_index])
        if not self.model.why_no_cells:
            return self.observation.answers(np.array([self.index]), classes)
        found = self._detections_here
        if (own := found.classes == self.class_index).any():
            return found.take(np.flatnonzero(own)[:1])
        return Detections(self.expected_box(), np.zeros(1), classes, None, None, found.class_names, found.size)

    @cached_property
    def _detections_here(self) -> Detections:
        found = faint_detections(self.model, self.canvas, None)
        if isinstance(self.selection, SelectedCell):
            return found.take(self._contain_point(found.boxes, found.corners))
        return found.take(self.holds_object(found.boxes, found.corners))

    @property
    def canvas_box(self) -> Float[np.ndarray, " 4"]:
        """The answer's upright box, on the canvas."""
        return moved_boxes(self.answer.boxes, inverse(self.canvas.to_turned))[0]

    @property
    def canvas_corners(self) -> Float[np.ndarray, "4 2"]:
        """The answer's outline on the canvas: rotated, if the model is oriented."""
        corners = boxes_to_corners(self.answer.boxes) if self.answer.corners is None else self.answer.corners
        return transform(inverse(self.canvas.to_turned), corners[0])

    @cached_property
    def selected_object(self) -> SelectedObject:
        """The selection as an object: for a cell, whatever the model's box there holds."""
        if isinstance(self.selection, SelectedObject):
            return self.selection
        if self.model.why_no_cells and not len(self._detections_here):
            return _unseen_object(self.canvas, transform(self.canvas.to_turned, self.point))
        boxes = self._detections_here.boxes if self.model.why_no_cells else self.answer.boxes
        return SelectedObject(tuple(boxes[0].tolist()), self.canvas.angle)

    def expected_box(self) -> Boxes:
        """Return where the selected object should be in the turned picture, as one row."""
        selected = self.selected_object
        turn = turning_between(self.canvas.resized.picture_size, selected.angle, self.canvas.angle)
        return moved_boxes(np.array([selected.box]), turn)

    def holds_object(self, boxes: Boxes, corners: Corners | None) -> Bool[np.ndarray, " box"]:
        """Mark the boxes, in the turned picture, that may be the selected object's.

        Their centre and length must be near its own, and its centre must lie inside them. Without the latter, the
        next car in a diagonal row would pass.
        """
        expected = self.expected_box()
        return (mismatch(expected, boxes) < 1) & self._contain_point(boxes, corners, box_centre(expected)[0])

    def _contain_point(self, boxes: Boxes, corners: Corners | None, point: np.ndarray | None = None) -> np.ndarray:
        point = transform(self.canvas.to_turned, self.point) if point is None else point
        rays = (boxes_to_corners(boxes) if corners is None else corners) - point
        following = np.roll(rays, -1, axis=1)
        sides = rays[..., 0] * following[..., 1] - rays[..., 1] * following[..., 0]
        return (sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)

    def answering_cells(self) -> Int[np.ndarray, " cell"]:
        """Return the indices of the cells whose boxes hold the selected object, however low they score."""
        observation = self.observation
        reach = box_length(self.expected_box())[0] * self.canvas.resized.scale / 2 + max(self.model.strides)
        near = np.flatnonzero((np.abs(centres_of(observation.cells) - self.point) < reach).all(axis=1))
        return near[self.holds_object(observation.boxes_at(near), observation.corners_at(near))]


def window_round(point: Float[np.ndarray, " 2"], reach: float, within: Window, step: int) -> Window:
    """Return the part of a window that lies within `reach` of a point, with edges at multiples of `step`."""
    low, high = (within.left, within.top), (within.right, within.bottom)
    point = np.clip(point, low, high)
    left, top = np.maximum(np.floor((point - reach) / step) * step, low).astype(int).tolist()
    right, bottom = np.minimum(np.ceil((point + reach) / step) * step, high).astype(int).tolist()
    return Window(left, top, right, bottom)


def _unseen_object(canvas: Canvas, centre: np.ndarray) -> SelectedObject:
    half = UNSEEN_SIDE / 2 / canvas.resized.scale
    return SelectedObject(tuple(np.concatenate([centre - half, centre + half]).tolist()), canvas.angle)


def strongest(model: Model, canvas: Canvas) -> SelectedObject:
    """Select the box on the picture that scores highest, even below every threshold; failing that, the middle."""
    best = [(-1.0, _unseen_object(canvas, np.array(canvas.turned_size) / 2).box)]
    if model.why_no_cells:
        best += [(each.score, each.box) for each in faint_detections(model, canvas, None).take(slice(1))]
    for tile in () if model.why_no_cells else model.tiles(canvas):
        observation = look(model, canvas, tile.window)
        centres = centres_of(observation.cells)
        on_picture = transform(canvas.to_picture, centres)
        outside = np.maximum(-on_picture, on_picture - canvas.resized.picture_size).max(axis=1) * canvas.resized.scale
        scores = np.where(tile.core.holds(centres) & (outside < observation.cells[:, 0]), observation.best_scores, -2)
        best.append((float(scores.max()), tuple(observation.boxes_at(np.array([scores.argmax()]))[0].tolist())))
    return SelectedObject(max(best)[1], canvas.angle)
