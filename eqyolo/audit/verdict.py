"""The findings in plain words. No sentence holds a timing, so one audit always gets one verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from eqyolo.audit import findings
from eqyolo.audit.bootstrap import NEGLIGIBLE, Estimate, Swing
from eqyolo.audit.outcomes import FAILURES, Outcome
from eqyolo.audit.results import Evidence, Finding, Judgement, ModelResult
from eqyolo.data.classes import listing

NO_SWING = 0.005  # what two decimals show as 0
HOLDS_WITHIN = 0.05
FEW_GROUPS = 10
FEW_LABELS = 10
MAX_NAMED = 3
FAILURE_PHRASES = {
    Outcome.MISSED: "are missed",
    Outcome.WRONG_CLASS: "get the wrong class",
    Outcome.POOR_BOX: "get a poor box",
    Outcome.SUPPRESSED: "are suppressed by a neighbour's box",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def signed(value: float, digits: int = 2) -> str:
    return f"{0:.{digits}f}" if round(value, digits) == 0 else f"{value:+.{digits}f}".replace("-", "−")


def judge(model: ModelResult, evidence: Evidence) -> Judgement:
    finding = findings.finding(model)
    figure = "mAP50" if evidence.labelled else "mAP50 against its own upright answers"
    reasons = [] if finding == "finds-little" else _reasons(model, finding)
    return Judgement(finding, _headline(model, finding, figure), tuple(reasons), _advice(model, finding))


def _range(swing: Swing) -> str:
    return f"{swing.best:.2f} at {swing.best_angle:g}° to {swing.worst:.2f} at {swing.worst_angle:g}°"


def _with_interval(change: Estimate) -> str:
    interval = (
        f" (95% interval {signed(change.interval[0])} to {signed(change.interval[1])})" if change.interval else ""
    )
    return signed(change.value) + interval


def _headline(model: ModelResult, finding: Finding, figure: str) -> str:
    name, swing = model.name, model.swing
    if finding == "finds-little":
        return f"{name} finds almost nothing at any angle: its best {figure} is {swing.best:.2f}."
    if finding == "steady":
        angles = "at every angle tried" if "oblique turns" in model.controls else "over quarter turns"
        span = " and ".join(dict.fromkeys(f"{value:.2f}" for value in (swing.worst, swing.best)))
        return f"{name} is steady {angles}: {figure} stays {'between' if ' ' in span else 'at'} {span}."
    if finding == "threshold":
        return (
            f"{name} loses objects at some angles, though {figure} shows no clear swing: at the score threshold, "
            f"the share that it finds falls from {_range(model.loose_swing)}."
        )
    if finding == "noise":
        chance = "" if swing.noise is None else f", and chance alone could give a gap of {min(swing.noise, 1):.2f}"
        return f"{name} has a swing that this data cannot tell from noise: {figure} goes from {_range(swing)}{chance}."
    if finding == "side-effect":
        return f"{name} is upset by a side effect of turning: {figure} falls from {_range(swing)}."
    if finding == "label-rule":
        return f"{name} loses at oblique angles, but the labels may be the cause: {figure} falls from {_range(swing)}."
    if findings.labels_in_doubt(model):  # quote only what the rule for turning labels cannot have caused
        exact = model.quarter_swing if findings.turning_alone_costs(model) else None
        figure, swing = (
            (f"over quarter turns {figure}", exact)
            if exact
            else ("the share of objects that it finds", model.loose_swing)
        )
    elif model.upright.ap50.value > swing.best - NEGLIGIBLE > swing.worst + NEGLIGIBLE:  # readers know upright best
        swing = replace(swing, best_angle=0.0, best=model.upright.ap50.value)
    verb = "fails under rotation" if swing.worst < swing.best / 2 else "depends on the angle"
    return f"{name} {verb}: {figure} falls from {_range(swing)}."


def _reasons(model: ModelResult, finding: Finding) -> Iterator[str]:
    swing, quarters = model.swing, model.quarter_swing
    if finding == "steady" and (swing.noise or 0) > NEGLIGIBLE:
        yield f"On these pictures a swing of up to {min(swing.noise or 0, 1):.2f} could go unseen."
    if finding in ("rotation", "side-effect"):
        yield _cause(model, finding)
    if quarters and finding not in ("steady", "threshold"):
        if quarters.size < NO_SWING:
            yield "It has no swing over quarter turns: all of the change lies at the angles between them."
        elif findings.turning_alone_costs(model) and not findings.labels_in_doubt(model):
            yield f"Quarter turns, which resample nothing and keep labels exact, alone take it from {_range(quarters)}."
    if finding == "rotation" and swing.size > HOLDS_WITHIN and not findings.labels_in_doubt(model):
        yield f"It stays within {HOLDS_WITHIN} of its best {_where_it_holds(model)}."
        yield from _failures(model)
    if finding != "steady" and findings.labels_are_guessed(model) and model.poor_box_share is not None:
        yield _label_rule(model)
    yield from _classes(model)


def _cause(model: ModelResult, finding: Finding) -> str:
    shift, resampling = (signed(model.controls[kind].map50_change.value) for kind in ("shift", "resampling"))
    controls = f"a shift alone changes mAP50 by {shift}, and resampling alone by {resampling}"
    if finding == "side-effect":
        return f"Half of that or more needs no rotation: {controls}."
    beyond_noise = "The swing is beyond noise, and its" if model.swing.noise is not None and model.swing.real else "Its"
    return f"{beyond_noise} cause is the turn itself: {controls}."


def _where_it_holds(model: ModelResult) -> str:
    marked = [(at.overall.ap50.value >= model.swing.best - HOLDS_WITHIN, at.trial.angle) for at in model.angles]
    first_bad = [holds for holds, _ in marked].index(False)  # start there, so that no arc is cut at 0°
    runs = groupby(marked[first_bad:] + marked[:first_bad], key=lambda pair: pair[0])
    arcs = sorted([angle for _, angle in run] for holds, run in runs if holds)
    if len(arcs) > 4:
        return f"at {sum(map(len, arcs))} of the {len(marked)} angles"
    if all(len(arc) == 1 for arc in arcs):
        return "only at " + _joined([f"{arc[0]:g}°" for arc in arcs])
    return _joined([f"from {arc[0]:g}° to {arc[-1]:g}°" if len(arc) > 1 else f"at {arc[0]:g}°" for arc in arcs])


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _failures(model: ModelResult) -> Iterator[str]:
    angle = model.swing.worst_angle
    worst, best = model.at(angle), model.at(model.swing.best_angle)
    shares = sorted(((worst.outcomes[kind] / worst.labels, kind) for kind in FAILURES), reverse=True)
    parts = [(f"{share:.0%}", FAILURE_PHRASES[kind]) for share, kind in shares if share >= 0.01]
    if parts:
        first = f"{parts[0][0]} of the objects {parts[0][1]}"
        yield f"At {angle:g}°, {_joined([first, *map(' '.join, parts[1:])])}."
    lost = best.outcomes[Outcome.FOUND] - worst.outcomes[Outcome.FOUND]
    if worst.false_alarms - best.false_alarms > 2 * max(lost, 0):  # a lost object often leaves a false alarm behind
        yield f"False alarms rise from {best.false_alarms:,} to {worst.false_alarms:,} at {angle:g}°."


def _label_rule(model: ModelResult) -> str:
    loose = model.loose_swing
    beyond = "" if loose.real else ", which is negligible" if loose.size < NEGLIGIBLE else ", which is within noise"
    return (
        f"Of the objects that it loses at oblique angles, {model.poor_box_share:.0%} are still seen but get a poor "
        "box, and a box-only label is itself a guess there. Loose recall, which does not depend on that guess, goes "
        f"from {_range(loose)}{beyond}."
    )


def _classes(model: ModelResult) -> Iterator[str]:
    if len(model.class_swings) < 2 or findings.labels_in_doubt(model):
        return
    upright = model.trials[0].classes
    hit = [
        (name, swing)
        for name, swing in model.class_swings.items()
        if swing.real and swing.size >= HOLDS_WITHIN and upright[name].labels >= FEW_LABELS
    ]
    hit.sort(key=lambda pair: -pair[1].size)
    if hit:
        named = [f"“{name}” ({swing.best:.2f} to {swing.worst:.2f} at {swing.worst_angle:g}°)" for name, swing in hit]
        yield f"Of the classes with enough objects to tell, AP50 falls most for {_joined(named[:MAX_NAMED])}."


def _advice(model: ModelResult, finding: Finding) -> str:
    if finding == "finds-little":
        return f"Check --scale and the pairing of classes before rotation. {model.purpose}"
    if finding == "steady":
        tried_oblique = "oblique turns" in model.controls
        return "It needs no remedy for rotation." if tried_oblique else "To try the angles between, use --step 15."
    if finding == "noise":
        return "Audit more pictures, from more places, before you act on this swing."
    if finding == "threshold":
        return "Choose the score threshold at its worst angle, not upright, or train with turns."
    if finding == "label-rule":
        return "Look at its strips before you retrain. Polygons or oriented labels on a few pictures would settle it."
    if finding == "side-effect":
        cure = "blur and changes of scale" if findings.strongest_side_effect(model).kind == "resampling" else "shifts"
        return f"Training with {cure} is likelier to help than a remedy for rotation."
    plain, *turned = model.remedies
    helpful = [remedy for remedy in turned if remedy.gain.clear and remedy.gain.value > 0]
    if not helpful:
        return "Test-time rotation brings no clear gain. " * bool(turned) + "Train with turns that cover these angles."
    most = max(remedy.map50.value for remedy in helpful)
    remedy = next(remedy for remedy in helpful if remedy.map50.value > most - NEGLIGIBLE)  # the cheapest that will do
    gain = (
        f"Test-time rotation with {remedy.turns} turns lifts its mean mAP50 from {plain.map50.value:.2f} to "
        f"{remedy.map50.value:.2f}, for {remedy.turns} passes a picture"
    )
    # With guessed labels in the mean, even a perfect remedy would fall short of the best angle.
    if remedy.map50.value >= model.swing.best - HOLDS_WITHIN or findings.labels_in_doubt(model):
        return f"{gain}. Use that, or train with turns to keep to one pass."
    return f"{gain}. That is short of its best, {model.swing.best:.2f}: train with turns to close the gap."


def comparisons(models: Sequence[ModelResult], evidence: Evidence) -> tuple[str, ...]:
    """Set each further model against the first."""
    first, lines = models[0], []
    for model in models[1:] if evidence.labelled else ():
        if model.lead is None:
            lines.append(
                f"{model.name} and {first.name} are scored on different classes, so their mAP does not compare."
            )
            continue
        standing = (
            "not clearly apart from" if not model.lead.clear else "ahead of" if model.lead.value > 0 else "behind"
        )
        lines.append(
            f"Over all angles {model.name} is {standing} {first.name}: mean mAP50 {model.mean_map50.value:.2f} against "
            f"{first.mean_map50.value:.2f}, a difference of {_with_interval(model.lead)}."
        )
    return tuple(lines)


def caveats(models: Sequence[ModelResult], evidence: Evidence) -> tuple[str, ...]:
    lines = []
    if not evidence.labelled:
        lines.append(
            "The pictures have no labels, so each model is held to its own answers at 0°. That measures consistency, "
            "not accuracy: a model that is always wrong in the same way scores 1."
        )
    if evidence.unread:
        lines.append(f"Left out as unreadable: {counted(len(evidence.unread), 'picture')}.")
    unit = "sequence" if evidence.sequences == evidence.groups else "picture"
    if any(model.swing.noise is None for model in models):
        lines.append(
            f"All objects lie in one {unit}, so there are no intervals, and nothing here says how other pictures would "
            "fare." + (" If its frames do differ, use --group picture." if unit == "sequence" else "")
        )
    elif evidence.groups < FEW_GROUPS:
        mixed = " or sequences" if 0 < evidence.sequences < evidence.groups else ""
        lines.append(f"The intervals rest on only {evidence.groups} independent {unit}s{mixed}, so they are rough.")
    classes = [pair for model in models if len(model.class_swings) > 1 for pair in model.trials[0].classes.items()]
    if rare := dict.fromkeys(f"“{name}”" for name, figures in classes if figures.labels < FEW_LABELS):
        lines.append(
            f"A class with under {FEW_LABELS} objects weighs as much in mAP as any other, and makes it jumpy: "
            f"{listing(rare)}."
        )
    return tuple(lines)
