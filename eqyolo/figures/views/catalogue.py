"""The list of views, from which the page's tabs and the command line's choices are made. Imports no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from eqyolo.inference.model import Model

ANIMATION = "animation"  # a GIF, and so not one of VIEWS

OptionName = Literal[
    "layer", "layers", "field", "target", "class_name", "signed", "close_up", "stabilised", "axis", "dataset"
]
Dependency = Literal["angle", "shift", "selection", "conf", "turns"]


@dataclass(frozen=True)
class View:
    """One way to look at a model.

    Attributes:
        name: As `--view` and `look_inside` take it.
        tab: The page's tab that holds it.
        title: Its name in that tab.
        summary: What it shows, in a line.
        function: What draws it, as `module.function` in this package.
        needs: What a model must offer.
        controls: The fields of `ViewOptions` that it reads; `layer` is the first of `layers`, and `class_name` is the
            subject's.
        follows: What else changes it, beside the picture and the models.
        has_charts: Whether it has charts, and so a CSV.
        sweeps: Whether it makes many passes of each model, so that two models do best to run at once.
    """

    name: str
    tab: str
    title: str
    summary: str
    function: str
    needs: Literal["detections", "cells", "layers", "orientations"]
    controls: tuple[OptionName, ...] = ()
    follows: tuple[Dependency, ...] = ("angle", "shift", "selection")
    has_charts: bool = False
    sweeps: bool = False

    def why_not(self, model: "Model") -> str | None:
        """Return the line that says why a model cannot serve this view, or None if it can."""
        if self.needs == "detections":
            return None
        if self.needs == "cells":
            return model.why_no_cells
        if self.needs == "orientations" and model.network and not model.network.has_orientations:
            return f"{model.name} has no orientations: its channels do not turn together, as an Eq-YOLO's do."
        return model.why_no_layers


_ONE_MAP: tuple[OptionName, ...] = ("layer", "target", "class_name")
_MANY_MAPS: tuple[OptionName, ...] = ("layers", "class_name", "signed", "close_up")

VIEWS = {
    view.name: view
    for view in (
        View("grids", "Confidence", "Grids", "each cell's best score, on each of the model's grids",
             "cells.grids", "cells", follows=("angle", "shift", "selection", "conf")),
        View("shift", "Confidence", "Shift", "five neighbouring cells' scores as the picture slides by −16 to 16 px",
             "cells.shift", "cells", ("axis",), ("angle", "selection", "conf"), has_charts=True, sweeps=True),
        View("channels", "Orientation", "8 channels", "one field, raw or stabilised, and its difference from 0°",
             "orientation.channels", "orientations", ("layer", "field", "stabilised", "close_up")),
        View("strongest", "Orientation", "Strongest", "the strongest orientation, and a rose for the selected cell",
             "orientation.strongest", "orientations", ("layer", "field", "close_up"), has_charts=True),
        View("filters", "Orientation", "Filters", "8 turned copies of one filter, beside 8 separate filters",
             "orientation.filters", "layers", ("layer", "field"), follows=()),
        View("equivariance", "Orientation", "Error by layer", "the relative error of each layer, and against the angle",
             "equivariance.equivariance", "layers", ("layer",), ("angle", "selection"), has_charts=True, sweeps=True),
        View("map", "Grad-CAM", "Map", "Detection Grad-CAM for one layer and target",
             "saliency.one_map", "layers", (*_ONE_MAP, "signed")),
        View("saliency", "Grad-CAM", "Sheet", "every target against four layers",
             "saliency.sheet", "layers", _MANY_MAPS),
        View("average", "Grad-CAM", "Average", "the sheet, averaged over 15 objects of a class",
             "saliency.average", "layers", (*_MANY_MAPS, "dataset"), ("angle", "shift", "selection", "conf")),
        View("deletion", "Grad-CAM", "Deletion", "the output as a map's strongest parts are erased, beside chance",
             "trust.deletion", "layers", _ONE_MAP, has_charts=True, sweeps=True),
        View("randomisation", "Grad-CAM", "Scrambled", "the map as the weights are shuffled, from the head back",
             "trust.randomisation", "layers", (*_ONE_MAP, "signed")),
        View("consistency", "Grad-CAM", "Turned back", "the map turned back, beside the one at 0°",
             "trust.consistency", "layers", (*_ONE_MAP, "close_up")),
        View("circle", "360°", "One object", "one object's score, class and box at every 5°",
             "circle.circle", "detections", ("class_name",), ("angle", "selection", "conf", "turns"), has_charts=True,
             sweeps=True),
        View("costs", "Cost", "By layer", "each layer's time, arithmetic and parameters",
             "costs.by_layer", "layers", follows=(), has_charts=True),
    )
}  # fmt: skip

TABS = {tab: tuple(view for view in VIEWS.values() if view.tab == tab) for tab in (view.tab for view in VIEWS.values())}
