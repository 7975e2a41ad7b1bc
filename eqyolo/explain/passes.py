"""Parts of a network on ONNX Runtime, for views that run them many times. That is twice as fast as PyTorch.

Opening a session takes as long as a few passes and holds memory, so a view makes one of these and drops it at its end.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.explain.layers import network_of
from eqyolo.explain.subject import Subject, window_round
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.model import Model
from eqyolo.inference.observation import Observation
from eqyolo.inference.sessions import cpu_session
from eqyolo.models.onnx_graph import INPUT

NEIGHBOURS = 2  # cells on every side of the selected one, for which a `CellPass` answers too

WindowPixels = Float[np.ndarray, "height width 3"]


@dataclass(frozen=True)
class LayerPass:
    """Runs a model as far as the named layers."""

    model: Model
    layers: tuple[str, ...]

    @cached_property
    def _session(self) -> Any:
        network = network_of(self.model)

        def channels_last(pictures: Tensor) -> dict[str, Tensor]:
            return {
                name: output.transpose(1, 2).transpose(2, 3)
                for name, output in network.run(pictures, self.layers).items()
            }

        return cpu_session(network.to_onnx(channels_last), getattr(self.model.predictor, "threads", None))

    def __call__(self, pixels: WindowPixels) -> dict[str, Float[np.ndarray, "row col channel"]]:
        """Return each layer's output for one picture."""
        outputs = self._session.run(None, {INPUT: np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])})
        return {name: output[0] for name, output in zip(self.layers, outputs, strict=True)}


@dataclass(frozen=True)
class CellPass:
    """Gives what a whole pass over a subject's window gives for its cell and that cell's neighbours.

    It leaves out the other grids, the layers that only they need, and the head everywhere else.
    """

    subject: Subject

    @cached_property
    def _features(self) -> LayerPass:
        model = self.subject.model
        return LayerPass(model, (network_of(model).grid_layers[self.subject.cell.stride],))

    def __call__(self, canvas: Canvas, pixels: WindowPixels | None = None) -> Observation:
        """Return those cells' answers for the window of a canvas, or for edited pixels of it."""
        model, cell, window = self.subject.model, self.subject.cell, self.subject.window
        if model.network is None or model.device.type != "cpu":
            return model.look(canvas, window, pixels)
        (features,) = self._features(canvas.render(window) if pixels is None else pixels).values()
        stride, centre = cell.stride, np.array(cell.centre)
        near, read = (
            window_round(centre, cells * stride, window, stride)
            for cells in (NEIGHBOURS, NEIGHBOURS + model.network.head_reach)
        )
        patch = torch.from_numpy(features[cells_of(read, window, stride)]).permute(2, 0, 1)[None]
        with torch.no_grad():
            outputs = model.network.head(stride, patch)

        def kept(part: Tensor) -> np.ndarray:
            grid = part[0].unflatten(1, patch.shape[2:])
            return grid[(slice(None), *cells_of(near, read, stride))].flatten(1).numpy()

        rectangles = None if outputs.rectangles is None else kept(outputs.rectangles)
        one_grid = replace(model.predictor.description, strides=(stride,))
        return Observation(
            canvas, near, kept(outputs.distances), kept(outputs.class_logits.sigmoid()), rectangles, one_grid, 0
        )


def cells_of(inner: Window, outer: Window, stride: int) -> tuple[slice, slice]:
    """Return the rows and the columns that one window takes up on another's grid."""
    rows = slice((inner.top - outer.top) // stride, (inner.bottom - outer.top) // stride)
    return rows, slice((inner.left - outer.left) // stride, (inner.right - outer.left) // stride)
