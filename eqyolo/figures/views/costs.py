"""The view of what each layer costs."""

import numpy as np

from eqyolo.explain.costs import PARTS, SIDE, layer_costs
from eqyolo.explain.subject import Subject
from eqyolo.figures.sheet import Block, Chart, Series, Sheet
from eqyolo.figures.views.naming import by_model
from eqyolo.figures.views.options import ViewOptions
from eqyolo.progress import Progress

FIGURES = {
    "milliseconds": ("Time", "ms", 1),
    "flops": ("Arithmetic", "GFLOP", 1e9),
    "parameters": ("Parameters", "thousands", 1e3),
}


def by_layer(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    models = [subject.model for subject in subjects]
    arrays = [
        {figure: np.array([getattr(cost, figure) for cost in costs]) for figure in FIGURES}
        for costs in layer_costs(models, progress=progress)
    ]
    positions = [float(index) for index in range(len(PARTS))]
    blocks = []
    for figure, (title, unit, size) in FIGURES.items():
        series = [
            Series(
                f"{model.name}: {own[figure].sum() / size:,.1f} in all", positions, (own[figure] / size).tolist(), side
            )
            for side, (model, own) in enumerate(zip(models, arrays, strict=True))
        ]
        blocks.append(Block("", [Chart(title, series, y_label=unit, x_names=list(PARTS))], 1))
    notice = (
        "Sharing a filter among 8 orientations saves parameters, not arithmetic. Timed just now, "
        f"in PyTorch at {SIDE} px."
    )
    return Sheet("What each layer costs", notice, blocks, by_model(subjects, arrays) | {"layers": np.array(PARTS)})
