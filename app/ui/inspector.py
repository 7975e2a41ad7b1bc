"""The right-hand side: the tabs and controls that the registry of views asks for."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr

from eqyolo.explain.names import MAX_SHIFT
from eqyolo.figures.views.catalogue import TABS, VIEWS

from .view import save_bar, view_area
from .wiring import Props, PropsOf, Wiring, menu

if TYPE_CHECKING:
    from ..session.backend import Page

SHEET_LAYERS = 4
TICKS = {"signed": "Signed", "stabilised": "Stabilised", "close_up": "Close-up"}


def _tabs(ui: Wiring) -> None:
    with gr.Tabs(elem_id="topics", selected=next(iter(TABS)), overflow_behavior="wrap") as topics:
        for name in TABS:
            gr.Tab(name, id=name)
    first = [(view.title, view.name) for view in next(iter(TABS.values()))]
    views = gr.Radio(first, value=first[0][1], label="View", show_label=False, interactive=True, elem_id="views")

    def siblings(page: "Page") -> Props:
        choices = [(view.title, view.name) for view in TABS[VIEWS[page.settings.view].tab]]
        return {"choices": choices, "value": page.settings.view, "visible": len(choices) > 1}

    ui.tabs(topics, lambda page: VIEWS[page.settings.view].tab, lambda page, name: page.show_view(TABS[name][0].name))
    ui.control(views, siblings, lambda page, value: page.show_view(value))


def _has(page: "Page", control: str) -> bool:
    view = VIEWS[page.settings.view]
    return control in view.controls and not all(map(view.why_not, page.tab.models()))


def _when(control: str, props: PropsOf) -> PropsOf:
    """Show a control only in the views that read it."""
    return lambda page: {"visible": True} | props(page) if _has(page, control) else {"visible": False}


def _same(values: Iterable[Any]) -> list[tuple[str, Any]]:
    return [(str(value), value) for value in values]


def _layer(page: "Page") -> Props:
    choices = page.inspector.choices()
    return {"choices": _same(choices.layers), "value": choices.layer}


def _field(page: "Page") -> Props:
    count, asked = page.inspector.choices().fields, page.inspector.options(page.settings).field
    field = page.inspector.chosen.get("field") or 0 if asked is None else asked
    return {"choices": _same(range(count)), "value": field if field < count else 0, "visible": count > 0}


def _target(page: "Page") -> Props:
    return {"choices": _same(page.inspector.choices().targets), "value": page.inspector.options(page.settings).target}


def _class(page: "Page") -> Props:
    names, settings = page.inspector.choices().class_names, page.settings
    return {
        "choices": [("its best", ""), *_same(names)],
        "value": settings.class_name if settings.class_name in names else "",
        "visible": "target" not in VIEWS[settings.view].controls or settings.target == "class",  # no other reads it
    }


def _sheet_layers(page: "Page") -> list[str]:
    offered = page.inspector.choices().layers
    layers = page.inspector.options(page.settings).layers or page.inspector.chosen.get("layers", ())
    return [layer for layer in layers if layer in offered]


def _sheet_layer(row: int, page: "Page") -> Props:
    layers = _sheet_layers(page)
    if row >= len(layers):
        return {"visible": False}
    choices = [(layer.removeprefix("backbone."), layer) for layer in page.inspector.choices().layers]
    return {"choices": choices, "value": layers[row]}


def _swap_layer(row: int, page: "Page", layer: str) -> None:
    layers = _sheet_layers(page)
    page.set(
        sheet_layers=[
            layer if place == row else layers[row] if old == layer else old for place, old in enumerate(layers)
        ]
    )


def _controls(ui: Wiring) -> None:
    hidden = partial(menu, visible=False)
    with gr.Row(elem_id="view-controls"):
        layer, field, target = hidden("Layer", elem_classes="long"), hidden("Field"), hidden("Output")
        class_name = hidden("Class", elem_classes="long")
        axis = hidden("Direction", [("sideways", "x"), ("up and down", "y")], "x", elem_classes="long")
        shift = gr.Slider(-MAX_SHIFT, MAX_SHIFT, 0, step=1, label="Shift the picture", buttons=[], visible=False)
        ticks = {name: gr.Checkbox(label=label, visible=False, min_width=0) for name, label in TICKS.items()}
        worst = gr.Button("Go to the worst angle", size="sm", visible=False)
    with gr.Row(elem_id="sheet-layers"):
        rows = [hidden(f"Layer {row + 1}", show_label=False) for row in range(SHEET_LAYERS)]

    ui.control(layer, _when("layer", _layer), lambda page, value: page.set(**{page.settings.layer_names[0]: value}))
    ui.control(field, _when("field", _field), lambda page, value: page.set(**{page.settings.layer_names[1]: value}))
    ui.control(target, _when("target", _target), lambda page, value: page.set(target=value))
    ui.control(class_name, _when("class_name", _class), lambda page, value: page.set(class_name=value or None))
    ui.control(
        shift, _when("axis", lambda page: {"value": sum(page.settings.shift)}), lambda page, by: page.shift_by(by)
    )
    for name, component in (*ticks.items(), ("axis", axis)):
        ui.setting(component, name)
        ui.show_when(component, partial(_has, control=name))
    for row, component in enumerate(rows):
        ui.control(component, _when("layers", partial(_sheet_layer, row)), partial(_swap_layer, row))
    ui.show_when(worst, lambda page: page.settings.view == "circle")
    ui.on(worst.click, lambda page: page.inspector.go_to_worst_angle(), queue=True)


def inspector(ui: Wiring) -> None:
    """Add the tabs, the controls, the view and the buttons that save it."""
    with gr.Column(elem_id="inspector", elem_classes="card"):
        _tabs(ui)
        _controls(ui)
        view_area(ui)
        save_bar(ui)
