"""Every view by name, and the call that goes from a picture to one of them."""

from collections.abc import Callable, Sequence

from eqyolo.errors import EqyoloError
from eqyolo.explain.names import check_names
from eqyolo.explain.subject import Subject
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views import cells, costs, orientation, saliency, trust, turning
from eqyolo.figures.views.options import ViewOptions
from eqyolo.inference.detections import Cell
from eqyolo.inference.model import Model, PictureSource, as_picture
from eqyolo.progress import Progress, silent

View = Callable[[list[Subject], ViewOptions, Progress], Sheet]

VIEWS: dict[str, View] = {
    "grids": cells.grids,
    "shift": cells.shift,
    "channels": orientation.channels,
    "strongest": orientation.strongest,
    "filters": orientation.filters,
    "equivariance": turning.equivariance,
    "map": saliency.one_map,
    "saliency": saliency.sheet,
    "average": saliency.average,
    "deletion": trust.deletion,
    "randomisation": trust.randomisation,
    "consistency": trust.consistency,
    "circle": turning.circle,
    "costs": costs.by_layer,
}


def subjects_for(
    models: Model | Sequence[Model],
    picture: PictureSource,
    angle: float = 0.0,
    scale: float | None = None,
    cell: Cell | None = None,
    class_name: str | None = None,
) -> list[Subject]:
    """Select a cell of the first model, by default its strongest detection, and show a second model the same."""
    first, *others = [models] if isinstance(models, Model) else models
    if len(others) > 1:
        raise EqyoloError(f"A view compares at most two models, not {len(others) + 1}.")
    pixels = as_picture(picture)
    subject = Subject.of(first, pixels, angle, scale, cell, class_name)
    return [subject, *(subject.seen_by(model, pixels) for model in others)]


def draw_view(
    name: str, subjects: list[Subject], options: ViewOptions | None = None, progress: Progress = silent
) -> Sheet:
    check_names("view", [name], VIEWS)
    return VIEWS[name](subjects, options or ViewOptions(), progress)


def look_inside(
    models: Model | Sequence[Model],
    picture: PictureSource,
    view: str = "saliency",
    *,
    angle: float = 0.0,
    scale: float | None = None,
    cell: Cell | None = None,
    class_name: str | None = None,
    options: ViewOptions | None = None,
    progress: Progress = silent,
) -> Sheet:
    """Return one of the page's views, for one or two models. Its numbers are in `arrays`; `save` writes it."""
    return draw_view(view, subjects_for(models, picture, angle, scale, cell, class_name), options, progress)
