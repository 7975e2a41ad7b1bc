"""How components and a tab's state meet.

An event changes the state, and has the viewer fetch a frame. The frame's reply says what else is out of date, and the
viewer fires the event that redraws it. So every part of the page is drawn from the newest state, by one event at a
time, and no late reply can undo a later choice.
"""

import html
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr
from gradio.blocks import Block
from gradio.processing_utils import save_bytes_to_cache

from eqyolo.progress import Progress, silent

from ..messages import Superseded, explain_error

if TYPE_CHECKING:
    from ..session.backend import Backend, Page

Action = Callable[..., object]  # takes the `Page`, and then the inputs' values
Listener = Callable[..., Any]  # such as `button.click`
Props = dict[str, Any]
PropsOf = Callable[["Page"], Props]

# Events are not API endpoints, and take their inputs as the browser sent them: `Settings` checks the values.
PRIVATE: Props = {"api_visibility": "private", "preprocess": False, "show_progress": "hidden"}
PROGRESS = gr.Progress()  # as an argument's default, it asks Gradio for the event's progress bar


def uploaded(file: Props) -> tuple[Path, str]:
    """Return an upload's place in Gradio's cache, and the name that it had on the visitor's disk."""
    return Path(file["path"]), file.get("orig_name") or Path(file["path"]).name


def paragraphs(lines: Sequence[str], kind: str = "") -> str:
    """Return lines of text as HTML."""
    return "".join(f'<p class="{kind}">{html.escape(line)}</p>' for line in lines if line)


def text_box(value: str = "", **options: Any) -> gr.HTML:
    """Return a component for HTML that Python has escaped."""
    return gr.HTML(value, apply_default_css=False, js_on_load=None, **options)


def menu(label: str, choices: Sequence[Any] = (), value: Any = None, **options: Any) -> gr.Dropdown:
    """Return a dropdown that cannot be typed in."""
    return gr.Dropdown(choices, value=value, label=label, filterable=False, interactive=True, min_width=0, **options)


def progress_row(elem_id: str) -> tuple[gr.Row, gr.HTML, gr.Button]:
    """Return a hidden row, the part of it where Gradio draws a progress bar, and its Cancel button."""
    with gr.Row(elem_id=elem_id, elem_classes="busy", visible=False) as row:
        return row, text_box(), gr.Button("Cancel", size="sm")


def new_value(view_key: str = "") -> str:
    """Return a value for the viewer, which then fetches a frame. Given a new view's key, it asks for that at once."""
    return f"{secrets.token_hex(4)} {view_key}"


def _progress_to(bar: gr.Progress, what: str) -> Progress:
    def report(done: int, total: int) -> None:
        bar(done / max(total, 1), desc=what)

    return report


