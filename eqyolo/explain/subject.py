"""What is being explained: a model, a picture at an angle, and a selection that follows the picture as it turns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from eqyolo.data.classes import listing
from eqyolo.data.labels import moved_boxes
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.inference.affine import inverse, transform, turning, turning_between
from eqyolo.inference.boxes import Boxes
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.detections import Cell, Detections
from eqyolo.inference.model import Model, PictureSource
from eqyolo.inference.observation import Observation, centres_of, check_cell
from eqyolo.inference.tiles import tile_at, tiles_of
from eqyolo.inference.tracking import mismatch
from eqyolo.memo import Memo
from eqyolo.models.architecture import STRIDES

remembered = Memo(max_bytes=160_000_000, max_entries=400)


@remembered
def look(model: Model, canvas: Canvas, window: Window) -> Observation:
    return model.look(canvas, window)


@dataclass(frozen=True)
class Place:
    """Select whichever cell of one grid lies over a point of the upright picture."""

    x: float
    y: float
    stride: int

    @classmethod
    def of(cls, cell: Cell, canvas: Canvas) -> "Place":
        check_cell(cell, canvas.size)
        x, y = transform(canvas.to_picture, np.array(cell.centre)).tolist()
        return cls(x, y, cell.stride)


@dataclass(frozen=True)
class Thing:
    """Select an object, by the box that it has at some angle. Its cell is the one that answers for it best."""

    box: tuple[float, float, float, float]
    angle: float = 0.0


Selection = Place | Thing


@dataclass(frozen=True)
class Subject:
    model: Model
    canvas: Canvas
    selection: Selection
    class_name: str | None = None  # the class to explain; by default the cell's best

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
        """Select a cell, as `detect` numbers them with the same options; by default the strongest detection."""
        if class_name is not None and find_class(class_name, model.class_names) is None:
            raise EqyoloError(
                f"{model.name} has no class '{class_name}'. Its classes are {listing(model.class_names)}."
            )
        canvas = Canvas(model.resize(picture, scale), angle)
        return cls(model, canvas, Place.of(cell, canvas) if cell else strongest(model, canvas), class_name)

    def turned(self, angle: float) -> "Subject":
        return replace(self, canvas=replace(self.canvas, angle=angle))

    def seen_by(self, model: Model, picture: PictureSource) -> "Subject":
        """Return the same selection, at the same angle and scale, before another model."""
        resized = model.resize(picture, self.canvas.resized.scale)
        return replace(self, model=model, canvas=replace(self.canvas, resized=resized))

    @cached_property
    def point(self) -> Float[np.ndarray, " 2"]:
        """Where the selection lies on the canvas."""
        if isinstance(self.selection, Place):
            return transform(self.canvas.from_picture, np.array([self.selection.x, self.selection.y]))
        to_upright = inverse(turning(self.canvas.resized.picture_size, self.selection.angle))
        return transform(self.canvas.from_picture @ to_upright, np.reshape(self.selection.box, (2, 2)).mean(axis=0))

    @cached_property
    def window(self) -> Window:
        return tile_at(self.canvas.size, *self.point).window

    @property
    def observation(self) -> Observation:
        return look(self.model, self.canvas, self.window)

    @property
    def pixels(self) -> Float[np.ndarray, "height width 3"]:
        return self.canvas.render(self.window)

    @cached_property
    def cell(self) -> Cell:
        if isinstance(self.selection, Place):
            return self.cell_under_point(self.selection.stride)
        index = self.best_answer()
        return self.cell_under_point(STRIDES[0]) if index is None else self.observation.cell(index)

    def cell_under_point(self, stride: int) -> Cell:
        col, row = np.clip(self.point // stride, 0, np.array(self.canvas.size) // stride - 1).astype(int).tolist()
        return Cell(stride, row, col)

    @cached_property
    def index(self) -> int:
        return self.observation.index(self.cell)

    @cached_property
    def class_index(self) -> int:
        chosen = None if self.class_name is None else find_class(self.class_name, self.model.class_names)
        return int(self.observation.scores[:, self.index].argmax()) if chosen is None else chosen

    @property
    def label(self) -> str:
        return self.model.class_names[self.class_index]

    @property
    def answer(self) -> Detections:
        """What the selected cell says of the explained class."""
        return self.observation.answers(np.array([self.index]), np.array([self.class_index]))

    @property
    def canvas_box(self) -> Float[np.ndarray, " 4"]:
        """The selected cell's box, on the canvas."""
        return moved_boxes(self.answer.boxes, inverse(self.canvas.to_turned))[0]

    @property
    def thing(self) -> Thing:
        """The selection as an object: for a cell, whatever that cell's box holds."""
        if isinstance(self.selection, Thing):
            return self.selection
        return Thing(tuple(self.answer.boxes[0].tolist()), self.canvas.angle)

    def expected_box(self) -> Boxes:
        """Where the selected object should be, in the turned picture."""
        turn = turning_between(self.canvas.resized.picture_size, self.thing.angle, self.canvas.angle)
        return moved_boxes(np.array([self.thing.box]), turn)

    def answering_cells(self) -> np.ndarray:
        """Return the indices of the cells whose boxes hold the selected object, however low they score."""
        observation, expected = self.observation, self.expected_box()
        reach = (expected[0, 2:] - expected[0, :2]).max() * self.canvas.resized.scale / 2 + STRIDES[-1]
        near = np.flatnonzero((np.abs(centres_of(observation.cells) - self.point) < reach).all(axis=1))
        return near[mismatch(expected, observation.boxes_at(near)) < 1]

    def best_answer(self) -> int | None:
        cells = self.answering_cells()
        return int(cells[self.observation.best_scores[cells].argmax()]) if len(cells) else None


def strongest(model: Model, canvas: Canvas) -> Thing:
    """Select the box that scores highest, even if that is below every threshold."""
    best = []
    for tile in tiles_of(canvas.size):
        observation = look(model, canvas, tile.window)
        scores = np.where(tile.core.holds(centres_of(observation.cells)), observation.best_scores, -1)
        best.append((scores.max(), observation.boxes_at(np.array([scores.argmax()]))[0].tolist()))
    return Thing(tuple(max(best)[1]), canvas.angle)
