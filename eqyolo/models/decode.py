"""What a network's cells say, and where they lie. `geometry.decode` makes boxes of it."""

from functools import lru_cache
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.models.architecture import STRIDES


class CellOutputs(NamedTuple):
    """What every cell says, measured in cells. Grids come finest first, each row by row."""

    distances: Float[Tensor, "batch direction cell"]  # left, top, right, bottom; an upright Eq-YOLO adds the diagonals
    class_logits: Float[Tensor, "batch class cell"]
    rectangles: Float[Tensor, "batch 5 cell"] | None  # of an oriented network, as in `geometry.decode`


@lru_cache(maxsize=32)
def cell_table(height: int, width: int) -> Float[Tensor, "cell 3"]:
    """Return each cell's centre x, centre y and stride, in pixels, in the order of `Logits`."""
    grids = []
    with torch.inference_mode(False):  # the cache also serves callers that need gradients
        for stride in STRIDES:
            rows, cols = torch.meshgrid(torch.arange(height // stride), torch.arange(width // stride), indexing="ij")
            grid = torch.stack([cols + 0.5, rows + 0.5, torch.ones_like(rows)], dim=-1) * stride
            grids.append(grid.reshape(-1, 3))
        return torch.cat(grids)


def distances_from_bins(
    logits: Float[Tensor, "batch direction bin cell"], bin_values: Float[Tensor, "1 bin"]
) -> Float[Tensor, "batch direction cell"]:
    """Return the mean of each distance's distribution over its bins."""
    return (bin_values @ logits.softmax(dim=2)).flatten(2)


def rectangles_from_logits(logits: Float[Tensor, "batch 6 cell"]) -> Float[Tensor, "batch 5 cell"]:
    """Read x, y, the logs of length and width, and a vector at twice the axis's angle, which a half turn keeps."""
    angle = torch.atan2(logits[:, 5:6], logits[:, 4:5]) / 2
    return torch.cat([logits[:, :2], logits[:, 2:4].exp(), angle], dim=1)
