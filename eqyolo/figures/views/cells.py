"""Views of the output cells: the grids, and the handover under a shift."""

import numpy as np

from eqyolo.explain.shift import SHIFTS, Handover
from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.chart import Chart, Series
from eqyolo.figures.colours import POSITIVE, ColourScale
from eqyolo.figures.painting import Viewport
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest


def grids(request: ViewRequest) -> Sheet:
    """Draw each cell's best score, on each of a model's grids."""
    scale, options = ColourScale(POSITIVE, 0, 1), request.options
    blocks, arrays, facts = [], {}, []
    for side, subject in request.subjects.items():
        observation, viewport, name = subject.observation, Viewport.whole(subject, 384), request.names[side]
        scores = {stride: observation.grid(stride) for stride in observation.strides}
        underlay = viewport.underlay()
        thumbnails = [
            Thumbnail(viewport.heat(grid, scale, underlay), f"stride {stride}: {grid.shape[1]}×{grid.shape[0]} cells")
            for stride, grid in scores.items()
        ]
        blocks.append(Block(name, thumbnails, len(scores), side, legend=Legend.of(scale, "score")))
        arrays[side] = {f"stride{stride}": grid for stride, grid in scores.items()}
        arrays[side] |= {"cells": observation.cells, "boxes": observation.boxes, "scores": observation.scores.T}
        if (corners := observation.corners_at(slice(None))) is not None:
            arrays[side]["corners"] = corners
        firing = (observation.best_scores > options.conf).sum()
        kept = len(observation.detections(options.conf, options.iou))
        where = "" if subject.window == subject.canvas.whole else " at this tile"
        facts.append(
            f"{name} looks {len(observation.cells):,} times{where}: {firing:,} cells fire, and {kept:,} boxes are kept."
        )
    notice = "Every cell proposes a box. Only the few that sit on an object score high."
    return Sheet("Confidence grids", notice, blocks, request.by_side(arrays), facts)


def shift(request: ViewRequest) -> Sheet:
    """Draw neighbouring cells' scores against the picture's shift."""
    options = request.options
    handovers = {side: Handover(subject, options.axis) for side, subject in request.subjects.items()}

    def draw(shifts: list[int], results: dict[int, list[list[float]]]) -> Sheet:
        blocks, arrays = [], {}
        for side, by_shift in results.items():
            cells, scores = handovers[side].cells, np.array(by_shift).T
            series = [
                Series(
                    f"cell {cell}",
                    shifts,
                    own.tolist(),
                    colour,
                    "line" if len(shifts) == len(SHIFTS) else "line+points",
                )
                for colour, (cell, own) in enumerate(zip(cells, scores, strict=True))
            ]
            chart = Chart(
                request.names[side],
                series,
                f"shift {'right' if options.axis == 'x' else 'down'}, pixels",
                "score",
                y_range=(0, 1),
                x_means="shift",
                threshold=options.conf,
                x_now=request.subjects[side].canvas.shift[options.axis == "y"],
            )
            blocks.append(Block("", [chart], side=side))
            places = np.array([(cell.stride, cell.row, cell.col) for cell in cells])
            arrays[side] = {"shifts": np.array(shifts), "cells": places, "scores": scores}
        notice = "As the object slides along, one cell's score falls and its neighbour's rises."
        return Sheet("A neighbouring cell takes over", notice, blocks, request.by_side(arrays))

    return request.sweep(SHIFTS, lambda side, pixels: handovers[side].scores_at(pixels), draw)
