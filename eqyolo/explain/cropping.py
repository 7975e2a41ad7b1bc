"""Running a model on the neighbourhood of one object, in place of the whole picture.

A window whose edges lie on the model's lattice keeps every cell where it was. Only context beyond its edges is lost,
and that fades quickly with distance in a convolutional network.
"""

import math
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from eqyolo.explain.cache import cached_points
from eqyolo.explain.subject import Subject
from eqyolo.geometry.boxes import box_length
from eqyolo.inference.canvas import Window

RIMS = (8, 12)  # the context to try round an object, in cells of the coarsest grid: 256 and 384 px at stride 32
MAX_ERROR = 0.01  # in a logit, which moves no score by more than 0.0025, and in a box's distances, in cells
MIN_SAVING = 0.2  # of the pixels


def can_crop(subject: Subject) -> bool:
    """Return whether a cell's answer rests on its neighbourhood. With attention, every cell sees the whole picture."""
    network = subject.model.network
    return network is not None and not network.has_attention


def cropped(subject: Subject) -> Subject:
    """Return the subject with the smallest window in which its cell answers as it does in the whole picture.

    That is tested, with a pass of each, so a network that uses far context keeps the whole picture.
    """
    reach = _sufficient_reach(subject) if can_crop(subject) else None
    return subject if reach is None else replace(subject, reach=reach)


@cached_points
def _sufficient_reach(subject: Subject) -> int | None:
    for rim in RIMS:
        part = replace(subject, reach=round(rim * subject.model.lattice + box_length(subject.canvas_box) / 2))
        if math.prod(part.window.size) > (1 - MIN_SAVING) * math.prod(subject.window.size):
            break
        if part.cell == subject.cell and np.abs(_outputs(part) - _outputs(subject)).max() <= MAX_ERROR:
            return part.reach
    return None


def _outputs(subject: Subject) -> Float[np.ndarray, " output"]:
    """Return the cell's best logit and its distances. One number alone may agree by chance."""
    observation, index = subject.observation, subject.index
    score = min(max(float(observation.best_scores[index]), 1e-4), 1 - 1e-4)
    return np.append(observation.distances[:4, index], math.log(score / (1 - score)))


def padded(maps: Float[np.ndarray, "*any row col"], inner: Window, outer: Window, fill: float = 0) -> np.ndarray:
    """Return maps over one window, at any stride, as maps over a larger one."""
    stride = inner.size[0] // maps.shape[-1]
    rims = np.array(
        [(inner.top - outer.top, outer.bottom - inner.bottom), (inner.left - outer.left, outer.right - inner.right)]
    )
    return np.pad(maps, [(0, 0)] * (maps.ndim - 2) + (rims // stride).tolist(), constant_values=fill)
