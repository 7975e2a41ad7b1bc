"""See how an object detector behaves when its input turns, and why.

The names below load on first use, so that importing the package, as `eqyolo --help` does, imports no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from eqyolo.errors import EqyoloError as EqyoloError

if TYPE_CHECKING:
    from eqyolo.audit.results import AuditResult as AuditResult
    from eqyolo.audit.run import audit as run_audit  # noqa: F401
    from eqyolo.audit.settings import AuditSettings as AuditSettings
    from eqyolo.audit.stored import read_audit as read_audit
    from eqyolo.data.dataset import Dataset as Dataset
    from eqyolo.data.dataset import Item as Item
    from eqyolo.data.labels import Labels as Labels
    from eqyolo.data.open import list_splits as list_splits
    from eqyolo.data.open import open_dataset as open_dataset
    from eqyolo.data.pictures import load_picture as load_picture
    from eqyolo.data.pictures import read_picture as read_picture
    from eqyolo.evaluation.evaluate import Evaluation as Evaluation
    from eqyolo.evaluation.evaluate import evaluate as evaluate
    from eqyolo.figures.animation import animate_turn as animate_turn
    from eqyolo.figures.drawing import draw_detections as draw_detections
    from eqyolo.figures.plotly import to_plotly as to_plotly
    from eqyolo.figures.sheet import Sheet as Sheet
    from eqyolo.figures.views.draw import look_inside as look_inside
    from eqyolo.figures.views.options import ViewOptions as ViewOptions
    from eqyolo.inference.detections import Cell as Cell
    from eqyolo.inference.detections import Detection as Detection
    from eqyolo.inference.detections import Detections as Detections
    from eqyolo.inference.functions import wrap as wrap
    from eqyolo.inference.loading import load as load
    from eqyolo.inference.model import Model as Model
    from eqyolo.inference.observation import Observation as Observation
    from eqyolo.inference.oriented import oriented_corners as oriented_corners
    from eqyolo.inference.scale import best_scale as best_scale
    from eqyolo.inference.scale import scale_from_labels as scale_from_labels
    from eqyolo.inference.scale import search_scale as search_scale
    from eqyolo.models.escnn_layers import to_escnn as to_escnn
    from eqyolo.models.export import export_onnx as export_onnx
    from eqyolo.training.history import History as History
    from eqyolo.training.recipe import Recipe as Recipe
    from eqyolo.training.run import train as train

_HOMES = {
    "AuditResult": "audit.results",
    "AuditSettings": "audit.settings",
    "Cell": "inference.detections",
    "Dataset": "data.dataset",
    "Detection": "inference.detections",
    "Detections": "inference.detections",
    "Evaluation": "evaluation.evaluate",
    "History": "training.history",
    "Item": "data.dataset",
    "Labels": "data.labels",
    "Model": "inference.model",
    "Observation": "inference.observation",
    "Recipe": "training.recipe",
    "Sheet": "figures.sheet",
    "ViewOptions": "figures.views.options",
    "animate_turn": "figures.animation",
    "best_scale": "inference.scale",
    "draw_detections": "figures.drawing",
    "evaluate": "evaluation.evaluate",
    "export_onnx": "models.export",
    "list_splits": "data.open",
    "load": "inference.loading",
    "load_picture": "data.pictures",
    "look_inside": "figures.views.draw",
    "open_dataset": "data.open",
    "oriented_corners": "inference.oriented",
    "read_audit": "audit.stored",
    "read_picture": "data.pictures",
    "run_audit": "audit.run",
    "scale_from_labels": "inference.scale",
    "search_scale": "inference.scale",
    "to_escnn": "models.escnn_layers",
    "to_plotly": "figures.plotly",
    "train": "training.run",
    "wrap": "inference.functions",
}
__all__ = ["EqyoloError", *_HOMES]


def __getattr__(name: str) -> object:
    if name == "audit":  # the package, so its function is `run_audit` here
        return import_module("eqyolo.audit")
    if name not in _HOMES:
        raise AttributeError(f"module 'eqyolo' has no attribute '{name}'")
    return getattr(import_module(f"eqyolo.{_HOMES[name]}"), "audit" if name == "run_audit" else name)


def __dir__() -> list[str]:
    return [*__all__, "audit"]
