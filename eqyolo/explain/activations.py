"""Layers' outputs by name, and turning them back to compare them with those at 0°."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional

from eqyolo.explain.names import LAYERS, check_names
from eqyolo.explain.subject import Subject, remembered
from eqyolo.inference.affine import Affine, transform, translation
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.model import Model
from eqyolo.models.architecture import ORIENTATIONS
from eqyolo.models.detector import Detector

Features = Float[np.ndarray, "channel row col"]


def as_batch(pixels: Float[np.ndarray, "height width 3"]) -> Float[Tensor, "1 3 height width"]:
    return torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)


@contextmanager
def recording(detector: Detector, layers: Sequence[str]) -> Iterator[dict[str, Tensor]]:
    """Fill a dictionary with the layers' outputs as the network runs. The caller holds the model's `hook_lock`."""
    check_names("layer", layers, LAYERS)
    outputs: dict[str, Tensor] = {}
    hooks = [
        detector.get_submodule(name).register_forward_hook(
            lambda _, __, output, name=name: outputs.update({name: output})
        )
        for name in layers
    ]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()


def run_layers(model: Model, pixels: Float[np.ndarray, "height width 3"], layers: Sequence[str]) -> dict[str, Features]:
    with model.hook_lock, torch.no_grad(), recording(model.frozen, layers) as outputs:
        pyramid = model.frozen.backbone(as_batch(pixels))
        if not all(name in outputs for name in layers):
            model.frozen.neck(pyramid)
    return {name: outputs[name][0].numpy() for name in layers}


@remembered
def _activation(model: Model, canvas: Canvas, window: Window, layer: str) -> Features:
    return run_layers(model, canvas.render(window), [layer])[layer]


def activation(subject: Subject, layer: str) -> Features:
    return _activation(subject.model, subject.canvas, subject.window, layer)


def between_windows(first: Subject, second: Subject) -> Affine:
    """Return the map from the pixels of one subject's window to another's."""
    into_canvas = translation(first.window.left, first.window.top)
    return translation(-second.window.left, -second.window.top) @ first.canvas.map_to(second.canvas) @ into_canvas


def _cell_centres(window: Window, stride: int) -> Float[np.ndarray, "row col 2"]:
    width, height = window.size
    return (np.dstack(np.meshgrid(np.arange(width // stride), np.arange(height // stride))) + 0.5) * stride


def resample(features: Features, source: Subject, target: Subject) -> Features:
    """Move maps from one angle's grid to another's. A quarter turn only reorders them."""
    stride = source.window.size[0] // features.shape[-1]
    points = transform(between_windows(target, source), _cell_centres(target.window, stride))
    grid = torch.from_numpy(2 * points / source.window.size - 1).float()[None]
    return functional.grid_sample(
        torch.from_numpy(features)[None], grid, "bicubic", padding_mode="border", align_corners=False
    )[0].numpy()


def on_picture(subject: Subject, stride: int, also_in: Subject | None = None) -> Bool[np.ndarray, "row col"]:
    """Mark the cells that lie over the picture, not over its padding, and that another subject's window shows too."""
    points = _cell_centres(subject.window, stride)
    to_picture = subject.canvas.to_picture @ translation(subject.window.left, subject.window.top)
    shown = Window(0, 0, *subject.canvas.resized.picture_size).holds(transform(to_picture, points))
    if also_in is not None:
        shown &= Window(0, 0, *also_in.window.size).holds(transform(between_windows(subject, also_in), points))
    return shown if shown.any() else ~shown  # a sliver of a picture may miss every centre


def shift_orientations(features: Features, steps: float) -> Features:
    """Move each field's orientations on by `steps` of 45°, blending the two neighbours of a fraction."""
    fields = features.reshape(-1, ORIENTATIONS, *features.shape[1:])
    whole, fraction = divmod(steps, 1)
    shifted = np.roll(fields, int(whole), axis=1)
    if fraction:
        shifted = np.float32(1 - fraction) * shifted + np.float32(fraction) * np.roll(shifted, 1, axis=1)
    return shifted.reshape(features.shape)


def stabilise(features: Features, subject: Subject) -> Features:
    """Turn features back to 0° and shift their orientations back, so that an equivariant layer stands still."""
    turned_back = resample(features, subject, subject.turned(0))
    if not subject.model.architecture.has_orientations:
        return turned_back
    return shift_orientations(turned_back, -subject.canvas.angle / (360 / ORIENTATIONS))


def relative_error(features: Features, reference: Features, mask: Bool[np.ndarray, "row col"]) -> float:
    """Return the norm of the difference over the norm of the reference, within the mask."""
    found, expected = features[:, mask], reference[:, mask]
    return float(np.linalg.norm(found - expected) / max(float(np.linalg.norm(expected)), 1e-12))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's, and 0 where either side is flat."""
    first, second = (values.ravel().astype(float) - values.mean() for values in (first, second))
    norms = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / norms) if norms else 0.0
