"""What the page may ask, with the bounds of every value."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from eqyolo.explain.shift import MAX_SHIFT
from eqyolo.figures.views.options import ViewOptions

Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[float, Field(ge=-1e7, le=1e7)]
Shift = Annotated[int, Field(ge=-MAX_SHIFT, le=MAX_SHIFT)]
Angle = Annotated[float, Field(ge=0, le=360)]
Scale = Annotated[float, Field(gt=0, le=1000)]
Crop = tuple[
    Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)], Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]
]


class Question(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Chosen(Question):
    """A cell or an object, placed in the pixels of the whole upright picture so that it outlasts turns and pans."""

    x: Pixels
    y: Pixels
    stride: Literal[8, 16, 32] | None = None  # a cell has a stride,
    size: tuple[Pixels, Pixels] = (0, 0)  # and an object has its box's size
    angle: Angle = 0  # at this angle


class Frame(Question):
    picture: str
    crop: Crop  # left, top, width, height
    scale: Scale
    models: tuple[str, str]
    angle: Angle
    shift: tuple[Shift, Shift] = (0, 0)
    turns: tuple[Literal[1, 4, 8], Literal[1, 4, 8]] = (1, 1)
    conf: Annotated[float, Field(ge=0.01, le=1)] = 0.25
    iou: Share = 0.5
    selection: Chosen | None = None
    class_name: str | None = None
    labels: bool = False


class View(Question):
    frame: Frame
    view: str
    layers: Annotated[tuple[str, ...], Field(max_length=4)] = ViewOptions.layers
    target: str = ViewOptions.target
    field: int | None = ViewOptions.field
    signed: bool = ViewOptions.signed
    close_up: bool = ViewOptions.close_up
    stabilised: bool = ViewOptions.stabilised
    axis: Literal["x", "y"] = ViewOptions.axis
    dataset: str | None = None
    save: Literal["png", "npz", "csv", "gif"] | None = None


class Fit(Question):
    picture: str
    models: tuple[str, str]
    side: Annotated[int, Field(ge=32)]
    search: bool = False  # search the scales even where a model has a letterbox of its own


class Audit(Question):
    models: Annotated[tuple[str, ...], Field(min_length=1, max_length=2)]
    dataset: str
    step: Annotated[float, Field(gt=0, le=180)]
    limit: Annotated[int, Field(ge=1)] | None = None
    scale: Scale | None = None
    renames: dict[str, str] = {}


class Address(Question):
    address: str


class Folder(Question):
    name: str
    split: str | None = None
