"""The deletion test (Petsiuk et al., 2018): erase what a map ranks first, and see whether the output notices."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Float, Int

from eqyolo.explain.cache import cached_arrays, cached_points
from eqyolo.explain.cropping import cropped
from eqyolo.explain.passes import CellPass
from eqyolo.explain.saliency import cell_targets, grad_cam
from eqyolo.explain.subject import Subject
from eqyolo.geometry.rotated import axis_error
from eqyolo.inference.observation import Observation
from eqyolo.models.decode import CellOutputs

SHARES = (0.0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)
SCORES = ("score", "class")  # the targets that should fall as evidence goes; the others should change
RANDOM_ORDERS = 3
PATCH = 4
MIN_REACH = 16


@dataclass(frozen=True)
class Deletion:
    """An output once a share of the neighbourhood is erased.

    For `score` it is the score, for `class` the logit margin, and for the box the change in pixels or degrees.

    Attributes:
        by_map: With the patches that the map ranks first erased.
        at_random: The mean over three random orders.
    """

    by_map: float
    at_random: float


class DeletionTest:
    """Erases 4×4 patches within twice the box's length to their median colour, and runs the model.

    The random orders keep to the same neighbourhood: over the whole picture they would be too easy to beat.

    Args:
        subject: Gives the cell.
        layer: That of the map.
        target: The output that is watched, and whose map ranks the patches.
    """

    def __init__(self, subject: Subject, layer: str, target: str) -> None:
        self._run, self._layer, self._target = CellPass(cropped(subject)), layer, target

    def at(self, share: float) -> Deletion:
        """Return the output with a share of the neighbourhood erased, from 0 to 1."""
        return _erased(self._run, self._layer, self._target, share)


@cached_points
def _erased(run: CellPass, layer: str, target: str, share: float) -> Deletion:
    subject = run.subject
    if not share:
        return Deletion(*[_output(subject, subject.observation, target)] * 2)
    pixels, (rows, cols) = subject.pixels, _neighbourhood(subject)
    intact = pixels[rows, cols].copy()
    ground = np.median(intact, axis=(0, 1))
    if share == 1:  # the same picture in every order
        masks = np.ones((1, *intact.shape[:2]), bool)
    else:
        ranks = _ranks(subject, layer, target)
        masks = (ranks < share * ranks[0].size).repeat(PATCH, axis=1).repeat(PATCH, axis=2)
    outputs = []
    for erased in masks:
        pixels[rows, cols] = np.where(erased[..., None], ground, intact)
        outputs.append(_output(subject, run(subject.canvas, pixels), target))
    return Deletion(outputs[0], float(np.mean(outputs[1:] or outputs)))


def area(shares: Float[np.ndarray, " step"], curve: Float[np.ndarray, " step"]) -> float:
    """Return the area under a deletion curve."""
    return float(np.diff(shares) @ (curve[1:] + curve[:-1]) / 2)


@cached_arrays
def _ranks(subject: Subject, layer: str, target: str) -> Int[np.ndarray, "order row col"]:
    """Return each patch's place in the map's order, and then in the random ones."""
    importance = cv2.resize(grad_cam(subject, layer, target), subject.window.size, interpolation=cv2.INTER_LINEAR)
    importance = importance[_neighbourhood(subject)]
    importance = cv2.resize(importance, None, fx=1 / PATCH, fy=1 / PATCH, interpolation=cv2.INTER_AREA)
    random = np.random.default_rng(0)
    ranks = [np.argsort(np.argsort(-(importance if target in SCORES else np.abs(importance)), axis=None))]
    ranks += [random.permutation(importance.size) for _ in range(RANDOM_ORDERS)]
    return np.reshape(ranks, (-1, *importance.shape))


def _output(subject: Subject, observation: Observation, target: str) -> float:
    if target == "score":
        best = subject.observation.scores[:, subject.index].argmax()
        return float(observation.scores[best, observation.index(subject.cell)])

    def value(seen: Observation) -> float:
        index = seen.index(subject.cell)
        distances, scores, rectangles = (
            None if part is None else torch.tensor(part[None, :, index : index + 1]).double()
            for part in (seen.distances, seen.scores, seen.rectangles)
        )
        assert distances is not None and scores is not None
        outputs = CellOutputs(distances, scores.clamp(1e-30, 1 - 1e-8).logit(), rectangles)
        return float(cell_targets(outputs, 0, subject.cell, subject.class_index)[target])

    if target == "class":
        return value(observation)
    change = value(observation) - value(subject.observation)
    return float(axis_error(change, 0)) if target == "angle" else abs(change)


def _neighbourhood(subject: Subject) -> tuple[slice, slice]:
    box = subject.canvas_box.reshape(2, 2) - (subject.window.left, subject.window.top)
    centre, reach = box.mean(axis=0), max(*(box[1] - box[0]), MIN_REACH)
    size = np.array(subject.window.size)
    left, top = (np.clip(centre - reach, 0, size - PATCH) // PATCH * PATCH).astype(int)
    right, bottom = (np.ceil(np.clip(centre + reach, PATCH, size) / PATCH) * PATCH).astype(int)
    return slice(top, bottom), slice(left, right)
