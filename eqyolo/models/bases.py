"""Steerable bases over C8. escnn solved them, the package ships them, and each checkpoint carries its own."""

from dataclasses import dataclass
from importlib.resources import files

from jaxtyping import Float
from safetensors.torch import load
from torch import Tensor

Basis = Float[Tensor, "element 8 size size"]  # each element in its 8 turned copies


@dataclass(frozen=True)
class Rings:
    """A kernel's band limit, in escnn's terms: Gaussian rings, with angular frequencies up to `cutoff` × radius."""

    size: int
    radii: tuple[float, ...]
    widths: tuple[float, ...]
    cutoff: float = 2.0


STEM_RINGS = Rings(6, (0.0, 1.0, 2.0), (0.8, 0.7, 0.6))
# At width 0.35 a corner weighs half an edge, so a second derivative is as strong along a diagonal as along an axis.
BODY_RINGS = Rings(3, (0.0, 1.0), (0.005, 0.35), cutoff=3.0)
UP_TO_FREQUENCY_2 = 6  # of its 8 elements


@dataclass(frozen=True, eq=False)
class Bases:
    """The bases of an Eq-YOLO's filters: 6×6 in the stem, and 3×3 in the body."""

    stem: Basis
    body: Basis

    def smoother(self) -> "Bases":
        """Drop the 3×3 filters' frequency 3. It sharpens boxes, but the lattice aliases it, so it fails at 45°.

        That matters wherever nothing but equivariance teaches the diagonals.
        """
        return Bases(self.stem, self.body[:UP_TO_FREQUENCY_2])


def shipped_bases() -> Bases:
    """Return the bases of a new Eq-YOLO: those that `escnn_layers.solve_bases` gives, with no need for escnn."""
    return Bases(**load((files("eqyolo_assets") / "bases.safetensors").read_bytes()))
