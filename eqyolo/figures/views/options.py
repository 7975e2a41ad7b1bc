"""What a view can be asked for, and what some models offer of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from eqyolo.data.dataset import Dataset
from eqyolo.explain.filters import filter_fields
from eqyolo.explain.layers import counterpart, default_layer, joined_names, network_of
from eqyolo.explain.names import ORIENTED_TARGETS, TARGETS, check_names
from eqyolo.figures.views.catalogue import VIEWS
from eqyolo.inference.detections import DEFAULT_CONF, check_thresholds
from eqyolo.inference.model import Model
from eqyolo.models.architecture import ORIENTATIONS


@dataclass(frozen=True)
class ViewOptions:
    """The settings of the views. Each reads those that concern it.

    Attributes:
        layers: By default each view's own choice. A view of one layer takes the first. A model that lacks a layer of
            the other's takes its nearest.
        target: The output that one map explains: `x`, `y`, `w`, `h`, `score`, `class` or, if oriented, `angle`.
        field: Which 8 channels the views of orientations and filters show.
        signed: Whether maps also show what lowers the output.
        close_up: Whether maps show the selection's neighbourhood, and not the whole picture.
        stabilised: Whether the 8 channels are turned back and shifted back.
        axis: Along which the `shift` view slides the picture.
        conf: The score threshold.
        iou: The NMS threshold; by default each model's own.
        dataset: Where `average` finds its pictures.
    """

    layers: tuple[str, ...] = ()
    target: str = "score"
    field: int | None = None
    signed: bool = True
    close_up: bool = True
    stabilised: bool = False
    axis: Literal["x", "y"] = "x"
    conf: float = DEFAULT_CONF
    iou: float | None = None
    dataset: Dataset | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", (self.layers,) if isinstance(self.layers, str) else tuple(self.layers))
        check_names("target", [self.target], ORIENTED_TARGETS)
        check_names("axis", [self.axis], ("x", "y"))
        check_thresholds(self.conf, self.iou or 0)


@dataclass(frozen=True)
class Choices:
    """What a view's menus can hold for some models.

    Attributes:
        layers: Those of every model that serves the view.
        layer: The one that a view of one layer shows with the present options, if there is any.
        fields: How many fields that layer has.
        targets: The outputs that at least one model has.
        class_names: The classes of all the models.
    """

    layers: tuple[str, ...]
    layer: str | None
    fields: int
    targets: tuple[str, ...]
    class_names: tuple[str, ...]


def layer_for(view: str, model: Model, models: Sequence[Model], options: ViewOptions) -> str:
    """Return the layer that a view of one layer shows of `model`, which is one of `models`."""
    network = network_of(model)
    if options.layers:
        return counterpart(options.layers[0], network, [other.network for other in models if other.network])
    return next(iter(network.layers)) if view == "filters" else default_layer(network)


def choices_for(name: str, models: Sequence[Model], options: ViewOptions | None = None) -> Choices:
    """Return what the menus of the view with this name can hold. A layer that no model has counts as unset."""
    check_names("view", [name], VIEWS)
    class_names = tuple(dict.fromkeys(each for model in models for each in model.class_names))
    able = [model for model in models if model.network and not VIEWS[name].why_not(model)]
    if not able:
        return Choices((), None, 0, TARGETS, class_names)
    able = able[-1:] if VIEWS[name].needs == "orientations" else able
    layers = joined_names(list(network_of(model).layers) for model in able)
    options = options or ViewOptions()
    options = replace(options, layers=tuple(layer for layer in options.layers if layer in layers))
    shown = {model: layer_for(name, model, able, options) for model in able}
    fields = min(
        filter_fields(model, layer) if name == "filters" else network_of(model).layers[layer].channels // ORIENTATIONS
        for model, layer in shown.items()
    )
    targets = ORIENTED_TARGETS if any(network_of(model).oriented for model in able) else TARGETS
    return Choices(layers, (*options.layers, shown[able[-1]])[0], fields, targets, class_names)


def fit_options(name: str, models: Sequence[Model], options: ViewOptions) -> ViewOptions:
    """Return the options without any layer, field or target that these models do not offer in the named view."""
    choices = choices_for(name, models, options)
    return replace(
        options,
        layers=tuple(layer for layer in options.layers if layer in choices.layers),
        field=options.field if options.field in range(choices.fields) else None,
        target=options.target if options.target in choices.targets else ViewOptions.target,
    )
