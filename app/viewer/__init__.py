"""The one custom component: the two live panels, the angle slider, hover and the grids.

Gradio's own components redraw a picture 3 to 10 times a second. This one asks Python for each frame through a server
function, and draws it on a canvas.
"""

import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import gradio as gr

# Each imports only those before it.
MODULES = (
    "dom",
    "cells",
    "connection",
    "angle",
    "painter",
    "stage",
    "panels",
    "grids",
    "charts",
    "pad",
    "files",
    "main",
)
STYLE_SHEETS = ("page", "viewer", "inspector")
MODULE_SYNTAX = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


def read(name: str) -> str:
    """Return the text of one of the viewer's files."""
    return (files(__package__) / name).read_text("utf-8")


def viewer(server_functions: list[Callable[..., Any]]) -> gr.HTML:
    """Return the component. A new value makes it fetch a frame.

    Its modules are joined into one script, and its styles travel with it, so it needs no route of its own and works
    wherever Gradio does.
    """
    return gr.HTML(
        "",
        html_template=read("viewer.html"),
        js_on_load="".join(MODULE_SYNTAX.sub("", read(f"{module}.js")) for module in MODULES),
        head=f"<style>{''.join(read(f'{sheet}.css') for sheet in STYLE_SHEETS)}</style>",
        server_functions=server_functions,
        apply_default_css=False,
        elem_id="viewer",
    )
