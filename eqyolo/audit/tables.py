"""The results as JSON and as CSV. docs/audit.md describes both."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from eqyolo.audit.bootstrap import Estimate, Swing
from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.results import AuditResult, Figures, Judgement, ModelResult, TrialResult, UnstableObject
from eqyolo.files import csv_text

FORMAT_VERSION = 1
DECIMALS = 6
ESTIMATED = ("ap50", "recall", "loose_recall", "score")
CSV_COLUMNS = (
    *("model", "condition", "angle", "class", "labels"),
    *(name + ending for name in ESTIMATED for ending in ("", "_low", "_high")),
    *("ap50_95", *(outcome.key for outcome in Outcome), "false_alarms"),
)


def audit_json(result: AuditResult) -> str:
    document = {
        "version": FORMAT_VERSION,
        "verdict": result.verdict,
        "data": asdict(result.evidence),
        "settings": vars(result.settings),
        "notes": result.notes,
        "commands": asdict(result.commands),
        "models": [_model(*pair) for pair in zip(result.models, result.judgements, strict=True)],
    }
    return json.dumps(_rounded(document), indent=1, allow_nan=False) + "\n"


def audit_csv(result: AuditResult) -> str:
    return csv_text([CSV_COLUMNS, *(_rounded(row) for model in result.models for row in _rows(model))])


def _rows(model: ModelResult) -> Iterator[list[object]]:
    for result in model.trials:
        for name, figures in (("", result.overall), *result.classes.items()):
            row: list[object] = [model.name, result.trial.condition, result.trial.angle, name, figures.labels]
            for estimate in (getattr(figures, figure) for figure in ESTIMATED):
                row += [estimate.value, *(estimate.interval or (None, None))]
            yield [*row, figures.ap50_95, *figures.outcomes, figures.false_alarms]


def _model(model: ModelResult, judgement: Judgement) -> dict[str, Any]:
    return {
        "name": model.name,
        "source": model.source,
        "architecture": model.title,
        "parameters": model.parameters,
        "iou": model.iou,
        "finding": judgement.finding,
        "box_only": model.box_only,
        **_fields({"mean_map50": model.mean_map50, "lead": model.lead}),
        "swing": _swing(model.swing),
        "quarter_swing": model.quarter_swing and _swing(model.quarter_swing),
        "loose_swing": _swing(model.loose_swing),
        "poor_box_share": model.poor_box_share,
        "class_swings": [{"name": name, **_swing(swing)} for name, swing in model.class_swings.items()],
        "controls": [_fields(vars(control)) for control in model.controls.values()],
        "remedies": [_fields(vars(remedy)) for remedy in model.remedies],
        "confusions": [asdict(confusion) for confusion in model.confusions],
        "sequences": [asdict(sequence) for sequence in model.sequences],
        "unstable": [_unstable(unstable) for unstable in model.unstable],
        "angles": [_trial(result) for result in model.angles],
        "other_trials": [_trial(result) for result in model.trials[len(model.angles) :]],
    }


def _trial(result: TrialResult) -> dict[str, Any]:
    return {
        "angle": result.trial.angle,
        "condition": result.trial.condition,
        **_figures(result.overall, "map"),
        "classes": [{"name": name, **_figures(figures, "ap")} for name, figures in result.classes.items()],
    }


def _figures(figures: Figures, ap: str) -> dict[str, Any]:
    return {
        **_fields({f"{ap}50": figures.ap50, f"{ap}50_95": figures.ap50_95}),
        **_fields({name: getattr(figures, name) for name in ESTIMATED[1:]}),
        "labels": figures.labels,
        **{outcome.key: figures.outcomes[outcome] for outcome in Outcome},
        "false_alarms": figures.false_alarms,
    }


def _fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Write an estimate as a plain number, with its interval beside it."""
    fields: dict[str, Any] = {}
    for name, value in values.items():
        estimated = isinstance(value, Estimate)
        fields |= {name: value.value, f"{name}_interval": value.interval} if estimated else {name: value}
    return fields


def _swing(swing: Swing) -> dict[str, Any]:
    return asdict(swing) | {"size": swing.size, "real": swing.real}


def _unstable(unstable: UnstableObject) -> dict[str, Any]:
    angles = [
        {"angle": moment.angle, "outcome": moment.outcome.key, "score": moment.score, "said": moment.said}
        for moment in unstable.moments
    ]
    names = ("item", "label", "box", "scale", "worst_angle")
    return {name: getattr(unstable, name) for name in names} | {"angles": angles}


def _rounded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _rounded(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(part) for part in value]
    return round(value, DECIMALS) + 0.0 if isinstance(value, float) else value  # adding 0.0 turns -0.0 into 0.0
