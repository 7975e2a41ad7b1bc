"""Moving the window over the picture, and what else the viewer may change."""

from typing import Annotated

from pydantic import Field

from eqyolo.figures.views.catalogue import VIEWS

from ..settings import Angle, Checked, Name, Pixels, Selection, Shift
from .tab import Tab

MIN_SEEN_SIDE = 16
MAX_SCALE = 8


class ViewerChanges(Checked):
    """What the user did in the viewer, or on a chart, since the last frame was asked for."""

    angle: Angle | None = None
    centre: tuple[Pixels, Pixels] | None = None
    zoom: Annotated[float, Field(gt=0)] | None = None  # a factor on the scale,
    anchor: tuple[Pixels, Pixels] | None = None  # about this point of the picture
    selection: Selection | None = None
    shift: Shift | None = None
    layer: Name | None = None


def shows_selection(view: str) -> bool:
    """Return whether a view concerns the selected object, so that the panels mark it."""
    return view != "grids" and "selection" in VIEWS[view].follows


def move_window(tab: Tab, serial: int, **changes: object) -> None:
    """Change the window's place, size or scale. A selection that it leaves behind is dropped."""
    with tab.lock:
        tab.set(serial, **changes)
        (left, top, width, height), chosen = tab.settings.window, tab.settings.selection
        if chosen and not (left <= chosen.x <= left + width and top <= chosen.y <= top + height):
            tab.force(selection=None)


def zoom_to(tab: Tab, serial: int, wanted: float, anchor: tuple[float, float] | None = None) -> None:
    """Zoom about a point of the picture, which keeps its place in the window: by default the selection."""
    settings = tab.settings
    scale = float(f"{min(max(wanted, min(MIN_SEEN_SIDE / max(settings.size), 1)), MAX_SCALE):.3g}")
    left, top, width, height = settings.window
    chosen = settings.selection
    x, y = anchor or ((chosen.x, chosen.y) if chosen else (left + width / 2, top + height / 2))

    def towards(start: int, length: int, fixed: float) -> float:
        point = min(max(fixed, start), start + length)
        return point + (0.5 - (point - start) / length) * settings.window_side / scale

    move_window(tab, serial, scale=scale, centre=(towards(left, width, x), towards(top, height, y)), whole=False)


def shift_by(tab: Tab, serial: int, pixels: int) -> None:
    """Slide the picture along the chosen axis."""
    tab.set(serial, shift=(pixels, 0) if tab.settings.axis == "x" else (0, pixels))


def apply_changes(tab: Tab, serial: int, changes: ViewerChanges) -> None:
    """Take over what was changed in the viewer: the angle, a pan, a zoom or a selection."""
    if changes.angle is not None:
        tab.force(angle=changes.angle)
    if changes.centre:
        move_window(tab, serial, centre=changes.centre)
    if changes.zoom:
        zoom_to(tab, serial, tab.settings.scale * changes.zoom, changes.anchor)
    if changes.shift is not None:
        shift_by(tab, serial, changes.shift)
    if changes.layer:
        tab.set(serial, layer=changes.layer)
    if changes.selection:
        tab.set(serial, selection=changes.selection)
        if not shows_selection(tab.settings.view):
            tab.set(serial, view="map" if any(model.network for model in tab.models()) else "circle")
