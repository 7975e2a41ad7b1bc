"""How far each layer is from equivariant, and how much of that resampling alone explains."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from eqyolo.explain.activations import (
    Features,
    between_windows,
    on_picture,
    relative_error,
    resample,
    run_layers,
    stabilise,
)
from eqyolo.explain.names import LAYER_STRIDES, LAYERS
from eqyolo.explain.subject import Place, Subject, remembered
from eqyolo.inference.canvas import Window, warp
from eqyolo.models.architecture import LATTICE
from eqyolo.progress import Progress, silent

ANGLES = tuple(range(0, 360, 15))
MAX_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Errors:
    """Relative errors, layers last, in the order of LAYERS."""

    measured: Float[np.ndarray, "*angle layer"]
    floor: Float[np.ndarray, "*angle layer"]


@dataclass(frozen=True)
class _EvenlyPadded(Subject):
    """Has one square window at every angle, since a growing canvas would change the coarse layers by itself."""

    @cached_property
    def window(self) -> Window:
        side = math.ceil(math.hypot(*self.canvas.resized.size) / LATTICE) * LATTICE
        x, y = (self.point if side > MAX_SIDE else np.array(self.canvas.size) / 2).round().astype(int).tolist()
        half = min(side, MAX_SIDE) // 2
        return Window(x - half, y - half, x + half, y + half)


def _padded(subject: Subject) -> Subject:
    """The selection matters only in a picture too large to take whole. Elsewhere all selections share one result."""
    is_large = math.hypot(*subject.canvas.resized.size) > MAX_SIDE
    return _EvenlyPadded(subject.model, subject.canvas, subject.selection if is_large else Place(0, 0, 8))


def layer_errors(subject: Subject) -> Errors:
    """Compare every layer, stabilised, with itself at 0°."""
    subject = _padded(subject)
    # Quarter turns resample nothing, so the floor depends on the remainder alone.
    return Errors(_measured(subject), _floor(subject.turned(subject.canvas.angle % 90)))


def errors_by_angle(subject: Subject, *, progress: Progress = silent) -> Errors:
    rows = []
    for angle in ANGLES:
        rows.append(layer_errors(subject.turned(angle)))
        progress(len(rows), len(ANGLES))
    return Errors(np.stack([row.measured for row in rows]), np.stack([row.floor for row in rows]))


@remembered
def _every_layer(upright: Subject) -> dict[str, Features]:
    return run_layers(upright.model, upright.pixels, LAYERS)


def _against_upright(features: dict[str, Features], subject: Subject) -> Float[np.ndarray, " layer"]:
    upright = subject.turned(0)
    reference = _every_layer(upright)
    masks = {stride: on_picture(upright, stride, subject) for stride in set(LAYER_STRIDES.values())}
    return np.array([relative_error(features[name], reference[name], masks[LAYER_STRIDES[name]]) for name in LAYERS])


@remembered
def _measured(subject: Subject) -> Float[np.ndarray, " layer"]:
    features = run_layers(subject.model, subject.pixels, LAYERS)
    return _against_upright({name: stabilise(maps, subject) for name, maps in features.items()}, subject)


@remembered
def _floor(subject: Subject) -> Float[np.ndarray, " layer"]:
    """The network sees nothing turned: the picture goes there and back before it, and the features after it."""
    upright = subject.turned(0)
    fill = subject.canvas.resized.fill / 255
    pixels = warp(subject.pixels, between_windows(subject, upright), upright.window.size, fill)
    features = run_layers(subject.model, pixels, LAYERS)
    there_and_back = {
        name: resample(resample(maps, upright, subject), subject, upright) for name, maps in features.items()
    }
    return _against_upright(there_and_back, subject)
