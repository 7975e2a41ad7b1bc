"""Views of Detection Grad-CAM: one map, the sheet of targets against layers, and its average over pictures."""

import numpy as np

from eqyolo.data.digits import CLASS_NAMES, od_mnist
from eqyolo.evaluation.class_match import find_class
from eqyolo.explain.averaging import average_saliency
from eqyolo.explain.names import TARGETS, sheet_layers
from eqyolo.explain.saliency import Maps, grad_cam, saliency_sheet
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import POSITIVE, SIGNED, Scale
from eqyolo.figures.painting import Viewport
from eqyolo.figures.sheet import Block, Legend, Sheet, Tile
from eqyolo.figures.views.naming import answer_of, by_model
from eqyolo.figures.views.options import ViewOptions
from eqyolo.progress import Progress, part_of

MEANINGS = {
    "x": "moves the box right",
    "y": "moves the box down",
    "w": "widens the box",
    "h": "heightens the box",
    "score": "raises the score",
    "class": "favours this class over the others",
}


def _remarks(subjects: list[Subject], maps: list[np.ndarray]) -> list[str]:
    remarks = [
        f"{subject.model.name} has one class, so its class map equals its score map."
        for subject in subjects
        if len(subject.model.class_names) == 1
    ]
    remarks += [
        f"A blank map of {subject.model.name} belongs to a layer that comes after the grid at stride "
        f"{subject.cell.stride}."
        for subject, values in zip(subjects, maps, strict=True)
        if not values.any()
    ]
    return remarks


def one_map(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    maps = [grad_cam(subject, options.layer, options.target) for subject in subjects]
    scale = Scale.shared_by(*maps, signed=options.signed)
    blocks = []
    for side, close_up in enumerate(Viewport.for_all(subjects, 448, close_up=True)):
        ports = (Viewport.whole(close_up.subject, 448), close_up)
        tiles = [
            Tile(port.mark_selection(port.heat(maps[side], scale, port.underlay(), smooth=True))) for port in ports
        ]
        legend = scale.legend("activation × gradient") if side == len(subjects) - 1 else None
        blocks.append(Block(answer_of(close_up.subject), tiles, 2, side, legend=legend))
    colours = "Red {}; blue does the opposite." if options.signed else "What is bright {}."
    notice = colours.format(MEANINGS[options.target]) + " The white square is the cell, the green outline its box."
    arrays = [{f"{options.layer}/{options.target}": values} for values in maps]
    return Sheet(
        f"Detection Grad-CAM of {options.target} at {options.layer}",
        notice,
        blocks,
        by_model(subjects, arrays),
        _remarks(subjects, maps),
    )


def _layers(subjects: list[Subject], options: ViewOptions) -> tuple[str, ...]:
    return tuple(dict.fromkeys(options.layers)) or sheet_layers(min(subject.cell.stride for subject in subjects))


def _sheet_blocks(
    viewports: list[Viewport], maps: list[dict[str, Maps]], underlays: list[np.ndarray], titles: list[str], signed: bool
) -> list[Block]:
    layers = list(maps[0])
    scales = {
        (layer, target): Scale.shared_by(*(own[layer][target] for own in maps), signed=signed)
        for layer in layers
        for target in range(len(TARGETS))
    }
    legend = Legend(
        SIGNED if signed else POSITIVE, "−peak" if signed else "0", "peak", "one root scale for each layer and output"
    )
    blocks = []
    for side, (viewport, own, underlay, title) in enumerate(zip(viewports, maps, underlays, titles, strict=True)):
        tiles = [
            Tile(viewport.mark_cell(viewport.heat(own[layer][target], scale, underlay, smooth=True)))
            for (layer, target), scale in scales.items()
        ]
        blocks.append(
            Block(title, tiles, len(TARGETS), side, TARGETS, layers, legend if side == len(maps) - 1 else None)
        )
    return blocks


def _sheet_arrays(subjects: list[Subject], maps: list[dict[str, Maps]]) -> dict[str, np.ndarray]:
    named = [
        {f"{layer}/{target}": own[layer][index] for layer in own for index, target in enumerate(TARGETS)}
        for own in maps
    ]
    return by_model(subjects, named)


def sheet(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    layers = _layers(subjects, options)
    maps = []
    for subject in subjects:
        maps.append(saliency_sheet(subject, layers))
        progress(len(maps), len(subjects))
    viewports = Viewport.for_all(subjects, 144, options.close_up)
    underlays, titles = [viewport.underlay() for viewport in viewports], [answer_of(subject) for subject in subjects]
    blocks = _sheet_blocks(viewports, maps, underlays, titles, options.signed)
    faintest = [min(own.values(), key=np.count_nonzero) for own in maps]
    notice = "Each output of one cell draws on its own parts of the picture. Compare x and w with y and h."
    return Sheet(
        "Detection Grad-CAM: six outputs of one cell",
        notice,
        blocks,
        _sheet_arrays(subjects, maps),
        _remarks(subjects, faintest),
        {"layers": layers},
    )


def average(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    layers = _layers(subjects, options)
    class_name = subjects[-1].class_name or subjects[-1].turned(0).label
    unable = [subject for subject in subjects if find_class(class_name, subject.model.class_names) is None]
    remarks = [f"{subject.model.name} has no class {class_name}." for subject in unable]
    subjects = [subject for subject in subjects if subject not in unable] or subjects
    dataset = options.dataset or (od_mnist("test") if subjects[-1].model.class_names == CLASS_NAMES else None)
    results = [
        average_saliency(subject, layers, class_name, dataset, progress=part_of(progress, side, len(subjects)))
        for side, subject in enumerate(subjects)
    ]
    viewports = Viewport.for_all(subjects, 144, options.close_up)
    underlays = [viewport.underlay(result.pixels) for viewport, result in zip(viewports, results, strict=True)]
    titles = [
        f"{subject.model.name}: {result.count} examples of {class_name} under cell {subject.cell}"
        for subject, result in zip(subjects, results, strict=True)
    ]
    maps = [result.maps for result in results]
    source = (
        f"the {dataset.split} split of {dataset.source}" if dataset else "each model's own detections in this picture"
    )
    notice = f"Averaging leaves what a cell attends to whatever the object. The examples come from {source}."
    blocks = _sheet_blocks(viewports, maps, underlays, titles, options.signed)
    return Sheet(
        "Detection Grad-CAM, averaged", notice, blocks, _sheet_arrays(subjects, maps), remarks, {"layers": layers}
    )
