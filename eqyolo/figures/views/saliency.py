"""Views of Detection Grad-CAM: one map, the sheet of targets against layers, and its average over pictures."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from eqyolo.data.digits import CLASS_NAMES, od_mnist
from eqyolo.explain.averaging import PICTURE_COUNT, Average, average_saliency, why_no_examples
from eqyolo.explain.saliency import Map, Maps, grad_cam, saliency_sheet, targets_of
from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.colours import ColourScale
from eqyolo.figures.painting import Viewport
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest, answer_of

MEANINGS = {
    "x": "moves the box right",
    "y": "moves the box down",
    "w": "widens the box",
    "h": "heightens the box",
    "score": "raises the score",
    "class": "favours this class over the others",
    "angle": "turns the box anticlockwise",
}
ORIENTED_MEANINGS = MEANINGS | {"w": "lengthens the box", "h": "widens the box"}
SHEET_THUMBNAIL = 144


def peak_legend(signed: bool, label: str) -> Legend:
    """Return the legend of maps that each have a scale of their own."""
    return Legend(ColourScale.tint(np.ones(1), signed=signed).colour_map, "−peak" if signed else "0", "peak", label)


def _remarks(request: ViewRequest, faintest: Mapping[int, np.ndarray], shows_class: bool) -> list[str]:
    remarks = []
    for side, values in faintest.items():
        subject, name = request.subjects[side], request.names[side]
        if shows_class and len(subject.model.class_names) == 1:
            remarks.append(f"{name} has one class, so its class map equals its score map.")
        if not values.any():
            remarks.append(
                f"A blank map of {name} is of a layer that comes after the grid at stride {subject.cell.stride}."
            )
    return remarks


def one_map(request: ViewRequest) -> Sheet:
    """Draw one layer's map for one target, over the whole picture and close up."""
    options = request.options
    close_ups = Viewport.for_all(request.subjects, 448, close_up=True)

    def draw(maps: dict[int, Map]) -> Sheet:
        scale = ColourScale.tint(*maps.values(), signed=options.signed)
        blocks = []
        for side, values in maps.items():
            ports = Viewport.whole(request.subjects[side], 448), close_ups[side]
            thumbnails = [Thumbnail(port.mark_selection(port.tinted(values, scale, port.underlay()))) for port in ports]
            legend = Legend.of(scale, "activation × gradient") if side == max(maps) else None
            blocks.append(
                Block(answer_of(request.subjects[side], request.names[side]), thumbnails, 2, side, legend=legend)
            )
        meanings = [
            (ORIENTED_MEANINGS if each.model.oriented else MEANINGS)[options.target]
            for each in request.subjects.values()
        ]
        notice = f"Red {' or '.join(dict.fromkeys(meanings))}{'; blue does the opposite' * options.signed}."
        return Sheet(
            f"Detection Grad-CAM of {options.target} at {request.layer_title()}",
            f"{notice} The white square is the cell, the green outline its box.",
            blocks,
            request.by_side({side: {f"{request.layer(side)}/{options.target}": maps[side]} for side in maps}),
            _remarks(request, maps, options.target == "class"),
            {"layers": (request.layer(max(maps)),)},
        )

    return request.side_by_side(
        lambda side, _: grad_cam(request.subjects[side], request.layer(side), options.target), draw
    )


