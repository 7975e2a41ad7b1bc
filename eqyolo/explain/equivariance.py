"""How far each layer is from equivariant, and how much of that resampling alone explains."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.explain.activations import (
    Features,
    Resampling,
    as_rows,
    between_windows,
    on_picture,
    orientation_shift,
    relative_error,
    run_layers,
)
from eqyolo.explain.cache import cached_arrays, cached_points
from eqyolo.explain.layers import network_of
from eqyolo.explain.subject import SelectedCell, Subject
from eqyolo.inference.canvas import Window, warp
from eqyolo.models.architecture import ORIENTATIONS

ANGLES = tuple(float(angle) for angle in range(0, 360, 15))
MAX_SIDE = 640

PerLayer = Float[np.ndarray, " layer"]


@dataclass(frozen=True, eq=False)
class LayerErrors:
    """Relative errors against 0°, in the order of the network's layers.

    Attributes:
        measured: Of each layer's output, turned back and with its orientations shifted back.
        floor: What resampling alone causes.
    """

    measured: PerLayer
    floor: PerLayer


@dataclass(frozen=True)
class _EvenlyPadded(Subject):
    """Has one square window at every angle, since a growing canvas would change the coarse layers by itself."""

    @cached_property
    def window(self) -> Window:
        lattice = self.model.lattice
        half = min(math.ceil(math.hypot(*self.canvas.resized.size) / lattice) * lattice, MAX_SIDE) // 2
        x, y = (self.point if is_too_large(self) else np.array(self.canvas.size) / 2).round().astype(int).tolist()
        return Window(x - half, y - half, x + half, y + half)


def is_too_large(subject: Subject) -> bool:
    """Return whether the errors are taken over a square round the selection, and not over the whole picture."""
    return math.hypot(*subject.canvas.resized.size) > MAX_SIDE


def layer_errors(subject: Subject) -> LayerErrors:
    """Compare every layer at the subject's angle with itself at 0°."""
    canvas, middle = replace(subject.canvas, shift=(0.0, 0.0)), np.zeros(2)
    if is_too_large(subject):
        # The square keeps to the picture, and to the grids as the panels have them at 0°.
        upright, lattice = replace(subject, canvas=replace(canvas, angle=0.0)), subject.model.lattice
        size = np.array(upright.canvas.size)
        inset = np.minimum(size, MAX_SIDE) / 2
        middle = (
            upright.canvas.to_picture @ (*(upright.point.clip(inset, size - inset) / lattice).round() * lattice, 1)
        )[:2]
    padded = _EvenlyPadded(subject.model, canvas, SelectedCell(*middle.tolist(), 8))
    # Quarter turns resample nothing, so the floor depends on the remainder alone.
    return LayerErrors(_measured(padded), _floor(padded.turned(canvas.angle % 90)))


def _every_layer(subject: Subject, pixels: np.ndarray) -> dict[str, Features]:
    return run_layers(subject.model, pixels, network_of(subject.model).layers)


@cached_arrays
def _upright_layers(upright: Subject) -> dict[str, Features]:
    return _every_layer(upright, upright.pixels)


def _errors(subject: Subject, features: dict[str, Features], before: Callable[[Tensor, int], Tensor]) -> PerLayer:
    """Turn each layer back after `before`, which gets its rows and its stride, and compare it over the picture."""
    upright = subject.turned(0)
    reference = _upright_layers(upright)

    @cache
    def way_back(stride: int) -> tuple[Resampling, Tensor]:
        mask = on_picture(upright, stride, subject)
        return Resampling.between(subject, upright, stride, mask), torch.from_numpy(np.flatnonzero(mask))

    errors = []
    for name, layer in network_of(subject.model).layers.items():
        turn_back, cells = way_back(layer.stride)
        found = turn_back(before(as_rows(features[name]), layer.stride))
        errors.append(relative_error(found, as_rows(reference[name]).index_select(0, cells)))
    return np.array(errors)


@cached_points
def _measured(subject: Subject) -> PerLayer:
    shift_back = torch.from_numpy(orientation_shift(-subject.canvas.angle)).T

    def shifted(rows: Tensor, stride: int) -> Tensor:
        return (rows.view(-1, ORIENTATIONS) @ shift_back).view_as(rows) if subject.model.has_orientations else rows

    return _errors(
        subject, _every_layer(subject, subject.pixels) if subject.canvas.angle else _upright_layers(subject), shifted
    )


@cached_points
def _floor(subject: Subject) -> PerLayer:
    """The network sees nothing turned: the picture goes there and back before it, and the features after it."""
    if not subject.canvas.angle:
        return _measured(subject)
    upright = subject.turned(0)
    fill = subject.canvas.resized.fill / 255
    pixels = warp(subject.pixels, between_windows(subject, upright), upright.window.size, fill)
    way_there = cache(lambda stride: Resampling.between(upright, subject, stride))
    return _errors(subject, _every_layer(subject, pixels), lambda rows, stride: way_there(stride)(rows))
