"""The results as JSON and as CSV. docs/audit.md describes both."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from eqyolo.audit.results import AuditResult, AxisResult, Judgement, Metrics, ModelResult, TrialResult, UnstableObject
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.statistics.bootstrap import Estimate, Swing
from eqyolo.audit.stored import FORMAT_VERSION
from eqyolo.files import csv_text

DECIMALS = 6
ESTIMATED = ("ap50", "recall", "loose_recall", "score")
ENDINGS = ("", "_low", "_high")
CSV_COLUMNS = (
    *("model", "condition", "angle", "class", "labels"),
    *(name + ending for name in ESTIMATED for ending in ENDINGS),
    *("ap50_95", *(outcome.key for outcome in Outcome), "false_alarms"),
    *("iou_type", *(f"axis_error{ending}" for ending in ENDINGS)),
)


def audit_json(result: AuditResult) -> str:
    """Return the text of `audit.json`."""
    document = {
        "version": FORMAT_VERSION,
        "verdict": result.verdict,
        "data": asdict(result.data),
        "settings": vars(result.settings),
        "notes": result.notes,
        "commands": asdict(result.commands),
        "models": [_model(*pair) for pair in zip(result.models, result.judgements, strict=True)],
    }
    return json.dumps(_rounded(document), indent=1, allow_nan=False) + "\n"


def audit_csv(result: AuditResult) -> str:
    """Return the text of `audit.csv`."""
    rows = (
        {"model": model.name, "iou_type": model.iou_type} | row for model in result.models for row in _csv_rows(model)
    )
    return csv_text([CSV_COLUMNS, *(_rounded([row.get(column) for column in CSV_COLUMNS]) for row in rows)])


def _csv_rows(model: ModelResult) -> Iterator[dict[str, Any]]:
    for result in model.trials:
        for name, metrics in (("", result.overall), *result.classes.items()):
            row = {"condition": result.trial.condition, "angle": result.trial.angle, "class": name}
            yield row | _csv_cells(vars(metrics)) | _counts(metrics, model)
    for one in model.axes.headings if model.axes else ():
        yield {"condition": "heading", "angle": one.heading, "labels": one.cases} | _csv_cells(vars(one))


def _csv_cells(values: Mapping[str, Any]) -> dict[str, Any]:
    """Write an estimate as a plain number, with the ends of its interval beside it."""
    cells = dict(values)
    for name, value in values.items():
        if isinstance(value, Estimate):
            low, high = value.interval or (None, None)
            cells |= {name: value.value, f"{name}_low": low, f"{name}_high": high}
    return cells


def _counts(metrics: Metrics, model: ModelResult) -> dict[str, int | None]:
    outcomes = {outcome.key: metrics.outcomes[outcome] if outcome in model.outcomes else None for outcome in Outcome}
    return {"labels": metrics.labels, **outcomes, "false_alarms": metrics.false_alarms}


def _model(model: ModelResult, judgement: Judgement) -> dict[str, Any]:
    upright = model.upright_boxes
    return {
        "name": model.name,
        "source": model.source,
        "fingerprint": model.fingerprint,
        "architecture": model.title,
        "parameters": model.parameters,
        "iou": model.iou,
        "iou_type": model.iou_type,
        "finding": judgement.finding,
        "box_only": model.box_only,
        **_fields({"mean_map50": model.mean_map50, "lead": model.lead}),
        "swing": _swing(model.swing),
        "quarter_swing": _swing(model.quarter_swing),
        "loose_swing": _swing(model.loose_swing),
        "poor_box_share": model.poor_box_share,
        "upright_boxes": upright
        and _fields({"mean_map50": upright.mean_map50, "map50": [one.value for one in upright.map50]}),
        "axes": model.axes and _axes(model.axes),
        "class_swings": [{"name": name} | (_swing(swing) or {}) for name, swing in model.class_swings.items()],
        "controls": [_fields(vars(control)) for control in model.controls.values()],
        "remedies": [_fields(vars(remedy)) for remedy in model.remedies],
        "confusions": [{"label": one.label, "said": one.predicted, "share": one.share} for one in model.confusions],
        "sequences": [asdict(sequence) for sequence in model.sequences],
        "unstable": [_unstable(unstable) for unstable in model.unstable],
        "angles": [_trial(result, model) for result in model.angles],
        "other_trials": [_trial(result, model) for result in model.trials[len(model.angles) :]],
    }


def _trial(result: TrialResult, model: ModelResult) -> dict[str, Any]:
    return {
        "angle": result.trial.angle,
        "condition": result.trial.condition,
        **_metrics(result.overall, "map", model),
        "classes": [{"name": name, **_metrics(metrics, "ap", model)} for name, metrics in result.classes.items()],
    }


def _metrics(metrics: Metrics, ap: str, model: ModelResult) -> dict[str, Any]:
    values = {f"{ap}50": metrics.ap50, f"{ap}50_95": metrics.ap50_95}
    values |= {name: getattr(metrics, name) for name in ESTIMATED[1:]}
    return (
        _fields(values) | _counts(metrics, model) | (_degrees("axis_error", metrics.axis_error) if model.axes else {})
    )


def _axes(axes: AxisResult) -> dict[str, Any]:
    return {
        "objects": axes.objects,
        **_degrees("axis_error", axes.error),
        **{name: _swing(getattr(axes, name)) for name in ("swing", "heading_swing", "heading_recall_swing")},
        "headings": [_fields(vars(one)) | _degrees("axis_error", one.axis_error) for one in axes.headings],
    }


def _degrees(name: str, estimate: Estimate | None) -> dict[str, Any]:
    return _fields({name: estimate}) if estimate else {name: None, f"{name}_interval": None}


def _fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Write an estimate as a plain number, with its interval beside it."""
    fields: dict[str, Any] = {}
    for name, value in values.items():
        estimated = isinstance(value, Estimate)
        fields |= {name: value.value, f"{name}_interval": value.interval} if estimated else {name: value}
    return fields


def _swing(swing: Swing | None) -> dict[str, Any] | None:
    return None if swing is None else asdict(swing) | {"size": swing.size, "real": swing.real}


def _unstable(unstable: UnstableObject) -> dict[str, Any]:
    angles = [
        {"angle": at.angle, "outcome": at.outcome.key, "score": at.score, "said": at.predicted}
        for at in unstable.angles
    ]
    names = ("item", "label", "box", "scale", "worst_angle")
    return {name: getattr(unstable, name) for name in names} | {"angles": angles}


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(part) for part in value]
    return round(value, DECIMALS) + 0.0 if isinstance(value, float) else value  # adding 0.0 turns -0.0 into 0.0
