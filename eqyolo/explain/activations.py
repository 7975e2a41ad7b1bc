"""Layers' outputs by name, and measures for comparing them."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.explain.cache import cached_arrays
from eqyolo.explain.layers import layer_of, network_of
from eqyolo.explain.subject import Subject
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.model import Model
from eqyolo.models.architecture import ORIENTATIONS

Features = Float[np.ndarray, "channel row col"]


def as_batch(pixels: Float[np.ndarray, "*batch height width 3"]) -> Float[Tensor, "batch 3 height width"]:
    """Return one picture, or a stack of them, as a network's input. The memory is shared."""
    return torch.from_numpy(pixels).reshape(-1, *pixels.shape[-3:]).permute(0, 3, 1, 2)


@cached_arrays
def _activation(model: Model, canvas: Canvas, window: Window, layer: str) -> Features:
    network = network_of(model)
    with torch.no_grad():
        return network.run(as_batch(canvas.render(window)), [layer_of(network, layer).name])[layer][0].numpy()


def activation(subject: Subject, layer: str) -> Features:
    """Return one layer's output over a subject's window."""
    return _activation(subject.model, subject.canvas, subject.window, layer)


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
