"""What a view can be asked for."""

from dataclasses import dataclass
from typing import Literal

from eqyolo.data.dataset import Dataset
from eqyolo.explain.names import DEFAULT_LAYER, LAYERS, TARGETS, check_names
from eqyolo.inference.detections import DEFAULT_CONF, check_thresholds


@dataclass(frozen=True)
class ViewOptions:
    layers: tuple[str, ...] = ()  # by default, each view's own choice; a view of one layer takes the first
    target: str = "score"
    field: int | None = None
    signed: bool = True
    close_up: bool = True
    stabilised: bool = False
    axis: Literal["x", "y"] = "x"
    conf: float = DEFAULT_CONF
    iou: float | None = None
    dataset: Dataset | None = None  # where `average` finds its pictures

    def __post_init__(self) -> None:
        check_names("layer", self.layers, LAYERS)
        check_names("target", [self.target], TARGETS)
        check_names("axis", [self.axis], ("x", "y"))
        check_thresholds(self.conf, self.iou or 0)

    @property
    def layer(self) -> str:
        return self.layers[0] if self.layers else DEFAULT_LAYER
