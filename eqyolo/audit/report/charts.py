"""The report's charts, as data. A model has the colour of its place in the audit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from eqyolo.audit.results import ModelResult
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.statistics.bootstrap import Estimate
from eqyolo.audit.verdict.findings import labels_are_guessed
from eqyolo.audit.verdict.words import counted, duration
from eqyolo.figures.chart import Chart, Series

OUTCOME_COLOURS = {
    Outcome.FOUND: "#2fb67c",
    Outcome.MISSED: "#8791a3",
    Outcome.WRONG_CLASS: "#e0457b",
    Outcome.POOR_BOX: "#e3b411",
    Outcome.SUPPRESSED: "#8d6bf2",
}


def _curve(name: str, colour: int, points: Mapping[float, Estimate | None]) -> Series:
    known = {x: estimate for x, estimate in points.items() if estimate is not None}
    values, intervals = [one.value for one in known.values()], [one.interval for one in known.values()]
    return Series(name, list(known), values, colour, "line", intervals=intervals, in_legend=False)


def by_angle(models: Sequence[ModelResult], metric: str, class_name: str | None = None, first: int = 0) -> Chart:
    """Return a polar chart of a metric against the angle.

    Args:
        models: Those to show.
        metric: A field of `Metrics` that lies between 0 and 1.
        class_name: The class to show, or None for the mean over classes.
        first: The place in the audit of the first of these models.
    """
    series = []
    for place, model in enumerate(models, first):
        if class_name is None:
            points = {at.trial.angle: getattr(at.overall, metric) for at in model.angles}
            series.append(replace(_curve(model.name, place, points), kind="line+points"))
            if metric == "ap50" and model.upright_boxes:
                upright = dict(zip(points, model.upright_boxes.map50, strict=True))
                series.append(replace(_curve(f"{model.name}, by upright boxes", place, upright), dashed=True))
        elif class_name in model.class_swings:
            points = {at.trial.angle: getattr(at.classes[class_name], metric) for at in model.angles}
            series.append(_curve(model.name, place, points))
    return Chart("", series, polar=True, y_range=(0, 1))


def axis_error_by_angle(models: Sequence[ModelResult]) -> Chart:
    """Return the oriented models' axis errors against the angle of the picture."""
    series = [
        _curve(model.name, place, {at.trial.angle: at.overall.axis_error for at in model.angles})
        for place, model in enumerate(models)
        if model.axes
    ]
    return Chart("", series, "the picture's angle", "axis error in degrees", x_unit="°")


def by_heading(models: Sequence[ModelResult], metric: str) -> Chart:
    """Return the oriented models' `axis_error` or `recall` against the objects' own headings."""
    series = []
    for place, model in enumerate(models):
        if model.axes:
            shown = [one for one in model.axes.headings if getattr(one, metric) is not None]
            curve = _curve(model.name, place, {one.heading: getattr(one, metric) for one in shown})
            series.append(replace(curve, notes=[counted(one.cases, "case") for one in shown]))
    chart = Chart("", series, "the object's heading", "axis error in degrees", x_unit="°")
    return replace(chart, y_label="share found", y_range=(0, 1.02), percent=True) if metric == "recall" else chart


def failures(model: ModelResult, among: Sequence[ModelResult]) -> Chart:
    """Return a model's failures at each angle as stacked bars, on a scale that suits all models `among`."""
    most = max(1 - at.overall.outcomes[Outcome.FOUND] / at.overall.labels for one in among for at in one.angles)
    angles, guessed = model.angles, labels_are_guessed(model)
    series = [
        Series(
            kind.title,
            [at.trial.angle for at in angles],
            [at.overall.outcomes[kind] / at.overall.labels for at in angles],
            OUTCOME_COLOURS[kind],
            "bars",
            notes=[f"{at.overall.outcomes[kind]:,} of {at.overall.labels:,}" for at in angles],
            faint=[kind == Outcome.POOR_BOX and guessed and at.trial.oblique for at in angles],
            in_legend=False,
        )
        for kind in model.outcomes[1:]
    ]
    return Chart("", series, "angle", y_range=(0, max(math.ceil(10 * most), 1) / 10), x_unit="°", percent=True)


def remedies(models: Sequence[ModelResult]) -> Chart:
    """Return mean mAP50 against time, for each model as it is and with test-time rotation."""
    series = [
        Series(
            model.name,
            [1000 * remedy.seconds for remedy in model.remedies],
            [remedy.map50.value for remedy in model.remedies],
            place,
            "line+points",
            dashed=True,
            intervals=[remedy.map50.interval for remedy in model.remedies],
            notes=[counted(remedy.turns, "turn") for remedy in model.remedies],
            labels=[str(remedy.turns) for remedy in model.remedies],
            in_legend=False,
        )
        for place, model in enumerate(models)
    ]
    times = [x for one in series for x in one.x]
    digits = (1, 2, 5) if max(times) < 200 * min(times) else (1,)
    ticks = [digit * 10.0**power for power in range(-2, 8) for digit in digits]
    ticks = [tick for tick in ticks if min(times) <= tick <= max(times)]
    ticks = ticks if len(ticks) > 1 else [min(times), max(times)]
    return Chart(
        "",
        series,
        "time for one picture",
        "mean mAP50 over angles",
        x_unit=" ms",
        log_x=True,
        x_ticks={tick: duration(tick / 1000) for tick in ticks},
    )
