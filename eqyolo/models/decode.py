"""From a cell's logits to its box, in tensors that gradients can flow through."""

from functools import lru_cache
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.models.architecture import BINS, STRIDES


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


def expected_distances(logits: Float[Tensor, "*any bin cell"]) -> Float[Tensor, "*any cell"]:
    """Return the mean of each distribution over bins, in cells."""
    bins = torch.arange(BINS, dtype=logits.dtype, device=logits.device)
    return (logits.softmax(dim=-2) * bins[:, None]).sum(dim=-2)


def rectangles_from_logits(logits: Float[Tensor, "batch 6 cell"]) -> Float[Tensor, "batch 5 cell"]:
    """Read x, y, the logs of length and width, and a vector at twice the axis's angle, which a half turn keeps."""
    angle = torch.atan2(logits[:, 5:6], logits[:, 4:5]) / 2
    return torch.cat([logits[:, :2], logits[:, 2:4].exp(), angle], dim=1)


def boxes_from(
    distances: Float[Tensor, "*batch cell 4"], cells: Float[Tensor, "cell 3"]
) -> Float[Tensor, "*batch cell 4"]:
    """Return x1, y1, x2, y2 in pixels, from the distances in cells to the left, top, right and bottom."""
    centres, reach = cells[:, :2], distances * cells[:, 2:]
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
