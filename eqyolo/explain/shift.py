"""Sliding the picture under the grid, pixel by pixel, so that neighbouring cells take over from each other."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from jaxtyping import Float, Int

from eqyolo.explain.subject import Subject, look, remembered
from eqyolo.inference.detections import Cell
from eqyolo.progress import Progress, silent

MAX_SHIFT = 16
NEIGHBOURS = 2

Axis = Literal["x", "y"]


@dataclass(frozen=True, eq=False)
class Handover:
    shifts: Int[np.ndarray, " shift"]  # in the canvas's pixels, to the right or down
    cells: list[Cell]
    scores: Float[np.ndarray, "cell shift"]  # of each cell's best class


def handover(subject: Subject, axis: Axis = "x", *, progress: Progress = silent) -> Handover:
    """Follow the selected cell, and two neighbours on either side of it."""
    return _handover(replace(subject, canvas=replace(subject.canvas, shift=(0.0, 0.0))), axis, progress=progress)


@remembered
def _handover(subject: Subject, axis: Axis, *, progress: Progress) -> Handover:
    across, down = (1, 0) if axis == "x" else (0, 1)
    centre = subject.cell
    cells = [
        Cell(centre.stride, centre.row + step * down, centre.col + step * across)
        for step in range(-NEIGHBOURS, NEIGHBOURS + 1)
    ]
    cells = [cell for cell in cells if subject.window.holds(np.array(cell.centre))]
    indices = [subject.observation.index(cell) for cell in cells]
    shifts = np.arange(-MAX_SHIFT, MAX_SHIFT + 1)
    scores = []
    for shift in shifts.tolist():
        canvas = replace(subject.canvas, shift=(shift * across, shift * down))
        scores.append(look(subject.model, canvas, subject.window).best_scores[indices])
        progress(len(scores), len(shifts))
    return Handover(shifts, cells, np.stack(scores, axis=1))
