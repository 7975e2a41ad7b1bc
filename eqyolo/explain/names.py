"""The names of what can be looked at. Imports no torch, so that the command line can list them."""

from collections.abc import Iterable

from eqyolo.errors import EqyoloError

TARGETS = ("x", "y", "w", "h", "score", "class")

VIEW_NAMES = (
    "grids", "shift",
    "channels", "strongest", "filters", "equivariance",
    "map", "saliency", "average", "deletion", "randomisation", "consistency",
    "circle", "costs",
)  # fmt: skip

LAYER_STRIDES = {
    "backbone.stem": 2,
    "backbone.down4": 4,
    "backbone.stage4": 4,
    "backbone.down8": 8,
    "backbone.stage8": 8,
    "backbone.down16": 16,
    "backbone.stage16": 16,
    "backbone.down32": 32,
    "backbone.stage32": 32,
    "backbone.sppf": 32,
    "neck.merge16": 16,
    "neck.out8": 8,
    "neck.down16": 16,
    "neck.out16": 16,
    "neck.down32": 32,
    "neck.out32": 32,
}
LAYERS = tuple(LAYER_STRIDES)
SKIP_CONNECTIONS = (  # beside these, each layer feeds the next
    ("backbone.stage16", "neck.merge16"),
    ("backbone.stage8", "neck.out8"),
    ("neck.merge16", "neck.out16"),
    ("backbone.sppf", "neck.out32"),
)
DEFAULT_LAYER = "backbone.stage4"


def sheet_layers(stride: int) -> tuple[str, ...]:
    """Four layers, early to late, that all feed the grid of this stride."""
    return "backbone.stage4", "backbone.stage8", "neck.merge16", f"neck.out{stride}"


def check_names(kind: str, names: Iterable[str], valid: Iterable[str]) -> None:
    for name in names:
        if name not in valid:
            raise EqyoloError(f"There is no {kind} '{name}'. Choose from {', '.join(valid)}.")
