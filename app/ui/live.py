"""The live half of the page: the scenes, the viewer with its model menus, and the settings."""

import html
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr
from starlette.responses import JSONResponse

from ..messages import explain_error, without_flags
from ..samples import EVERYDAY_OFFER, REMEDIES, Family, sample_family
from ..settings import BOXES, DEFAULT_WINDOW, MAX_WINDOW, MIN_CONF, TURNS
from ..viewer import viewer
from .wiring import Props, Wiring, menu, paragraphs, text_box, uploaded

if TYPE_CHECKING:
    from ..session.backend import Page

OWN_MODEL = "own"
SAMPLE_TITLES: dict[Family, str] = {"digits": "Digits", "aerial": "Aerial photo", "everyday": "Everyday photo"}
WINDOW_SIDES = (DEFAULT_WINDOW, 416, 640, 960, MAX_WINDOW)
LEAST_ZOOM, MOST_ZOOM = -5, 3  # as powers of two
FITTING, LOADING = "Fitting the picture", "Loading the model"
UPLOAD: Props = {"js": "eqyolo.withUploadTicket"}


def open_dialog(page: "Page", name: str | None, side: int | None = 0) -> None:
    """Show a dialog, or with None close it. `side` is the panel that the model dialog fills."""
    page.tab.layout.dialog = name
    if name == "model":  # it outlasts the dialog, for a model that is still being read
        page.tab.layout.side = side


def _scene_name(page: "Page") -> Props:
    width, height = page.settings.size
    return {"value": html.escape(f"{page.tab.picture.name} · {width}×{height}{', inverted' * page.settings.paper}")}


def _sample_button(family: Family, page: "Page") -> Props:
    return {"variant": "primary" if sample_family(page.settings.picture) == family else "secondary"}


def scene_bar(ui: Wiring) -> None:
    """Add the buttons that choose the picture."""
    with gr.Row(elem_id="scenes"):
        with gr.Row(elem_classes="segments"):
            samples = {family: gr.Button(title, size="md") for family, title in SAMPLE_TITLES.items()}
        upload = gr.UploadButton("Upload a picture", size="md", elem_id="upload")
        draw, gallery = gr.Button("Draw a digit", size="md"), gr.Button("Gallery", size="md")
        ui.scene_status = text_box(elem_id="scene-name")

    for family, button in samples.items():
        ui.bind(button, partial(_sample_button, family))
        ui.on(button.click, lambda page, family=family: page.scenes.show_sample(family), slow=FITTING)
    ui.on(upload.upload, lambda page, file: page.scenes.upload(*uploaded(file)), upload, slow=FITTING, **UPLOAD)
    draw.click(None, js="eqyolo.openPad")
    ui.on(gallery.click, lambda page: open_dialog(page, "gallery"))
    ui.bind(ui.scene_status, _scene_name)


def _is_offered(page: "Page") -> bool:
    """Whether to offer the model for everyday photos: where those in the panels do not suit the picture."""
    families = {page.tab.store.model_family(page.tab.visitor, model) for model in page.settings.models}
    return bool(page.tab.picture.mismatch) and "everyday" not in families and not page.settings.paper


def _notices(page: "Page") -> list[str]:
    downloads = _is_offered(page) and not page.scenes.everyday_model(page.settings)
    return [*map(without_flags, page.tab.picture.notes), page.tab.picture.mismatch, EVERYDAY_OFFER * downloads]


def _offer(page: "Page") -> Props:
    model = page.tab.store.known_models(page.tab.visitor).get(page.scenes.everyday_model(page.settings) or "")
    return {"visible": _is_offered(page), "value": f"Use {model.name}" if model else "Download YOLOv8n"}


def notice_bar(ui: Wiring) -> None:
    """Add the notes on the picture, and the offer of a model that suits it."""
    with gr.Row(elem_id="notices", elem_classes="card", visible=False) as bar:
        lines, offer = text_box(), gr.Button("Download YOLOv8n", size="md", variant="primary")

    ui.show_when(bar, lambda page: any(_notices(page)))
    ui.bind(lines, lambda page: {"value": paragraphs([" ".join(_notices(page))], "fact")})
    ui.bind(offer, _offer)
    ui.on(offer.click, lambda page: page.scenes.use_everyday_model(), slow=LOADING)


def _server_functions(ui: Wiring) -> list[Any]:
    """Return what the viewer calls. These pass Gradio's login but not its queue, and give errors as values."""

    def open_tab(request: Props) -> Props:
        visitor, previous, link = (str(request.get(name) or "") for name in ("visitor", "previous", "link"))
        return ui.backend().open_tab(visitor, previous, link)

    def frame(request: Props) -> JSONResponse:
        return JSONResponse(ui.backend().frame(request))  # FastAPI would walk through a plain dict, slowly

    def grad_cam(request: Props) -> JSONResponse:
        try:
            return JSONResponse(ui.backend().grad_cam(request))
        except Exception as error:
            return JSONResponse({"error": explain_error(error)})

    return [open_tab, frame, grad_cam]


