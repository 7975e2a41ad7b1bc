"""Where steerable filters save arithmetic.

Eq-YOLO's 3×3 filters span only 6 of the 9 dimensions that a 3×3 has. So such a convolution equals 6 fixed filters on
each channel by itself, followed by a 1×1, and that takes a third fewer multiplications.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.models.bases import Basis
from eqyolo.models.steerable import Filters

MOST_SURROUNDS = 5  # with more there is nothing to gain
NEGLIGIBLE = 1e-6  # a singular value, against the largest


@dataclass(frozen=True, eq=False)
class FilterBank:
    """The centre tap, which passes a channel on as it is, and a few orthonormal filters on the 8 taps round it."""

    surrounds: Float[Tensor, "filter 3 3"]

    @classmethod
    def of(cls, basis: Basis) -> "FilterBank | None":
        """Return the bank that spans a basis in all its turns, if that is 3×3 and the bank small enough to pay."""
        if basis.shape[-1] != 3:
            return None
        taps = basis.to("cpu", torch.float64, copy=True)
        taps[..., 1, 1] = 0
        _, strengths, directions = torch.linalg.svd(taps.reshape(-1, 9), full_matrices=False)
        surrounds = directions[strengths > NEGLIGIBLE * strengths[0]].reshape(-1, 3, 3)
        return cls(surrounds.float()) if len(surrounds) <= MOST_SURROUNDS else None

    def mixing(self, weight: Filters) -> Filters:
        """Return the 1×1 that does what `weight` does, from the channels and then each filter's responses to them."""
        shares = torch.einsum("oiyx,fyx->ofi", weight, self.surrounds).flatten(1)
        return torch.cat([weight[..., 1, 1], shares], dim=1)[..., None, None]
