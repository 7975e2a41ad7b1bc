"""How far each layer is from equivariant, and how much of that resampling alone explains."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import torch
from jaxtyping import Float

from eqyolo.explain.activations import orientation_shift, relative_error
from eqyolo.explain.cache import cached_arrays, cached_points
from eqyolo.explain.layers import network_of
from eqyolo.explain.passes import LayerPass
from eqyolo.explain.resampling import Resampling, Rows, between_windows, on_picture
from eqyolo.explain.subject import SelectedCell, Subject
from eqyolo.inference.affine import transform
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


class Equivariance:
    """Compares every layer of a subject's model, at any angle, with itself at 0°."""

    def __init__(self, subject: Subject) -> None:
        model, middle = subject.model, np.zeros(2)
        canvas = replace(subject.canvas, angle=0.0, shift=(0.0, 0.0), drawings=cached_arrays)
        if is_too_large(subject):  # the square keeps to the picture, and to the grids as the panels have them at 0°
            size = np.array(canvas.size)
            inset = np.minimum(size, MAX_SIDE) / 2
            middle = replace(subject, canvas=canvas).point.clip(inset, size - inset)
            middle = transform(canvas.to_picture, (middle / model.lattice).round() * model.lattice)
        self._upright = _EvenlyPadded(model, canvas, SelectedCell(float(middle[0]), float(middle[1]), stride=8))
        self._run = LayerPass(model, tuple(network_of(model).layers))

    def at(self, angle: float) -> LayerErrors:
        """Return the errors with the picture turned anticlockwise by `angle`."""
        # Quarter turns resample nothing, so the floor depends on the remainder alone.
        turned, remainder = self._upright.turned(angle % 360), self._upright.turned(angle % 90)
        return LayerErrors(_measured(turned, self._run), _floor(remainder, self._run))


def _every_layer(run: LayerPass, pixels: np.ndarray) -> dict[str, Rows]:
    return {name: output.reshape(-1, output.shape[-1]) for name, output in run(pixels).items()}


@cached_arrays
def _upright_layers(upright: Subject, run: LayerPass) -> dict[str, Rows]:
    return _every_layer(run, upright.pixels)


def _errors(subject: Subject, run: LayerPass, turned_back: Callable[[str, int, Resampling], Rows]) -> PerLayer:
    """Compare each layer over the picture. `turned_back` gets its name, its stride and the way back to 0°."""
    upright = subject.turned(0)
    reference = _upright_layers(upright, run)

    @cache
    def way_back(stride: int) -> tuple[Resampling, np.ndarray]:
        mask = on_picture(upright, stride, subject)
        return Resampling.between(subject, upright, stride, mask), np.flatnonzero(mask)

    errors = []
    for name, layer in network_of(subject.model).layers.items():
        back, cells = way_back(layer.stride)
        errors.append(relative_error(turned_back(name, layer.stride, back), reference[name].take(cells, axis=0)))
    return np.array(errors)


@cached_points
def _measured(subject: Subject, run: LayerPass) -> PerLayer:
    angle = subject.canvas.angle
    features = _every_layer(run, subject.pixels) if angle else _upright_layers(subject, run)
    shift_back = torch.from_numpy(orientation_shift(-angle).T.copy())

    def stabilised(name: str, stride: int, back: Resampling) -> Rows:
        rows = back(features[name])
        if not subject.model.has_orientations:
            return rows
        return (torch.from_numpy(rows).view(-1, ORIENTATIONS) @ shift_back).view(rows.shape).numpy()

    return _errors(subject, run, stabilised)


@cached_points
def _floor(subject: Subject, run: LayerPass) -> PerLayer:
    """The network sees nothing turned: the picture goes there and back before it, and the features after it."""
    if not subject.canvas.angle:
        return _measured(subject, run)
    upright, fill = subject.turned(0), subject.canvas.resized.fill / 255
    features = _every_layer(run, warp(subject.pixels, between_windows(subject, upright), upright.window.size, fill))
    there = cache(lambda stride: Resampling.between(upright, subject, stride))
    return _errors(subject, run, lambda name, stride, back: back(there(stride)(features[name])))