def _model_menus(ui: Wiring, side: int, name: str) -> None:
    with gr.Column(elem_classes="model-menus", min_width=0):
        model = menu(f"{name} model", show_label=False, elem_classes="model")
        choices = [(text, turns) for turns, text in TURNS.items()]
        turns = menu(f"{name} test-time rotation", choices, "1", show_label=False, elem_classes="turns")
        remedy = gr.Button(size="sm", visible=False, elem_classes="remedy")

    def offered(page: "Page") -> Props:
        choices = [*page.tab.store.model_choices(page.tab.visitor), ("Your own…", OWN_MODEL)]
        return {"choices": choices, "value": page.settings.models[side]}

    def choose(page: "Page", model_id: str) -> None:
        if model_id == OWN_MODEL:
            open_dialog(page, "model", side)
        elif model_id:
            page.scenes.choose_model(side, model_id)

    def set_turns(page: "Page", value: str) -> None:
        with page.tab.lock:
            if page.tab.claim(f"turns {side}", page.serial):
                page.tab.force(turns=[value if each == side else page.settings.turns[each] for each in (0, 1)])

    def remedy_for(page: "Page") -> tuple[str, str]:
        return REMEDIES.get(page.settings.models[side], ("", ""))

    ui.control(model, offered, choose, slow=LOADING)
    ui.control(turns, lambda page: {"value": page.settings.turns[side]}, set_turns)
    ui.bind(remedy, lambda page: {"visible": bool(remedy_for(page)[0]), "value": remedy_for(page)[1]})
    ui.on(remedy.click, lambda page: choose(page, remedy_for(page)[0]), slow=LOADING)


def live_viewer(ui: Wiring) -> None:
    """Add the two panels with their model menus, and the angle slider."""
    ui.viewer = viewer(_server_functions(ui))
    with ui.viewer, gr.Row(elem_id="model-menus"):
        _model_menus(ui, 0, "Left")
        _model_menus(ui, 1, "Right")

    slow: Props = {"slow": FITTING, "with_event": True}
    ui.on(ui.viewer.linked, lambda page, event: event["link"] and page.open_link(event["link"]), **slow)
    ui.on(ui.viewer.drawn, lambda page, event: page.scenes.show_drawing(event["strokes"]), **slow)


def _overlap(page: "Page") -> Props:
    own = min(model.conventions.iou for model in page.tab.models())
    return {"value": own if page.settings.iou is None else page.settings.iou}


def _grids(page: "Page") -> Props:
    strides = sorted({stride for model in page.tab.models() for stride in model.strides})
    choices = [("hidden", 0), *((f"stride {stride}", stride) for stride in strides)]
    return {"choices": choices, "value": page.settings.overlay if page.settings.overlay in strides else 0}


def _window(page: "Page") -> Props:
    settings = page.settings
    sides = [(f"{side} px", side) for side in sorted({*WINDOW_SIDES, settings.window_side})]
    return {"choices": sides + [("whole", 0)] * settings.whole, "value": 0 if settings.whole else settings.window_side}


def _zoom_step(power: float) -> float:
    return min(max(round(20 * power) / 20, LEAST_ZOOM), MOST_ZOOM)


def _may_be_writing(page: "Page") -> bool:
    return page.settings.paper or not (sample_family(page.settings.picture) or page.tab.picture.labelled)


def settings_card(ui: Wiring) -> None:
    """Add the thresholds, the zoom and the switches."""
    slider = partial(gr.Slider, buttons=[], min_width=0, interactive=True)
    tick = partial(gr.Checkbox, min_width=0, interactive=True)
    with gr.Row(elem_id="settings", elem_classes="card"):
        with gr.Column(min_width=0, elem_classes="wide"):
            conf = slider(MIN_CONF, 0.95, 0.25, step=0.01, label="Score above")
            iou = slider(0.05, 1, 0.5, step=0.05, label="Overlap up to")
        with gr.Column(min_width=0):
            boxes = menu("Boxes", [(text, value) for value, text in BOXES.items()], "after")
            grid = menu("Grid", [("hidden", 0)], 0)
        with gr.Column(min_width=0, elem_classes="wide"):
            with gr.Row(elem_id="zoom"):
                zoom, scale = slider(LEAST_ZOOM, MOST_ZOOM, 0, step=0.05, label="Zoom"), text_box("1×", elem_id="scale")
            with gr.Row():
                best_zoom = gr.Button("Best zoom", size="sm")
                window = menu("Window", [(f"{DEFAULT_WINDOW} px", DEFAULT_WINDOW)], DEFAULT_WINDOW)
        with gr.Column(min_width=0, elem_id="switches"):
            grad_cam = tick(label="Grad-CAM")
            labels, paper = tick(label="Labels", visible=False), tick(label="Writing on paper", visible=False)

    for component, name in ((conf, "conf"), (boxes, "boxes"), (grad_cam, "grad_cam"), (labels, "labels")):
        ui.setting(component, name)
    ui.control(iou, _overlap, lambda page, value: page.set(iou=value))
    ui.control(grid, _grids, lambda page, value: page.set(overlay=value))
    ui.control(
        zoom,
        lambda page: {"value": _zoom_step(math.log2(page.settings.scale))},
        lambda page, value: page.zoom_to(2 ** _zoom_step(value)),
    )
    ui.bind(scale, lambda page: {"value": f"{float(f'{page.settings.scale:.2g}'):g}×"})
    ui.control(window, _window, lambda page, value: page.resize_window(value))
    ui.on(best_zoom.click, lambda page: page.scenes.refit(search=True), slow=FITTING)
    ui.bind(grad_cam, lambda page: {"interactive": any(model.network for model in page.tab.models())})
    ui.show_when(labels, lambda page: page.tab.picture.labelled)
    ui.show_when(paper, _may_be_writing)
    ui.control(paper, lambda page: {"value": page.settings.paper}, lambda page, on: page.scenes.set_paper(on), FITTING)
