"""Sliding the picture under the grid, pixel by pixel, so that neighbouring cells take over from each other."""

from dataclasses import replace
from typing import Literal

import numpy as np

from eqyolo.explain.cache import cached_points
from eqyolo.explain.cropping import cropped
from eqyolo.explain.names import MAX_SHIFT
from eqyolo.explain.passes import NEIGHBOURS, CellPass
from eqyolo.explain.subject import Subject
from eqyolo.inference.detections import Cell

SHIFTS = tuple(range(-MAX_SHIFT, MAX_SHIFT + 1))

Axis = Literal["x", "y"]


class Handover:
    """A subject's cell and two neighbours on either side of it along one axis, as far as the canvas has them.

    Attributes:
        cells: From left to right, or from top to bottom.
    """

    def __init__(self, subject: Subject, axis: Axis) -> None:
        subject = cropped(replace(subject, canvas=replace(subject.canvas, shift=(0.0, 0.0))))
        self._run, self._direction = CellPass(subject), (1, 0) if axis == "x" else (0, 1)
        (across, down), middle, steps = self._direction, subject.cell, range(-NEIGHBOURS, NEIGHBOURS + 1)
        cells = [Cell(middle.stride, middle.row + step * down, middle.col + step * across) for step in steps]
        self.cells = tuple(cell for cell in cells if subject.window.holds(np.array(cell.centre)))

    def scores_at(self, shift: int) -> list[float]:
        """Return each cell's best score with the picture moved right or down by `shift` of the canvas's pixels."""
        across, down = self._direction
        return _scores(self._run, self.cells, (shift * across, shift * down))


@cached_points
def _scores(run: CellPass, cells: tuple[Cell, ...], shift: tuple[float, float]) -> list[float]:
    observation = run(replace(run.subject.canvas, shift=shift)) if any(shift) else run.subject.observation
    return [float(observation.scores[:, observation.index(cell)].max()) for cell in cells]
