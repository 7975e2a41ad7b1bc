"""The deletion test (Petsiuk et al., 2018): erase what a map ranks first, and see whether the output notices."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Float

from eqyolo.explain.names import TARGETS
from eqyolo.explain.saliency import cell_targets, grad_cam
from eqyolo.explain.subject import Subject, remembered
from eqyolo.progress import Progress, silent

SHARES = np.array([0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1])
RANDOM_ORDERS = 3
PATCH = 4
MIN_REACH = 16


@dataclass(frozen=True, eq=False)
class Deletion:
    """For `score` the curves hold the score, for `class` its logit margin, and for the box the change in pixels."""

    shares: Float[np.ndarray, " step"]  # of the neighbourhood that is erased
    by_map: Float[np.ndarray, " step"]
    at_random: Float[np.ndarray, " step"]  # the mean of three orders

    def areas(self) -> tuple[float, float]:
        """Return the area under each curve."""
        by_map, at_random = (
            float(np.diff(self.shares) @ (curve[1:] + curve[:-1]) / 2) for curve in (self.by_map, self.at_random)
        )
        return by_map, at_random


@remembered
def deletion_curve(subject: Subject, layer: str, target: str, *, progress: Progress = silent) -> Deletion:
    """Erase patches of the cell's neighbourhood, twice its box's length across, to that neighbourhood's median colour.

    The random orders keep to the same neighbourhood: over the whole picture they would be too easy to beat.
    """
    pixels = subject.pixels
    rows, cols = _neighbourhood(subject)
    ground = np.median(pixels[rows, cols], axis=(0, 1))
    importance = cv2.resize(grad_cam(subject, layer, target), subject.window.size, interpolation=cv2.INTER_LINEAR)[
        rows, cols
    ]
    importance = cv2.resize(importance, None, fx=1 / PATCH, fy=1 / PATCH, interpolation=cv2.INTER_AREA)
    is_box = target in TARGETS[:4]
    random = np.random.default_rng(0)
    ranks = [np.argsort(np.argsort(-(np.abs(importance) if is_box else importance), axis=None))]
    ranks += [random.permutation(importance.size) for _ in range(RANDOM_ORDERS)]

    index, curves = subject.index, np.zeros((len(ranks), len(SHARES)))
    for done, (order, step) in enumerate(np.ndindex(curves.shape), start=1):
        if order and SHARES[step] in (0, 1):  # the same picture in every order
            curves[order, step] = curves[0, step]
            continue
        erased = (ranks[order] < SHARES[step] * importance.size).reshape(importance.shape)
        damaged = pixels.copy()
        damaged[rows, cols][erased.repeat(PATCH, axis=0).repeat(PATCH, axis=1)] = ground
        (distances,), (scores,) = subject.model.runtime(damaged[None])
        logits = torch.tensor(scores[:, index]).double().clamp(max=1 - 1e-8).logit()
        value = cell_targets(torch.tensor(distances[:4, index]), logits, subject.cell, subject.class_index)[
            TARGETS.index(target)
        ]
        curves[order, step] = (
            scores[subject.observation.scores[:, index].argmax(), index] if target == "score" else value
        )
        progress(done, curves.size)
    if is_box:
        curves = np.abs(curves - curves[:, :1])
    return Deletion(SHARES, curves[0], curves[1:].mean(axis=0))


def _neighbourhood(subject: Subject) -> tuple[slice, slice]:
    box = subject.canvas_box.reshape(2, 2) - (subject.window.left, subject.window.top)
    centre, reach = box.mean(axis=0), max(*(box[1] - box[0]), MIN_REACH)
    size = np.array(subject.window.size)
    left, top = (np.clip(centre - reach, 0, size - PATCH) // PATCH * PATCH).astype(int)
    right, bottom = (np.ceil(np.clip(centre + reach, PATCH, size) / PATCH) * PATCH).astype(int)
    return slice(top, bottom), slice(left, right)
