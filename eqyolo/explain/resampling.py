"""Moving maps from the grid at one angle to the grid at another."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch.nn import functional

from eqyolo.explain.cache import weak_cache
from eqyolo.explain.subject import Subject
from eqyolo.inference.affine import Affine, Size, translation

# Row i holds the coefficients of t⁰…t³ in the weight of the i-th of four neighbours, for a point t past the second:
# Keys' cubic with a = −0.75, as in OpenCV and PyTorch.
CUBIC = np.array([[0, -3, 6, -3], [4, 0, -9, 5], [0, 3, 6, -5], [0, 0, -3, 3]], np.float32) / 4

Rows = Float[np.ndarray, "cell channel"]
Coefficients = tuple[float, ...]  # an affine map's first two rows, which can be a cache's key

_both_models = weak_cache(max_bytes=32_000_000, max_entries=24)  # two models at one angle share their resampling


def between_windows(first: Subject, second: Subject) -> Affine:
    """Return the map from the pixels of one subject's window to another's."""
    into_canvas = translation(first.window.left, first.window.top)
    return translation(-second.window.left, -second.window.top) @ first.canvas.map_to(second.canvas) @ into_canvas


def _coefficients(matrix: Affine) -> Coefficients:
    return tuple(matrix[:2].ravel().tolist())


def _mapped_centres(matrix: Coefficients, size: Size, stride: int) -> Float[np.ndarray, "2 row col"]:
    """Return x and y of the centres of a window's cells after an affine map."""
    x, y = ((np.arange(side // stride) + 0.5) * stride for side in size)
    return np.stack([across * x + (down * y + offset)[:, None] for across, down, offset in (matrix[:3], matrix[3:])])


def _land_within(matrix: Affine, size: Size, stride: int, bounds: Size) -> Bool[np.ndarray, "row col"]:
    x, y = _mapped_centres(_coefficients(matrix), size, stride)
    return (x >= 0) & (y >= 0) & (x < bounds[0]) & (y < bounds[1])


def on_picture(subject: Subject, stride: int, also_in: Subject) -> Bool[np.ndarray, "row col"]:
    """Mark the cells that lie over the picture, not over its padding, and that another subject's window shows too."""
    window = subject.window
    to_picture = subject.canvas.to_picture @ translation(window.left, window.top)
    shown = _land_within(to_picture, window.size, stride, subject.canvas.resized.picture_size)
    shown &= _land_within(between_windows(subject, also_in), window.size, stride, also_in.window.size)
    return shown if shown.any() else ~shown  # a sliver of a picture may miss every centre


@dataclass(frozen=True, eq=False)
class Resampling:
    """Bicubic interpolation from one subject's grid to another's, for any layer of one stride.

    It gives what `grid_sample` gives with border padding, but reads all channels of a cell at once.

    Attributes:
        cells: For each target cell, the source cells that it is made from: 16, or one after a quarter turn.
        weights: Theirs.
    """

    cells: Int[np.ndarray, "target tap"]
    weights: Float[np.ndarray, "target tap"]

    @staticmethod
    def between(source: Subject, target: Subject, stride: int, mask: np.ndarray | None = None) -> "Resampling":
        """Return the resampling to every cell of the target's window or, with a mask, to the marked ones."""
        matrix, marked = _coefficients(between_windows(target, source)), None if mask is None else mask.tobytes()
        return _resampling(matrix, source.window.size, target.window.size, stride, marked)

    def __call__(self, rows: Rows) -> Rows:
        """Return a row of features for each target cell, given one for each source cell."""
        cells, table, weights = map(torch.from_numpy, (self.cells, np.ascontiguousarray(rows), self.weights))
        return functional.embedding_bag(cells, table, mode="sum", per_sample_weights=weights).numpy()


@_both_models
def _resampling(to_source: Coefficients, source: Size, target: Size, stride: int, mask: bytes | None) -> Resampling:
    places = _mapped_centres(to_source, target, stride).reshape(2, -1)
    places = (places if mask is None else places.compress(np.frombuffer(mask, bool), axis=1)) / stride - 0.5
    if np.abs(places - places.round()).max() < 1e-6:
        taps, weights = places.round().astype(np.int32)[None], np.ones((1, *places.shape), np.float32)
    else:
        before = np.floor(places)
        taps = before.astype(np.int32) + np.arange(-1, 3, dtype=np.int32)[:, None, None]
        weights = np.polynomial.polynomial.polyval((places - before).astype(np.float32), CUBIC.T)
    width, height = (side // stride for side in source)
    cells = (taps[:, 1].clip(0, height - 1) * width)[:, None] + taps[:, 0].clip(0, width - 1)
    products = weights[:, 1, None] * weights[:, 0]
    return Resampling(*(np.ascontiguousarray(each.reshape(-1, places.shape[1]).T) for each in (cells, products)))


def resample(maps: Float[np.ndarray, "channel row col"], source: Subject, target: Subject) -> np.ndarray:
    """Move maps from one subject's grid to another's. A quarter turn only reorders them."""
    stride = source.window.size[0] // maps.shape[-1]
    rows = Resampling.between(source, target, stride)(maps.reshape(len(maps), -1).T)
    return rows.T.reshape(len(maps), -1, target.window.size[0] // stride)