def _blocks(
    request: ViewRequest,
    maps: Mapping[int, dict[str, Maps]],
    titles: Mapping[int, str],
    pictures: Mapping[int, np.ndarray],
) -> list[Block]:
    """Return a grid of layers by targets for each side, over its own picture unless `pictures` has another."""
    signed, alike = request.options.signed, defaultdict(list)
    for own in maps.values():
        for row, by_target in enumerate(own.values()):
            for col, values in enumerate(by_target):
                alike[row, col].append(values)
    scales = {place: ColourScale.tint(*both, signed=signed) for place, both in alike.items()}
    viewports = Viewport.for_all(request.subjects, SHEET_THUMBNAIL, request.options.close_up)
    blocks = []
    for side, own in maps.items():
        viewport, targets = viewports[side], targets_of(request.subjects[side].model)
        underlay = viewport.underlay(pictures.get(side))
        thumbnails = [
            Thumbnail(viewport.mark_cell(viewport.tinted(by_target[col], scales[row, col], underlay)))
            if col < len(by_target)
            else Thumbnail(np.full((SHEET_THUMBNAIL, SHEET_THUMBNAIL, 3), 128, np.uint8))  # still to come
            for row, by_target in enumerate(own.values())
            for col in range(len(targets))
        ]
        legend = peak_legend(signed, "one root scale for each layer and output") if side == max(maps) else None
        blocks.append(Block(titles[side], thumbnails, len(targets), side, targets, list(own), legend))
    return blocks


def _arrays(request: ViewRequest, maps: Mapping[int, dict[str, Maps]]) -> dict[str, np.ndarray]:
    def named(side: int) -> dict[str, np.ndarray]:
        targets = targets_of(request.subjects[side].model)
        return {
            f"{layer}/{target}": values
            for layer, by_target in maps[side].items()
            for target, values in zip(targets, by_target, strict=False)
        }

    return request.by_side({side: named(side) for side in maps})


def sheet(request: ViewRequest) -> Sheet:
    """Draw every target against several layers."""

    def measure(side: int, report: Callable[[dict[str, Maps], float], None]) -> dict[str, Maps]:
        subject, layers = request.subjects[side], request.layers(side)
        count = len(targets_of(subject.model))
        return saliency_sheet(subject, layers, partial=lambda maps: report(maps, len(maps[layers[0]]) / count))

    def draw(maps: dict[int, dict[str, Maps]]) -> Sheet:
        titles = {side: answer_of(request.subjects[side], request.names[side]) for side in maps}
        faintest = {side: min(own.values(), key=np.count_nonzero) for side, own in maps.items()}
        return Sheet(
            "Detection Grad-CAM: the outputs of one cell",
            "Each output of one cell draws on its own parts of the picture. Compare x and w with y and h.",
            _blocks(request, maps, titles, {}),
            _arrays(request, maps),
            _remarks(request, faintest, shows_class=True),
            {"layers": request.options.layers or request.layers(max(maps))},
        )

    return request.side_by_side(measure, draw)


def average(request: ViewRequest) -> Sheet:
    """Draw the sheet's maps, averaged over objects of one class."""
    last = request.subjects[max(request.subjects)]
    class_name = last.class_name or last.turned(0).label
    dataset = request.options.dataset or (od_mnist("test") if last.model.class_names == CLASS_NAMES else None)
    conf = request.options.conf
    request.leave_out(
        {side: why_no_examples(each, class_name, dataset, conf) for side, each in request.subjects.items()}
    )
    source = (
        f"the {dataset.split} split of {dataset.source}" if dataset else "each model's own detections in this picture"
    )

    def measure(side: int, report: Callable[[Average, float], None]) -> Average:
        subject, layers = request.subjects[side], request.layers(side)
        return average_saliency(
            subject, layers, class_name, dataset, conf, partial=lambda one: report(one, one.count / PICTURE_COUNT)
        )

    def draw(results: dict[int, Average]) -> Sheet:
        maps = {side: result.maps for side, result in results.items()}
        titles = {
            side: f"{request.names[side]}: {result.count} example{'s' * (result.count > 1)} of {class_name} "
            f"under cell {request.subjects[side].cell}"
            for side, result in results.items()
        }
        return Sheet(
            "Detection Grad-CAM, averaged",
            f"Averaging leaves what a cell attends to whatever the object. The examples come from {source}.",
            _blocks(request, maps, titles, {side: result.pixels for side, result in results.items()}),
            _arrays(request, maps),
            chosen={"layers": request.options.layers or request.layers(max(maps))},
        )

    return request.side_by_side(measure, draw)
