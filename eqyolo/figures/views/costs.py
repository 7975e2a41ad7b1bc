"""The view of what each layer costs."""

from collections.abc import Callable
from itertools import count

import numpy as np

from eqyolo.explain.cache import cached_points
from eqyolo.explain.costs import ROUNDS, SIDE, Cost, layer_costs
from eqyolo.explain.layers import joined_names
from eqyolo.figures.blocks import Block
from eqyolo.figures.chart import Chart, Series
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest
from eqyolo.inference.model import Model

FIGURES = {
    "milliseconds": ("Time", "ms", 1),
    "flops": ("Arithmetic", "GFLOP", 1e9),
    "parameters": ("Parameters", "thousands", 1e3),
}


@cached_points
def _measured(models: tuple[Model, ...], *, partial: Callable[[list[list[Cost]]], None]) -> list[list[Cost]]:
    """Models are timed once, so that the view shows the same figures whenever it is drawn or saved."""
    return layer_costs(models, partial=partial)


def by_layer(request: ViewRequest) -> Sheet:
    """Draw each layer's time, arithmetic and parameters."""

    def draw(measured: list[list[Cost]]) -> Sheet:
        arrays = {
            side: {figure: np.array([getattr(cost, figure) for cost in costs]) for figure in FIGURES}
            | {"layers": np.array([cost.layer for cost in costs])}
            for side, costs in zip(request.subjects, measured, strict=True)
        }
        layers = joined_names([cost.layer for cost in costs] for costs in measured)
        blocks = []
        for figure, (title, unit, size) in FIGURES.items():
            series = [
                Series(
                    f"{request.names[side]}: {own[figure].sum() / size:,.1f} in all",
                    [layers.index(layer) for layer in own["layers"]],
                    (own[figure] / size).tolist(),
                    side,
                )
                for side, own in arrays.items()
            ]
            blocks.append(Block("", [Chart(title, series, y_label=unit, x_names=layers)]))
        shares_filters = any(subject.model.has_orientations for subject in request.subjects.values())
        notice = "Sharing a filter among 8 orientations saves parameters, not arithmetic. " * shares_filters
        notice += f"Timed on this machine, in PyTorch at {SIDE} px."
        return Sheet("What each layer costs", notice, blocks, request.by_side(arrays) | {"layers": np.array(layers)})

    rounds, models = count(1), tuple(subject.model for subject in request.subjects.values())
    return draw(_measured(models, partial=lambda costs: request.step(next(rounds), ROUNDS, lambda: draw(costs))))
