"""The Gradio app, installed as `eqyolo_app` (so its own imports are relative). The maths is the library's.

`ui` lays the page out and wires its events, `viewer` is its one custom component, and `session` does what they ask.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eqyolo.data.dataset import Dataset
    from eqyolo.inference.model import Model

    from .blocks import App

__all__ = ["build"]


def build(
    left: "str | Path | Model | None" = None,
    right: "str | Path | Model | None" = None,
    dataset: "str | Path | Dataset | None" = None,
    **data_options: Any,
) -> "App":
    """Make the page, where two models look at the same picture while it turns.

    Args:
        left: The left panel's model: a `Model`, or whatever `eqyolo.load` takes. By default a shipped YOLOv8.
        right: The same for the right panel. By default a shipped Eq-YOLO.
        dataset: For the gallery and the audit: a `Dataset`, or whatever `eqyolo.open_dataset` takes.
        **data_options: `class_map`, `value_range` and `exif_labels`, if the `Dataset` was opened with them. An
            audit's report repeats them in the commands that it prints.

    Returns:
        The `gr.Blocks`, not yet launched. Its `launch` takes Gradio's own arguments.

    Example:
        >>> eqyolo_app.build("best.pt", dataset="my-data").launch()
    """
    from .blocks import App

    app = App(left, right, dataset, data_options)
    app.backend()  # so that a model that cannot be loaded is an error here, and not in the page
    return app
