"""What a view can be asked for. Imports no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from eqyolo.explain.names import DEFAULT_LAYER, LAYERS, TARGETS, check_names

if TYPE_CHECKING:
    from eqyolo.data.dataset import Dataset

VIEW_NAMES = (
    "grids", "shift",
    "channels", "strongest", "filters", "equivariance",
    "map", "saliency", "average", "deletion", "randomisation", "consistency",
    "circle",
)  # fmt: skip


@dataclass(frozen=True)
class ViewOptions:
    layers: tuple[str, ...] = ()  # by default, each view's own choice; a view of one layer takes the first
    target: str = "score"
    field: int | None = None
    signed: bool = True
    close_up: bool = True
    stabilised: bool = False
    axis: Literal["x", "y"] = "x"
    conf: float = 0.25
    iou: float | None = None
    dataset: "Dataset | None" = None  # where `average` finds its pictures

    def __post_init__(self) -> None:
        check_names("layer", self.layers, LAYERS)
        check_names("target", [self.target], TARGETS)
        check_names("axis", [self.axis], ("x", "y"))

    @property
    def layer(self) -> str:
        return self.layers[0] if self.layers else DEFAULT_LAYER
