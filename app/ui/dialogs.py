"""What opens over the page: the gallery, adding one's own model, and the tour."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import gradio as gr

from eqyolo.errors import EqyoloError

from ..messages import without_flags
from ..samples import TOUR
from .live import FITTING, LOADING, UPLOAD, open_dialog
from .wiring import Props, PropsOf, Wiring, menu, paragraphs, text_box, uploaded

if TYPE_CHECKING:
    from ..session.backend import Page

EXIF_CHOICES = [("as shown", "upright"), ("as stored", "stored")]
OPENING = "Opening the folder"


@contextmanager
def _dialog(ui: Wiring, name: str, title: str) -> Iterator[None]:
    with (
        gr.Column(elem_classes="dialog", elem_id=f"{name}-dialog", visible=False) as dialog,
        gr.Column(elem_classes="card"),
    ):
        with gr.Row():
            text_box(f"<h2>{title}</h2>")
            close = gr.Button("Close", size="md", elem_classes="close")
        yield
    ui.show_when(dialog, lambda page: page.tab.layout.dialog == name)
    ui.on(close.click, lambda page: open_dialog(page, None))


def _only_locally(ui: Wiring, what: str) -> None:
    if not ui.is_private():
        raise EqyoloError(f"While the app is open to other machines, only whoever starts it can give it {what}.")


def folder_button(ui: Wiring, label: str) -> None:
    """Add a button that uploads a folder as a data set."""
    button = gr.UploadButton(label, file_count="directory", size="md", elem_classes="folder")

    def add(page: "Page", files: list[Props], event: Props) -> None:
        _only_locally(ui, "a data set")
        page.gallery.add_folder([uploaded(file)[0] for file in files], [str(path) for path in event.get("paths", ())])

    ui.show_when(button, lambda page: ui.is_private())
    ui.on(button.upload, add, button, slow=OPENING, with_event=True, **UPLOAD)


def gallery_dialog(ui: Wiring) -> None:
    """Add the dialog that shows a data set's pictures."""
    with _dialog(ui, "gallery", "Gallery"):
        with gr.Row():
            data = menu("Data set to browse", show_label=False)
            folder_button(ui, "Add a folder…")
            labels = gr.Checkbox(True, label="Draw the labels", interactive=True)
        notes = text_box(elem_id="gallery-notes")
        exif = gr.Radio(EXIF_CHOICES, label="The labels fit the pictures", visible=False, interactive=True)
        looks: Props = {"columns": 6, "fit_columns": False, "object_fit": "contain", "format": "jpeg", "buttons": []}
        pictures = gr.Gallery(show_label=False, allow_preview=False, interactive=False, elem_id="gallery", **looks)
        with gr.Row():
            back, place, onward = gr.Button("Previous", size="md"), text_box(), gr.Button("Next", size="md")

    def thumbnails(ticket: Props) -> Any:
        page = ui.backend().page(ticket)
        return gr.update(value=page.gallery.thumbnails() if page and page.gallery.key else [], selected_index=None)

    def pick(page: "Page", event: Props) -> None:
        picture = page.gallery.picture_at(int(event["index"]))
        open_dialog(page, None)
        page.scenes.show(picture, changes={"labels": page.tab.layout.gallery_labels})

    def lines(page: "Page") -> Props:
        said = page.gallery.undecided[2:] if page.gallery.undecided else page.gallery.dataset.notes
        return {"value": paragraphs([without_flags(line) for line in said], "fact")}

    def offered(page: "Page") -> Props:
        return {"choices": page.tab.store.dataset_choices(page.tab.visitor), "value": page.gallery.dataset_id}

    def bind(component: Any, props: PropsOf) -> None:
        """A data set is read only for those who look at it."""
        ui.bind(component, lambda page: props(page) if page.tab.layout.dialog == "gallery" else {})

    ui.listen(ui.viewer.gallery_changed, thumbnails, outputs=lambda: [pictures], trigger_mode="always_last")
    ui.on(pictures.select, pick, slow=FITTING, with_event=True)
    ui.control(data, offered, lambda page, value: page.gallery.choose(value))
    ui.control(
        labels,
        lambda page: {"value": page.tab.layout.gallery_labels},
        lambda page, value: setattr(page.tab.layout, "gallery_labels", bool(value)),
    )
    ui.control(exif, lambda page: {"value": None}, lambda page, value: page.gallery.open_folder(value), OPENING)
    ui.show_when(exif, lambda page: page.gallery.undecided)
    bind(notes, lines)
    bind(place, lambda page: {"value": f"{page.tab.layout.gallery_page + 1} of {page.gallery.pages}"})
    bind(back, lambda page: {"interactive": page.tab.layout.gallery_page > 0})
    bind(onward, lambda page: {"interactive": page.tab.layout.gallery_page + 1 < page.gallery.pages})
    ui.on(back.click, lambda page: page.gallery.turn_page(-1))
    ui.on(onward.click, lambda page: page.gallery.turn_page(1))


def model_dialog(ui: Wiring) -> None:
    """Add the dialog that takes a visitor's own model."""
    about = "An Ultralytics checkpoint (.pt), an ONNX export, or one of eqyolo's own. None of the file's code is run."
    with _dialog(ui, "model", "Your own model"):
        text_box(paragraphs([about], "fact"))
        upload = gr.UploadButton("Upload a model", size="md", variant="primary", elem_id="model-upload")
        with gr.Row() as hub:
            address = gr.Textbox(label="Hugging Face address", placeholder="hf://owner/repo/best.pt", show_label=False)
            download = gr.Button("Download", size="md")
        status = text_box("&nbsp;", elem_id="model-status")

    def add_file(page: "Page", file: Props) -> None:
        side = page.tab.layout.side
        page.scenes.use_new_model(page.scenes.add_model_file(*uploaded(file)), side)

    def add_address(page: "Page", text: str) -> None:
        _only_locally(ui, "a model's address")
        side = page.tab.layout.side
        page.scenes.use_new_model(page.scenes.download_model(str(text)), side)

    slow: Props = {"slow": LOADING, "show_progress_on": status}
    ui.on(upload.upload, add_file, upload, **UPLOAD, **slow)
    for listener in (download.click, address.submit):
        ui.on(listener, add_address, address, **slow)
    ui.show_when(hub, lambda page: ui.is_private())


def tour_card(ui: Wiring) -> None:
    """Add the card that steps through the tour."""
    with gr.Row(elem_id="tour", elem_classes="card", visible=False) as card:
        text = text_box()
        close, back = gr.Button("Close", size="md", elem_classes="quiet"), gr.Button("Back", size="md")
        onward = gr.Button("Next", size="md", variant="primary")

    def step(page: "Page") -> int:
        return page.tab.layout.tour_step or 0

    def words(page: "Page") -> Props:
        title = f"{step(page) + 1} of {len(TOUR)} · {TOUR[step(page)].title}"
        return {"value": f"<h2>{html.escape(title)}</h2>{paragraphs([TOUR[step(page)].text])}"}

    ui.show_when(card, lambda page: page.tab.layout.tour_step is not None)
    ui.bind(text, words)
    ui.bind(back, lambda page: {"interactive": step(page) > 0})
    ui.bind(onward, lambda page: {"value": "Done" if step(page) == len(TOUR) - 1 else "Next"})
    ui.on(close.click, lambda page: page.go_to_step(-1))
    ui.on(back.click, lambda page: page.go_to_step(step(page) - 1), slow=FITTING)
    ui.on(onward.click, lambda page: page.go_to_step(step(page) + 1), slow=FITTING)
