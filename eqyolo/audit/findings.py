"""The rules that decide what a swing is due to."""

from eqyolo.audit.bootstrap import NEGLIGIBLE, Swing
from eqyolo.audit.results import Control, Finding, ModelResult

LITTLE = 0.1  # an mAP50 at which steadiness means nothing
LEVEL = 0.15  # an mAP50 that swings more is not called level, however few the pictures
CLEARLY_MORE = 2  # rotation must cost this many times what a control does
SOME_BOX_ONLY = 0.1
MOSTLY = 0.5


def finding(model: ModelResult) -> Finding:
    if model.swing.best < LITTLE:
        return "finds-little"
    if turning_alone_costs(model):
        return "rotation"
    if not model.swing.real:
        if loses_sight(model):  # AP only ranks, so it misses scores that sink together
            return "threshold" if model.swing.size < LEVEL else "rotation"
        return "steady" if model.swing.size < NEGLIGIBLE else "noise"
    if model.swing.size <= CLEARLY_MORE * abs(strongest_side_effect(model).map50_change.value):
        return "side-effect"
    return "label-rule" if labels_in_doubt(model) and not loses_sight(model) else "rotation"


def turning_alone_costs(model: ModelResult) -> bool:
    """Quarter turns resample nothing and move every label exactly, so only a shift could also explain their swing."""
    swing = model.quarter_swing
    return bool(swing and swing.real and swing.size > CLEARLY_MORE * abs(model.controls["shift"].map50_change.value))


def loses_sight(model: ModelResult) -> bool:
    """Whether loose recall swings, which no rule for turning labels can bring about."""
    side_effect = max(abs(control.loose_recall_change.value) for control in _side_effects(model, model.loose_swing))
    return model.loose_swing.real and model.loose_swing.size > CLEARLY_MORE * side_effect


def strongest_side_effect(model: ModelResult) -> Control:
    return max(_side_effects(model, model.swing), key=lambda control: abs(control.map50_change.value))


def _side_effects(model: ModelResult, swing: Swing) -> list[Control]:
    resamples = swing.best_angle % 90 or swing.worst_angle % 90
    return [model.controls["shift"], *([model.controls["resampling"]] if resamples else [])]


def labels_are_guessed(model: ModelResult) -> bool:
    return model.box_only >= SOME_BOX_ONLY and "oblique turns" in model.controls


def labels_in_doubt(model: ModelResult) -> bool:
    """Whether the worst angle is oblique, and most of what such angles lose is boxes that miss a guessed label."""
    return labels_are_guessed(model) and model.swing.worst_angle % 90 != 0 and (model.poor_box_share or 0) >= MOSTLY
