"""Steerable bases over C8. escnn solves them once, for a new Eq-YOLO; checkpoints then carry them."""

import warnings
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import ORIENTATIONS

Basis = Float[Tensor, "element 8 size size"]  # each element in its 8 turned copies


@dataclass(frozen=True)
class Rings:
    """A kernel's band limit, in escnn's terms: Gaussian rings, each with angular frequencies up to twice its radius."""

    size: int
    radii: tuple[float, ...]
    widths: tuple[float, ...]


STEM_RINGS = Rings(6, (0.0, 1.0, 2.0), (0.8, 0.7, 0.6))
# At width 0.35 a corner weighs half an edge, so a second derivative is as strong along a diagonal as along an axis.
BODY_RINGS = Rings(3, (0.0, 1.0), (0.005, 0.35))


@dataclass(frozen=True, eq=False)
class Bases:
    stem: Basis
    body: Basis


def solve_bases() -> Bases:
    return Bases(_solve(STEM_RINGS), _solve(BODY_RINGS))


def _solve(rings: Rings) -> Basis:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it misses py3nj, which only 3-D groups use
            from escnn import gspaces, nn
    except (ImportError, ValueError) as error:  # a ValueError is lie-learn meeting a NumPy that it was not built for
        raise EqyoloError(
            "Training a new Eq-YOLO needs escnn. Install it with the command under 'Train' in the README, "
            "or fine-tune a shipped model instead, as with --init aerial-eq."
        ) from error

    plane = gspaces.rot2dOnR2(ORIENTATIONS)
    lifting = nn.R2Conv(
        nn.FieldType(plane, [plane.trivial_repr]),
        nn.FieldType(plane, [plane.regular_repr]),
        rings.size,
        rings=list(rings.radii),
        sigma=list(rings.widths),
        frequencies_cutoff=2.0,
        initialize=False,
    )
    with torch.no_grad():
        elements = torch.stack([lifting.basisexpansion(one) for one in torch.eye(len(lifting.weights))])
    # escnn gives each element norm 1 over all 8 copies; here one copy has norm 1 on average.
    return elements.reshape(-1, ORIENTATIONS, rings.size, rings.size) * ORIENTATIONS**0.5