class Wiring:
    """Connects the components of one `gr.Blocks` to the tab of whoever uses them.

    Attributes:
        backend: Returns the backend, once it has loaded.
        is_private: Returns whether only this machine can reach the page.
        viewer: The live viewer, which must be set before `connect`.
        scene_status: Where slow changes of picture or model show their progress.
    """

    viewer: gr.HTML
    scene_status: gr.HTML

    def __init__(self, backend: "Callable[[], Backend]", is_private: Callable[[], bool]) -> None:
        self.backend, self.is_private = backend, is_private
        self._bindings: dict[Block, list[PropsOf]] = {}
        self._waiting: list[Callable[[], object]] = []

    @contextmanager
    def acting(self, ticket: Props, progress: Progress = silent) -> "Iterator[Page]":
        """Give an event its tab, and turn what goes wrong into a line for the visitor."""
        page = self.backend().page(ticket, progress)
        if page is None:
            raise gr.Error("The app has restarted. Reload the page.", print_exception=False)
        try:
            yield page
        except Superseded:
            pass
        except Exception as error:
            page.tab.warn(explain_error(error))
        page.tab.revision += 1

    def listen(self, listener: Listener, function: Callable, inputs: Sequence[Block] = (), **options: Any) -> None:
        """Run `function(ticket, *inputs)`. `outputs` is a function; `then` is a script that gets the first."""

        def connect() -> None:
            settings: Props = PRIVATE | {"js": "eqyolo.withTicket", "trigger_mode": "multiple"} | options
            outputs, then = settings.pop("outputs", list)(), settings.pop("then", None)
            event = listener(function, [self._ticket, *inputs], outputs, **settings)
            if then:
                event.success(None, outputs[:1], js=then)

        self._waiting.append(connect)

    def on(
        self,
        listener: Listener,
        action: Action,
        *inputs: Block,
        slow: str = "",
        with_event: bool = False,
        **options: Any,
    ) -> None:
        """Run an action that changes the tab.

        Args:
            listener: The event.
            action: Gets the page and the inputs' values.
            *inputs: Components.
            slow: For an action that takes a while, the name under which it shows its progress.
            with_event: Also pass the action what the browser sent with the event, as a dict.
            **options: For Gradio's listener.
        """

        def run(ticket: Props, values: Sequence[Any], event: gr.EventData, progress: Progress) -> str:
            details = ticket | (event._data if with_event and isinstance(event._data, dict) else {})
            with self.acting(details, progress) as page:
                action(page, *values, *[details] * with_event)
            return new_value(page.inspector.key(page.settings))

        def quickly(event: gr.EventData, ticket: Props, *values: Any) -> str:
            return run(ticket, values, event, silent)

        def slowly(event: gr.EventData, ticket: Props, bar: gr.Progress = PROGRESS, *values: Any) -> str:
            return run(ticket, values, event, _progress_to(bar, slow))

        shown = {"show_progress": "minimal", "show_progress_on": self.scene_status} if slow else {"queue": False}
        self.listen(listener, slowly if slow else quickly, inputs, outputs=lambda: [self.viewer], **shown | options)

    def bind(self, component: Block, props: PropsOf) -> None:
        """Keep some of a component's properties as a function of the tab."""
        self._bindings.setdefault(component, []).append(props)

    def show_when(self, component: Block, condition: "Callable[[Page], object]") -> None:
        """Show a component only while a condition on the tab holds."""
        self.bind(component, lambda page: {"visible": bool(condition(page))})

    def control(self, component: Any, props: PropsOf, action: Action, slow: str = "") -> None:
        """Bind an input, and run `action(page, value)` when the user changes it."""

        def changed(page: "Page", value: Any) -> None:
            sent = page.tab.sent.setdefault(component._id, {})
            if isinstance(component, gr.Dropdown) and value == sent.get("value", component.value):
                return  # a menu also fires when it merely loses the focus
            sent["value"] = value  # sending it back would tug at a slider
            action(page, value)

        self.bind(component, props)
        mode = "always_last" if isinstance(component, gr.Slider) else "multiple"
        self.on(component.input, changed, component, slow=slow, trigger_mode=mode)

    def setting(self, component: Any, name: str) -> None:
        """Bind an input to the setting of this name."""
        self.control(
            component,
            lambda page: {"value": getattr(page.settings, name)},
            lambda page, value: page.set(**{name: value}),
        )

    def tabs(self, tabs: gr.Tabs, selected: "Callable[[Page], str]", action: Action) -> None:
        """Bind a set of tabs, and run `action(page, id)` when the user opens one."""

        def opened(page: "Page", event: Props) -> None:
            page.tab.sent.setdefault(tabs._id, {})["selected"] = event["id"]
            action(page, str(event["id"]))

        self.bind(tabs, lambda page: {"selected": selected(page)})
        self.on(tabs.select, opened, with_event=True)

    def save(
        self,
        listener: Listener,
        make: Callable[..., tuple[str, bytes]],
        *inputs: Block,
        busy: Block | None = None,
        **options: Any,
    ) -> None:
        """Download the file that `make(page, *inputs)` names and makes. `busy` is shown meanwhile."""
        rows = [busy] if busy else []

        def saved(ticket: Props, bar: gr.Progress = PROGRESS, *values: Any) -> Iterator[dict[Block, Any]]:
            path = None
            yield from ({row: gr.update(visible=True)} for row in rows)
            with self.acting(ticket, _progress_to(bar, "Saving")) as page:
                name, contents = make(page, *values)
                path = save_bytes_to_cache(contents, name, self._file.GRADIO_CACHE)
            yield {self._file: path, self.viewer: new_value()} | {row: gr.update(visible=False) for row in rows}

        self.listen(
            listener, saved, inputs, outputs=lambda: [self._file, self.viewer, *rows], then="eqyolo.download", **options
        )

    def _update_controls(self, ticket: Props) -> Any:
        """Return the properties that differ from those in the browser."""
        if (page := self.backend().page(ticket)) is None:
            return gr.skip()
        updates = {}
        for component, bindings in self._bindings.items():
            sent, wanted = page.tab.sent.setdefault(component._id, {}), dict[str, Any]()
            for props in bindings:
                try:
                    wanted |= props(page)
                except Exception as error:  # the frame says the same, and the other controls must still work
                    explain_error(error)
            known = {name: sent.get(name, getattr(component, name, None)) for name in wanted}
            if changed := {name: value for name, value in wanted.items() if value != known[name]}:
                sent |= changed
                updates[component] = gr.update(**changed)
        return updates or gr.skip()

    def _show_warnings(self, ticket: Props) -> None:
        page = self.backend().page(ticket)
        while page and page.tab.warnings:
            gr.Warning(html.escape(page.tab.warnings.popleft()), duration=20, title="Please note")

    def connect(self) -> None:
        """Attach every event, now that all components exist."""
        self._ticket, self._file = gr.JSON(visible=False), gr.File(visible=False)
        last: Props = {"trigger_mode": "always_last"}
        outputs = list(self._bindings)
        self.listen(self.viewer.controls_changed, self._update_controls, outputs=lambda: outputs, queue=False, **last)
        self.listen(self.viewer.warned, self._show_warnings, **last)
        for connect in self._waiting:
            connect()
