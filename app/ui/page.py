"""The whole page, top to bottom."""

from typing import TYPE_CHECKING

import gradio as gr

from ..viewer import read
from .api import detect_endpoint
from .audit import audit_page
from .dialogs import gallery_dialog, model_dialog, tour_card
from .inspector import inspector
from .live import live_viewer, notice_bar, scene_bar, settings_card
from .wiring import Wiring, text_box

if TYPE_CHECKING:
    from ..session.backend import Page


def _open(page: "Page", name: str) -> None:
    page.tab.layout.page = name
    if name == "audit":
        page.audits.open()


def lay_out(ui: Wiring) -> None:
    """Add every part of the page to the open `gr.Blocks`."""
    with gr.Column(elem_id="app"):
        with gr.Row(elem_id="masthead"):
            text_box(read("masthead.html").replace("<svg />", read("icon.svg")), elem_id="brand")
            tour, copy_link = (gr.Button(text, size="md", elem_classes="quiet") for text in ("Tour", "Copy link"))
        with gr.Tabs(elem_id="pages", selected="explore", overflow_behavior="wrap") as pages:
            with gr.Tab("Explore", id="explore"), gr.Row(elem_id="explore"):
                with gr.Column(elem_id="live"):
                    scene_bar(ui)
                    notice_bar(ui)
                    live_viewer(ui)
                    tour_card(ui)
                    settings_card(ui)
                inspector(ui)
            with gr.Tab("Audit", id="audit"):
                audit_page(ui)
        gallery_dialog(ui)
        model_dialog(ui)
    detect_endpoint(ui)

    # `pages` is no event's output: Gradio copies the state of all that lies in an output, at each step of any event.
    ui.on(pages.select, lambda page, event: _open(page, str(event["id"])), with_event=True)
    ui.on(tour.click, lambda page: page.go_to_step(0), slow="Opening the tour")
    ui.on(copy_link.click, lambda page: setattr(page.tab, "wants_link", True))
    ui.connect()
