"""The endpoint for `gradio_client`."""

import html
from typing import Any

import gradio as gr

from ..messages import explain_error
from .wiring import Wiring, uploaded


def detect_endpoint(ui: Wiring) -> None:
    """Add `/detect`, for `gradio_client`."""

    def detect(picture: dict[str, Any] | None, model: str, angle: float) -> dict[str, Any]:
        """Return what a model finds in a picture that is turned anticlockwise, as `eqyolo detect --json` gives it."""
        if not picture:
            raise gr.Error("Give a picture, as gradio_client.handle_file(path).", print_exception=False)
        try:
            return ui.backend().detect(*uploaded(picture), str(model), angle)
        except Exception as error:
            raise gr.Error(html.escape(explain_error(error), quote=False), print_exception=False) from None

    inputs = [
        gr.File(label="picture", visible=False),
        gr.Textbox("aerial-eq", label="model", visible=False),
        gr.Number(0, label="angle", visible=False),
    ]
    output = gr.JSON(label="detections", visible=False)
    gr.Button(visible=False).click(detect, inputs, output, api_name="detect", preprocess=False, concurrency_limit=2)
