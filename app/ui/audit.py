"""The Audit page: its form, a visitor's audits, and the report."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr
from starlette.responses import JSONResponse

from ..messages import explain_error
from ..viewer import read
from .dialogs import folder_button
from .live import FITTING, open_dialog
from .wiring import PROGRESS, Props, Wiring, menu, new_value, paragraphs, progress_row, text_box

if TYPE_CHECKING:
    from ..session.backend import Page

ABOUT = (
    "At which angles does a model fail, on which objects, why, and what would help? The audit turns every picture of a "
    "data set through the full circle."
)
FILES = ("report.html", "audit.json", "audit.csv")
POLL_SECONDS = 0.3


def _form(ui: Wiring) -> None:
    text_box(f"<h2>Rotation audit</h2>{paragraphs([ABOUT], 'fact')}")
    first, second = menu("Model"), menu("Compare with")
    add_model = gr.Button("Add your own model…", size="md")
    data = menu("Data set")
    folder_button(ui, "Add a data set's folder…")
    box = partial(gr.Textbox, min_width=0, interactive=True)
    with gr.Row():
        step = menu("Step", [(f"{degrees}°", degrees) for degrees in (5, 15, 45, 90)], 15)
        typed = {
            "limit": box("30", label="Pictures", placeholder="all"),
            "scale": box("", label="Scale", placeholder="its own"),
        }
    typed["renames"] = box("", label="Classes named differently", placeholder="MODEL=DATA, one a line", lines=2)
    run = gr.Button("Run the audit", size="md", variant="primary")

    def field(component: Any, name: str, choices: Any = None) -> None:
        def props(page: "Page") -> Props:
            if page.tab.layout.page != "audit":  # the form may load a model to see what suits it
                return {}
            return {"value": getattr(page.audits.form, name)} | ({"choices": choices(page)} if choices else {})

        ui.control(component, props, lambda page, value: page.audits.change(**{name: value}))

    def models(page: "Page") -> list[tuple[str, str]]:
        return page.tab.store.model_choices(page.tab.visitor)

    def start(page: "Page", *texts: str) -> None:
        for component, text in zip(typed.values(), texts, strict=True):
            page.tab.sent.setdefault(component._id, {})["value"] = text
        page.audits.change(**dict(zip(typed, texts, strict=True)))
        page.audits.start()

    field(first, "first", models)
    field(second, "second", lambda page: [("none", ""), *models(page)])
    field(data, "dataset", lambda page: page.tab.store.dataset_choices(page.tab.visitor))
    field(step, "step")
    for name, component in typed.items():  # put back after a reload
        ui.bind(component, lambda page, name=name: {"value": getattr(page.tab.layout.audit_form, name)})  # type: ignore[misc]
    ui.on(add_model.click, lambda page: open_dialog(page, "model", None))
    ui.on(run.click, start, *typed.values(), queue=True, trigger_mode="once")


def _lines(page: "Page") -> Props:
    audit = page.audits.shown
    if audit is None:
        return {"value": paragraphs(["The report appears here."], "fact")}
    waiting = audit.is_running and not audit.job.future.running()
    said = ["Waiting for other audits to end."] if waiting else [] if audit.is_finished else audit.messages
    return {"value": paragraphs(said, "fact") + paragraphs([audit.failure or ""], "failed")}


def _results(ui: Wiring) -> None:
    def report(request: Props) -> JSONResponse:
        try:
            page = ui.backend().page(request)
            text = page.audits.file(FILES[0], str(request["audit"])).read_text("utf-8") if page else ""
        except Exception as error:
            return JSONResponse({"error": explain_error(error)})
        return JSONResponse({"html": text})

    with gr.Row(elem_id="audits", visible=False) as bar:
        audits = menu("Your audits")
        saves = {name: gr.Button(name, size="sm") for name in FILES}
    busy, meter, cancel = progress_row("audit-progress")
    lines = text_box(elem_id="audit-messages")
    script: Props = {"html_template": "", "js_on_load": read("report.js"), "server_functions": [report]}
    frame = gr.HTML("", apply_default_css=False, elem_id="report", **script)

    async def watch(ticket: Props, bar: gr.Progress = PROGRESS) -> AsyncIterator[str]:
        """Show the progress of the audit on show, and have the page redrawn when it says something or ends."""
        page, seen = ui.backend().page(ticket), None
        while page:
            audit = page.audits.shown
            is_running = bool(audit and audit.is_running)
            if (now := (audit, audit and len(audit.messages), is_running)) != seen:
                seen = now
                page.tab.revision += 1
                yield new_value()
            if not (audit and is_running):
                break
            bar(audit.job.share, desc="Auditing")
            await asyncio.sleep(POLL_SECONDS)

    def is_finished(page: "Page") -> bool:
        return bool(page.audits.shown and page.audits.shown.is_finished)

    def open_object(page: "Page", event: Props) -> None:
        audit = page.tab.visitor.audits.get(event["audit"])
        page.open_link(event["link"], audit.dataset_id if audit else None)

    shown: Props = {"show_progress": "full", "show_progress_on": meter, "trigger_mode": "always_last"}
    ui.listen(ui.viewer.audit_changed, watch, outputs=lambda: [ui.viewer], **shown)
    ui.show_when(bar, lambda page: page.audits.shown)
    ui.control(
        audits,
        lambda page: {"choices": page.audits.choices(), "value": page.audits.shown_id},
        lambda page, value: setattr(page.tab.layout, "audit", value),
    )
    for name, button in saves.items():
        ui.show_when(button, is_finished)
        ui.save(button.click, lambda page, name=name: (name, page.audits.file(name).read_bytes()))
    ui.show_when(busy, lambda page: page.audits.shown and page.audits.shown.is_running)
    ui.on(cancel.click, lambda page: page.audits.cancel())
    ui.bind(lines, _lines)
    ui.bind(frame, lambda page: {"value": page.audits.shown_id if is_finished(page) else ""})
    ui.on(frame.linked, open_object, slow=FITTING, with_event=True)


def audit_page(ui: Wiring) -> None:
    """Add the audit form, its progress and its report."""
    with gr.Row(elem_id="audit"):
        with gr.Column(elem_id="audit-form", elem_classes="card"):
            _form(ui)
        with gr.Column(elem_id="audit-results", elem_classes="card"):
            _results(ui)
