"""Layers' outputs by name, and turning them back to compare them with those at 0°."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional

from eqyolo.explain.cache import cached_arrays
from eqyolo.explain.layers import layer_of, network_of
from eqyolo.explain.subject import Subject
from eqyolo.inference.affine import Affine, transform, translation
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.model import Model
from eqyolo.models.architecture import ORIENTATIONS

CUBIC_SHARPNESS = -0.75  # Keys' a, as in OpenCV and PyTorch

Features = Float[np.ndarray, "channel row col"]
Mask = Bool[np.ndarray, "row col"]


def as_batch(pixels: Float[np.ndarray, "*batch height width 3"]) -> Float[Tensor, "batch 3 height width"]:
    """Return one picture, or a stack of them, as a network's input. The memory is shared."""
    return torch.from_numpy(pixels).reshape(-1, *pixels.shape[-3:]).permute(0, 3, 1, 2)


def run_layers(model: Model, pixels: Float[np.ndarray, "height width 3"], layers: Iterable[str]) -> dict[str, Features]:
    """Return some layers' outputs by name, running no more of the network than they need."""
    network = network_of(model)
    with torch.no_grad():
        outputs = network.run(as_batch(pixels), [layer_of(network, name).name for name in layers])
    return {name: output[0].numpy() for name, output in outputs.items()}


@cached_arrays
def _activation(model: Model, canvas: Canvas, window: Window, layer: str) -> Features:
    return run_layers(model, canvas.render(window), [layer])[layer]


def activation(subject: Subject, layer: str) -> Features:
    """Return one layer's output over a subject's window."""
    return _activation(subject.model, subject.canvas, subject.window, layer)


def between_windows(first: Subject, second: Subject) -> Affine:
    """Return the map from the pixels of one subject's window to another's."""
    into_canvas = translation(first.window.left, first.window.top)
    return translation(-second.window.left, -second.window.top) @ first.canvas.map_to(second.canvas) @ into_canvas


def _cell_centres(window: Window, stride: int) -> Float[np.ndarray, "row col 2"]:
    width, height = window.size
    return (np.dstack(np.meshgrid(np.arange(width // stride), np.arange(height // stride))) + 0.5) * stride


def as_rows(features: Features) -> Float[Tensor, "cell channel"]:
    """Return each cell's features as a row. A network's outputs already lie so in memory."""
    return torch.from_numpy(features).permute(1, 2, 0).reshape(-1, len(features)).contiguous()


@dataclass(frozen=True, eq=False)
class Resampling:
    """Bicubic interpolation from one subject's grid to another's, for any layer of one stride.

    It gives what `grid_sample` gives with border padding, but reads all channels of a cell at once.

    Attributes:
        cells: For each target cell, the source cells that it is made from: 16, or one after a quarter turn.
        weights: Theirs.
    """

    cells: Int[Tensor, "target tap"]
    weights: Float[Tensor, "target tap"]

    @classmethod
    def between(cls, source: Subject, target: Subject, stride: int, mask: Mask | None = None) -> "Resampling":
        """Return the resampling to every cell of the target's window or, with a mask, to the marked ones."""
        centres = _cell_centres(target.window, stride)
        centres = centres.reshape(-1, 2) if mask is None else centres[mask]
        places = transform(between_windows(target, source), centres).T / stride - 0.5
        if np.abs(places - places.round()).max() < 1e-6:
            taps, weights = places.round()[..., None], np.ones((*places.shape, 1), np.float32)
        else:
            taps = np.floor(places)[..., None] + (-1, 0, 1, 2)
            weights = _cubic(np.abs(taps - places[..., None]).astype(np.float32))
        width, height = (side // stride for side in source.window.size)
        cols, rows = (
            torch.from_numpy(own.clip(0, end - 1)).int() for own, end in zip(taps, (width, height), strict=True)
        )
        across, down = torch.from_numpy(weights)
        return cls(
            ((rows * width)[:, :, None] + cols[:, None]).flatten(1), (down[:, :, None] * across[:, None]).flatten(1)
        )

    def __call__(self, rows: Float[Tensor, "cell channel"]) -> Float[Tensor, "target channel"]:
        """Return the target cells' features, given the source's as `as_rows` does."""
        return functional.embedding_bag(self.cells, rows, mode="sum", per_sample_weights=self.weights)


def _cubic(distance: np.ndarray) -> np.ndarray:
    near = ((CUBIC_SHARPNESS + 2) * distance - (CUBIC_SHARPNESS + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, CUBIC_SHARPNESS * (distance - 1) * (distance - 2) ** 2)


def resample(features: Features, source: Subject, target: Subject) -> Features:
    """Move maps from one angle's grid to another's. A quarter turn only reorders them."""
    stride = source.window.size[0] // features.shape[-1]
    rows = Resampling.between(source, target, stride)(as_rows(features))
    return rows.T.reshape(len(features), -1, target.window.size[0] // stride).numpy()


def on_picture(subject: Subject, stride: int, also_in: Subject | None = None) -> Mask:
    """Mark the cells that lie over the picture, not over its padding, and that another subject's window shows too."""
    points = _cell_centres(subject.window, stride)
    to_picture = subject.canvas.to_picture @ translation(subject.window.left, subject.window.top)
    shown = Window(0, 0, *subject.canvas.resized.picture_size).holds(transform(to_picture, points))
    if also_in is not None:
        shown &= Window(0, 0, *also_in.window.size).holds(transform(between_windows(subject, also_in), points))
    return shown if shown.any() else ~shown  # a sliver of a picture may miss every centre


def orientation_shift(angle: float) -> Float[np.ndarray, "8 8"]:
    """Return the matrix that moves a field's orientations on by `angle`, blending two neighbours between 45° steps."""
    whole, fraction = divmod(angle * ORIENTATIONS / 360, 1)
    first = np.roll(np.eye(ORIENTATIONS), int(whole), axis=0)
    return ((1 - fraction) * first + fraction * np.roll(first, 1, axis=0)).astype(np.float32)


def relative_error(found: Tensor | np.ndarray, reference: Tensor | np.ndarray) -> float:
    """Return the norm of the difference over the norm of the reference."""
    found, reference = torch.as_tensor(found), torch.as_tensor(reference)
    return float((found - reference).square_().sum().sqrt() / reference.square().sum().sqrt().clamp(min=1e-12))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Pearson's correlation, or 0 where either side is flat."""
    first, second = (values.ravel().astype(float) - values.mean() for values in (first, second))
    norms = np.sqrt(np.square(first).sum() * np.square(second).sum())
    return float((first * second).sum() / norms) if norms else 0.0
