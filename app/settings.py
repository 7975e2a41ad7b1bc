"""Everything that a tab's user has chosen, with the bounds of every value. Imports no torch."""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from eqyolo.explain.names import MAX_SHIFT
from eqyolo.figures.views.catalogue import VIEWS

DEFAULT_WINDOW = 320  # in the models' pixels; two cores turn this much at over ten frames a second
MAX_WINDOW = 1280
MIN_CONF = 0.01
TURNS = {
    "1": "one pass",
    "4": "4 turns, mean",
    "8": "8 turns, mean",
    "4max": "4 turns, best",
    "8max": "8 turns, best",
}
BOXES = {"after": "after NMS", "before": "before NMS", "oriented": "oriented"}

Box = tuple[int, int, int, int]  # left, top, width, height


def _one_of(values: Any) -> AfterValidator:
    def check(value: str) -> str:
        if value not in values:
            raise ValueError(f"it is not one of {', '.join(values)}")
        return value

    return AfterValidator(check)


Pixels = Annotated[float, Field(ge=-1e7, le=1e7)]
Angle = Annotated[float, Field(ge=0, le=360)]
Shift = Annotated[int, Field(ge=-MAX_SHIFT, le=MAX_SHIFT)]
Count = Annotated[int, Field(ge=0, le=10_000)]
Name = Annotated[str, Field(max_length=1000)]
Turns = Annotated[str, _one_of(TURNS)]


class Checked(BaseModel):
    """Values from a browser or a link."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Selection(Checked):
    """A cell or an object, placed in the pixels of the whole upright picture so that it outlasts turns and pans."""

    x: Pixels
    y: Pixels
    stride: Annotated[int, Field(ge=1, le=256)] | None = None  # a cell has a stride,
    size: tuple[Pixels, Pixels] = (0, 0)  # and an object has its box's size
    angle: Angle = 0  # at this angle


class Settings(Checked):
    """One tab's choices. A frame or a view is computed from one such snapshot."""

    picture: Name = "digits:0"
    size: tuple[int, int] = (1, 1)  # the picture's
    paper: bool = False  # show the models the picture as white on black
    models: tuple[Name, Name] = ("digits-yolo", "digits-eq")
    turns: tuple[Turns, Turns] = ("1", "1")
    scale: Annotated[float, Field(gt=0, le=1000)] = 1
    centre: tuple[Pixels, Pixels] = (0, 0)
    window_side: Annotated[int, Field(ge=32, le=MAX_WINDOW)] = DEFAULT_WINDOW
    whole: bool = False  # the models see the whole picture, as in an audit, and the window is only what is shown
    angle: Angle = 0
    shift: tuple[Shift, Shift] = (0, 0)
    conf: Annotated[float, Field(ge=MIN_CONF, le=1)] = 0.25
    iou: Annotated[float, Field(ge=0, le=1)] | None = None  # None: each model's own
    boxes: Annotated[str, _one_of(BOXES)] = "after"
    overlay: Count = 0  # the stride of the grid that is drawn over the panels
    grad_cam: bool = False
    labels: bool = False
    selection: Selection | None = None
    class_name: Name | None = None
    view: Annotated[str, _one_of(VIEWS)] = "grids"
    layer: Name | None = None
    field: Count | None = None
    filter_layer: Name | None = None
    filter_field: Count | None = None
    sheet_layers: Annotated[tuple[Name, ...], Field(max_length=4)] = ()
    target: Name = "score"
    signed: bool = True
    close_up: bool = True
    stabilised: bool = False
    axis: Literal["x", "y"] = "x"

    def changed(self, **changes: Any) -> "Settings":
        """Return a checked copy with these changes. What belonged to a replaced choice goes with it."""
        stale = {
            dependent: Settings.model_fields[dependent].default
            for name, value in changes.items()
            if value != getattr(self, name)
            for dependent in DEPENDENTS.get(name, ())
        }
        return Settings.model_validate(self.__dict__ | stale | changes)

    @property
    def window(self) -> Box:
        """The part of the picture that the panels show."""
        width, height = (min(max(math.floor(self.window_side / self.scale + 1e-6), 1), side) for side in self.size)
        left, top = (
            min(max(math.floor(middle - length / 2 + 0.5), 0), side - length)
            for middle, length, side in zip(self.centre, (width, height), self.size, strict=True)
        )
        return left, top, width, height

    @property
    def crop(self) -> Box:
        """The part of the picture that the models see."""
        return (0, 0, *self.size) if self.whole else self.window

    @property
    def layer_names(self) -> tuple[str, str]:
        """The names of the settings that hold the present view's layer and field."""
        return ("filter_layer", "filter_field") if self.view == "filters" else ("layer", "field")

    def turns_of(self, side: int) -> tuple[int, Literal["mean", "max"]]:
        """Return how many turned copies one side runs, and how their scores are merged."""
        return int(self.turns[side][0]), "max" if self.turns[side].endswith("max") else "mean"


# Changing one of these settings resets those that depend on it.
DEPENDENTS = {
    "picture": ("selection", "class_name", "shift", "whole", "paper"),
    "models": ("class_name", "field", "filter_field"),
    "selection": ("class_name",),
    "layer": ("field",),
    "filter_layer": ("filter_field",),
    "view": ("shift",),
    "axis": ("shift",),
}


class AuditForm(Checked):
    """The audit's form. A model or data set that is None has not been chosen yet."""

    first: Name | None = None
    second: Name | None = None  # "" is none
    dataset: Name | None = None
    step: Annotated[float, Field(ge=1, le=180)] = 15
    limit: Name = "30"  # these three are as they were typed
    scale: Name = ""
    renames: Annotated[str, Field(max_length=100_000)] = ""
