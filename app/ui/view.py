"""The view on show: its pictures, plots and words, its progress, and saving it."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError, wait
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr
from gradio.components.plot import PlotData

from eqyolo.figures.views.catalogue import VIEWS

from ..messages import Superseded, without_flags
from .wiring import PROGRESS, Props, Wiring, new_value, paragraphs, progress_row, text_box

if TYPE_CHECKING:
    from eqyolo.figures.sheet import Sheet

    from ..session.backend import Page
    from ..session.inspector import Run

MAX_PLOTS = 5
BUSY_SECONDS = 0.25  # a view that takes longer shows its progress
REPORT_SECONDS = 0.4
FILES = ("png", "svg", "pdf", "npz", "csv")
EMPTY_PLOT = PlotData(type="plotly", plot='{"data":[],"layout":{}}')


def _add_unsent(page: "Page", wanted: dict[Any, Props], updates: dict[Any, Props]) -> bool:
    """Add to `updates` only what the browser lacks, since a plot takes long to draw. Return whether there is any."""
    is_new = False
    for component, props in wanted.items():
        sent = page.tab.sent.setdefault(component._id, {})
        for name, value in props.items():
            if sent.get(name) != (digest := hash(repr(value))):
                sent[name], is_new = digest, True
                updates.setdefault(component, {})[name] = value
    return is_new


def _stamp(run: "Run", complete: bool) -> str:
    """Return an element that says what a view shows. The viewer dims a view whose key is not the present one."""
    data = {"key": run.key, "view": run.settings.view, "angle": f"{run.settings.angle:g}", "complete": int(complete)}
    return "<i " + " ".join(f'data-{name}="{value}"' for name, value in data.items()) + "></i>"


def view_area(ui: Wiring) -> None:
    """Add the pictures, plots and words of the view, and keep them up to date."""
    with gr.Column(elem_id="view") as area:
        above = text_box(elem_classes="sheet")
        with gr.Row(elem_id="plots"):
            plots = [gr.Plot(show_label=False, elem_classes=["unused"], min_width=0) for _ in range(MAX_PLOTS)]
        below = text_box(elem_classes="sheet")
        retry = gr.Button("Run it again", size="sm", visible=False)
    busy, meter, cancel = progress_row("view-progress")

    def showing(run: "Run | None", content: "Sheet | str | None", dark: bool) -> dict[Any, Props]:
        wanted: dict[Any, Props] = {plot: {"elem_classes": ["unused"]} for plot in plots}
        wanted |= {above: {"value": ""}, below: {"value": ""}, retry: {"visible": isinstance(content, str)}}
        if run and isinstance(content, str):
            wanted[below] = {"value": _stamp(run, True) + paragraphs([content], "notice")}
        elif run and content is not None and not isinstance(content, str):
            from ..session import sheets

            facts = [without_flags(fact) for fact in content.facts]
            words = sheets.shared_key(content) + paragraphs([content.notice], "notice") + paragraphs(facts, "fact")
            wanted |= {
                above: {"value": sheets.blocks_html(content)},
                below: {"value": _stamp(run, content.complete) + words},
            }
            for plot, drawn in zip(plots, sheets.plots(content, dark), strict=False):
                wanted[plot] = {"value": PlotData(type="plotly", plot=drawn.figure), "elem_classes": drawn.classes}
        return wanted

    async def follow(ticket: Props, bar: gr.Progress = PROGRESS) -> AsyncIterator[Any]:
        if (page := ui.backend().page(ticket)) is None:
            return
        last, revision, reported = None, page.tab.revision, 0.0
        record = page.tab.sent.setdefault(area._id, {})
        record["follower"] = this_event = object()
        if ticket.get("shown") != record.get("key"):  # an update has not arrived, so send all again
            for part in (above, *plots, below, retry, busy):
                page.tab.sent.pop(part._id, None)
        updates: dict[Any, Props] = {}  # each yield repeats the earlier ones, since a busy browser skips some
        async for run, content in page.inspector.follow():
            is_busy = bool(run and not run.job.future.done() and time.monotonic() - run.job.started > BUSY_SECONDS)
            wanted: dict[Any, Props] = {busy: {"visible": is_busy}}
            if run is None or (content is not None and content is not last):
                wanted |= await asyncio.to_thread(showing, run, last := content, page.tab.dark)
            if record["follower"] is not this_event:  # two triggers in one instant both start
                break
            if below in wanted:
                record["key"] = run.key if run else None
            if page.tab.revision != revision:
                revision, wanted[ui.viewer] = page.tab.revision, {"value": new_value()}
            if _add_unsent(page, wanted, updates):
                yield {
                    part: props["value"] if [*props] == ["value"] else gr.update(**props)
                    for part, props in updates.items()
                }
            if run and is_busy and time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                bar(run.job.share)
        if not updates:
            yield gr.skip()

    def load_plotly(ticket: Props) -> Any:
        """The browser takes a second to load Plotly, so it does that while a newcomer reads the first screen."""
        return EMPTY_PLOT

    shown: Props = {"show_progress": "full", "show_progress_on": meter, "trigger_mode": "always_last"}
    ui.listen(ui.viewer.view_changed, follow, outputs=lambda: [above, *plots, below, retry, busy, ui.viewer], **shown)
    ui.listen(ui.viewer.settled, load_plotly, outputs=lambda: plots[-1:], queue=False)
    ui.on(cancel.click, lambda page: page.inspector.cancel())
    ui.on(retry.click, lambda page: page.inspector.retry())


def _view_file(kind: str, page: "Page", titles: bool) -> tuple[str, bytes]:
    return f"eqyolo-{page.settings.view}.{kind}", page.inspector.file(kind, bool(titles))


def _full_turn(page: "Page") -> tuple[str, bytes]:
    page.saving.append(job := page.inspector.animate())
    try:
        while not wait([job.future], timeout=0.2).done:
            page.progress(round(100 * job.share), 100)
        return "eqyolo-turn.gif", job.future.result()
    except CancelledError:
        raise Superseded from None
    finally:
        page.saving.remove(job)


def save_bar(ui: Wiring) -> None:
    """Add a button for each kind of file."""
    busy, meter, cancel = progress_row("save-progress")
    with gr.Row(elem_id="save"):
        text_box("Save")
        buttons = {kind: gr.Button(kind.upper(), size="sm") for kind in FILES}
        animation = gr.Button("Full turn, GIF", size="sm")
        titles = gr.Checkbox(True, label="Titles", min_width=0, interactive=True)

    for kind, button in buttons.items():
        ui.save(button.click, partial(_view_file, kind), titles)
    ui.bind(buttons["csv"], lambda page: {"interactive": VIEWS[page.settings.view].has_charts})
    ui.save(animation.click, _full_turn, busy=busy, trigger_mode="once", show_progress="full", show_progress_on=meter)
    ui.on(cancel.click, lambda page: [job.cancel() for job in list(page.saving)])
