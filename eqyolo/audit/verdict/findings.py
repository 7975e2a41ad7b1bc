"""The rules that decide what a swing is due to."""

from dataclasses import dataclass, replace
from typing import Literal

from eqyolo.audit.results import Control, Finding, Metrics, ModelResult, TrialResult
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.statistics.bootstrap import NEGLIGIBLE, Swing

LITTLE = 0.1  # an mAP50 at which steadiness means nothing
LEVEL = 0.15  # an mAP50 that swings more is not called level, however few the pictures
WORTH_A_WORD = 0.05  # the least swing of a second metric that the verdict mentions
CLEARLY_MORE = 2  # rotation must cost this many times what a control does
SOME_BOX_ONLY = 0.1
MOSTLY = 0.5

Metric = Literal["map50", "quarter_map50", "loose_recall", "heading_recall", "heading_axis_error", "axis_error"]


@dataclass(frozen=True)
class Diagnosis:
    """A finding, and the one swing that shows it. The headline, its reasons and the advice all speak of that swing."""

    finding: Finding
    metric: Metric
    swing: Swing


def diagnose(model: ModelResult) -> Diagnosis:
    """Return the first finding that applies to a model. docs/audit.md lists them."""
    swing, loose = model.swing, model.loose_swing
    if swing.best < LITTLE:
        return Diagnosis("finds-little", "map50", swing)
    if is_due_to_turning(model, "map50", swing) and not labels_in_doubt(model):
        # Readers know the upright figure best, so it stands in for a best angle that is hardly better.
        from_upright = replace(swing, best_angle=0.0, best=model.upright.ap50.value)
        near = swing.best - from_upright.best < NEGLIGIBLE and is_due_to_turning(model, "map50", from_upright)
        return Diagnosis("rotation", "map50", from_upright if near else swing)
    if model.quarter_swing and is_due_to_turning(model, "quarter_map50", model.quarter_swing):
        return Diagnosis("rotation", "quarter_map50", model.quarter_swing)
    if is_due_to_turning(model, "loose_recall", loose):  # AP only ranks, so it misses scores that sink together
        return Diagnosis("rotation" if swing.real or swing.size >= LEVEL else "threshold", "loose_recall", loose)
    if swing.real:
        return Diagnosis("label-rule" if is_due_to_turning(model, "map50", swing) else "side-effect", "map50", swing)
    if of_axes := axis_findings(model):
        return of_axes[0]
    if loose.real and loose.size >= WORTH_A_WORD:
        return Diagnosis("side-effect", "loose_recall", loose)
    return Diagnosis("steady" if swing.size < NEGLIGIBLE else "noise", "map50", swing)


def axis_findings(model: ModelResult) -> list[Diagnosis]:
    """Return an oriented model's real swings in recall by heading and in axis error, the gravest first.

    Where objects lie every way, each angle has its share of the bad headings, so mAP50 against the angle is flat.
    """
    if model.axes is None:
        return []
    swings: dict[Metric, Swing | None] = {
        "heading_recall": model.axes.heading_recall_swing,
        "heading_axis_error": model.axes.heading_swing,
        "axis_error": model.axes.swing,
    }
    return [
        Diagnosis("heading", metric, swing)
        for metric, swing in swings.items()
        if swing and swing.real and swing.size >= WORTH_A_WORD
    ]


def change_in(metric: Metric, control: Control) -> float:
    """Return how much a control changes mAP50 or loose recall."""
    return (control.loose_recall_change if metric == "loose_recall" else control.map50_change).value


def side_effects(model: ModelResult, metric: Metric, swing: Swing) -> list[Control]:
    """Return the controls that could explain a swing, the strongest first.

    Only oblique angles are resampled, so a loss from resampling explains only an oblique worst angle.
    """
    controls, resampling = [model.controls["shift"]], model.controls["resampling"]
    if (swing.worst_angle if change_in(metric, resampling) <= 0 else swing.best_angle) % 90:
        controls.append(resampling)
    return sorted(controls, key=lambda control: -abs(change_in(metric, control)))


def is_due_to_turning(model: ModelResult, metric: Metric, swing: Swing) -> bool:
    """Return whether a swing is real, and clearly more than a shift or resampling gives."""
    return swing.real and swing.size > CLEARLY_MORE * abs(change_in(metric, side_effects(model, metric, swing)[0]))


def labels_are_guessed(model: ModelResult) -> bool:
    """Return whether box-only labels were turned by oblique angles, where their boxes are not exact."""
    return model.box_only >= SOME_BOX_ONLY and "oblique turns" in model.controls


def labels_in_doubt(model: ModelResult) -> bool:
    """Return whether the worst angle is oblique, and most of what such angles lose is boxes that miss a guess."""
    return labels_are_guessed(model) and model.swing.worst_angle % 90 != 0 and (model.poor_box_share or 0) >= MOSTLY


def worst_under(model: ModelResult, bar: float) -> TrialResult | None:
    """Hold a model's mAP50 to a bar at every angle.

    Even a perfect model gets poor boxes where a box-only label is a guess. So an oblique angle that loses mostly those
    is excused, as long as its loose recall meets the bar.

    Args:
        model: Its results.
        bar: The least mAP50 that passes.

    Returns:
        The worst angle that fails, or None.
    """

    def excused(at: TrialResult) -> bool:
        guessed = at.trial.oblique and labels_are_guessed(model) and _loses_poor_boxes(model.upright, at.overall)
        return guessed and at.overall.loose_recall.value >= bar

    failing = [at for at in model.angles if at.overall.ap50.value < bar and not excused(at)]
    return min(failing, key=lambda at: at.overall.ap50.value, default=None)


def _loses_poor_boxes(before: Metrics, after: Metrics) -> bool:
    lost = before.outcomes[Outcome.FOUND] - after.outcomes[Outcome.FOUND]
    return after.outcomes[Outcome.POOR_BOX] - before.outcomes[Outcome.POOR_BOX] >= MOSTLY * lost > 0
