"""See how an object detector behaves when its input turns, and why.

The names below load on first use, so that importing the package, as `eqyolo --help` does, imports no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from eqyolo.errors import EqyoloError as EqyoloError

if TYPE_CHECKING:
    from eqyolo.data.open import open_dataset as open_dataset
    from eqyolo.data.pictures import read_picture as read_picture
    from eqyolo.evaluation.evaluate import evaluate as evaluate
    from eqyolo.figures.drawing import animate_turn as animate_turn
    from eqyolo.figures.drawing import draw_detections as draw_detections
    from eqyolo.figures.views.catalogue import look_inside as look_inside
    from eqyolo.figures.views.options import ViewOptions as ViewOptions
    from eqyolo.inference.detections import Cell as Cell
    from eqyolo.inference.detections import Detections as Detections
    from eqyolo.inference.model import Model as Model
    from eqyolo.inference.model import load as load
    from eqyolo.inference.oriented import oriented_corners as oriented_corners
    from eqyolo.inference.scale import best_scale as best_scale
    from eqyolo.models.export import export_onnx as export_onnx
    from eqyolo.training.recipe import Recipe as Recipe
    from eqyolo.training.run import train as train

_HOMES = {
    "Cell": "inference.detections",
    "Detections": "inference.detections",
    "Model": "inference.model",
    "Recipe": "training.recipe",
    "ViewOptions": "figures.views.options",
    "animate_turn": "figures.drawing",
    "best_scale": "inference.scale",
    "draw_detections": "figures.drawing",
    "evaluate": "evaluation.evaluate",
    "export_onnx": "models.export",
    "load": "inference.model",
    "look_inside": "figures.views.catalogue",
    "open_dataset": "data.open",
    "oriented_corners": "inference.oriented",
    "read_picture": "data.pictures",
    "train": "training.run",
}
__all__ = ["EqyoloError", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'eqyolo' has no attribute '{name}'")
    return getattr(import_module(f"eqyolo.{_HOMES[name]}"), name)
