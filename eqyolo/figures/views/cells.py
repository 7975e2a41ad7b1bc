"""Views of the output cells: the three grids, and the handover under a shift."""

import numpy as np

from eqyolo.explain.shift import handover
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import POSITIVE, Scale
from eqyolo.figures.painting import Viewport
from eqyolo.figures.sheet import Block, Chart, Series, Sheet, Tile
from eqyolo.figures.views.naming import by_model
from eqyolo.figures.views.options import ViewOptions
from eqyolo.models.architecture import STRIDES
from eqyolo.progress import Progress, part_of


def grids(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    scale = Scale(POSITIVE, 0, 1)
    blocks, arrays, facts = [], [], []
    for side, subject in enumerate(subjects):
        observation, viewport = subject.observation, Viewport.whole(subject, 384)
        scores = {f"stride{stride}": observation.grid(stride) for stride in STRIDES}
        underlay = viewport.underlay()
        tiles = [
            Tile(viewport.heat(grid, scale, underlay), f"stride {stride}: {grid.shape[1]}×{grid.shape[0]} cells")
            for stride, grid in zip(STRIDES, scores.values(), strict=True)
        ]
        blocks.append(Block(subject.model.name, tiles, 3, side, legend=scale.legend("score")))
        arrays.append(scores | {"cells": observation.cells, "boxes": observation.boxes, "scores": observation.scores.T})
        firing, kept = (
            (observation.best_scores > options.conf).sum(),
            len(observation.detections(options.conf, options.iou)),
        )
        facts.append(
            f"{subject.model.name} looks {len(observation.cells):,} times: {firing:,} cells fire, "
            f"and {kept:,} boxes survive suppression."
        )
    notice = "Every cell proposes a box. Only the few that sit on an object score high."
    return Sheet("Confidence grids", notice, blocks, by_model(subjects, arrays), facts)


def shift(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    blocks, arrays = [], []
    for side, subject in enumerate(subjects):
        result = handover(subject, options.axis, progress=part_of(progress, side, len(subjects)))
        series = [
            Series(f"cell {cell}", result.shifts.tolist(), scores.tolist(), colour)
            for colour, (cell, scores) in enumerate(zip(result.cells, result.scores, strict=True))
        ]
        direction = "right" if options.axis == "x" else "down"
        chart = Chart(
            subject.model.name,
            series,
            f"shift {direction}, pixels",
            "score",
            y_range=(0, 1),
            x_means="shift",
            threshold=options.conf,
        )
        blocks.append(Block("", [chart], 1, side))
        cells = np.array([(cell.stride, cell.row, cell.col) for cell in result.cells])
        arrays.append({"shifts": result.shifts, "cells": cells, "scores": result.scores})
    notice = "As the object slides along, one cell's score falls and its neighbour's rises."
    return Sheet("A neighbouring cell takes over", notice, blocks, by_model(subjects, arrays))
