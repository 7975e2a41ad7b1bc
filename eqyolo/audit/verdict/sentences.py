"""The verdict on one model, in plain words.

No sentence holds a timing, so one audit always gets one verdict. None names a command-line option, since the page
shows the same words.
"""

from collections.abc import Iterator
from itertools import groupby

from eqyolo.audit.results import Judgement, ModelResult
from eqyolo.audit.running.outcomes import FAILURES, Outcome
from eqyolo.audit.statistics.bootstrap import NEGLIGIBLE, Swing
from eqyolo.audit.statistics.headings import HEADING_STEP
from eqyolo.audit.verdict import findings
from eqyolo.audit.verdict.findings import CLEARLY_MORE, WORTH_A_WORD, Diagnosis
from eqyolo.audit.verdict.words import joined, signed

NO_SWING = 0.005  # what two decimals show as 0
HOLDS_WITHIN = 0.05
FEW_LABELS = 10
MAX_NAMED = 3
FINE_STEP = 45  # a coarser step leaves too much untried to call a remedy needless
LARGE_AXIS_ERROR = 10  # degrees
FOUND_SHARE = "the share of objects that it finds"  # loose recall
FAILURE_PHRASES = {
    Outcome.MISSED: "are missed",
    Outcome.WRONG_CLASS: "get the wrong class",
    Outcome.POOR_BOX: "get a poor box",
    Outcome.SUPPRESSED: "are suppressed by a neighbour's box",
}


def judge(model: ModelResult, labelled: bool) -> Judgement:
    """Put a model's results into words.

    Args:
        model: Its results.
        labelled: False if its own upright answers stood in for labels.

    Returns:
        Its finding, with a headline, the reasons and advice.
    """
    diagnosis = findings.diagnose(model)
    map50 = "rotated " * (model.iou_type == "rotated") + "mAP50" + " against its own upright answers" * (not labelled)
    reasons = () if diagnosis.finding == "finds-little" else tuple(_reasons(model, diagnosis))
    return Judgement(diagnosis.finding, _headline(model, diagnosis, map50), reasons, _advice(model, diagnosis))


def _range(swing: Swing) -> str:
    return f"{swing.best:.2f} at {swing.best_angle:g}° to {swing.worst:.2f} at {swing.worst_angle:g}°"


def _exact_turns(model: ModelResult) -> str:
    return "quarter turns" if any(at.trial.angle % 180 == 90 for at in model.angles) else "half turns"


def _headline(model: ModelResult, diagnosis: Diagnosis, map50: str) -> str:
    name, swing = model.name, diagnosis.swing
    metric = {"quarter_map50": f"over {_exact_turns(model)} {map50}", "loose_recall": FOUND_SHARE}
    falls = f"{metric.get(diagnosis.metric, map50)} falls from {_range(swing)}"
    match diagnosis.finding:
        case "finds-little":
            verb = "scores" if model.loose_swing.best >= 2 * findings.LITTLE else "finds"
            return f"{name} {verb} almost nothing at any angle: its best {map50} is {swing.best:.2f}."
        case "steady":
            angles = "at every angle tried" if "oblique turns" in model.controls else f"over {_exact_turns(model)}"
            span = " and ".join(dict.fromkeys(f"{value:.2f}" for value in (swing.worst, swing.best)))
            but = ", though not in every class" * bool(_swinging_classes(model, diagnosis))
            return f"{name} is steady {angles}{but}: {map50} stays {'between' if ' ' in span else 'at'} {span}."
        case "noise":
            chance = "" if swing.noise is None else f", and chance alone could give a gap of {min(swing.noise, 1):.2f}"
            return (
                f"{name} has an overall swing that this data cannot tell from noise: {map50} goes from "
                f"{_range(swing)}{chance}."
            )
        case "threshold":
            return (
                f"{name} loses objects at some angles, though {map50} shows no clear swing: at the score threshold, "
                f"{falls}."
            )
        case "heading":
            return f"{name} depends on how objects lie, though {map50} shows no clear swing: {_axes(diagnosis)}."
        case "side-effect":
            return f"{name} is upset by a side effect of turning: {falls}."
        case "label-rule":
            return f"{name} loses at oblique angles, but the labels may be the cause: {falls}."
    fails = swing.worst < swing.best / 2 and not _upright_is_worst(model, diagnosis)
    return f"{name} {'fails under rotation' if fails else 'depends on the angle'}: {falls}."


def _upright_is_worst(model: ModelResult, diagnosis: Diagnosis) -> bool:
    """Whether the metric at 0° is as low as at the worst angle, or nearly."""
    upright = model.upright.loose_recall if diagnosis.metric == "loose_recall" else model.upright.ap50
    return upright.value - diagnosis.swing.worst < min(NEGLIGIBLE, diagnosis.swing.size / 2)


def _axes(diagnosis: Diagnosis) -> str:
    swing = diagnosis.swing
    if diagnosis.metric == "heading_recall":
        return (
            f"it finds {swing.best:.0%} of the objects whose long axis lies at {swing.best_angle:g}°, but "
            f"{swing.worst:.0%} of those at {swing.worst_angle:g}°"
        )
    where = "for objects that lie at" if diagnosis.metric == "heading_axis_error" else "in pictures turned by"
    return (
        f"its axes are off by {swing.best:.1f}° on average {where} {swing.best_angle:g}°, but by {swing.worst:.1f}° "
        f"{where} {swing.worst_angle:g}°"
    )


def _reasons(model: ModelResult, diagnosis: Diagnosis) -> Iterator[str]:
    finding, swing = diagnosis.finding, diagnosis.swing
    if finding == "steady" and (swing.noise or 0) > WORTH_A_WORD:
        yield f"On these pictures a swing of up to {min(swing.noise or 0, 1):.2f} could go unseen."
    if finding in ("rotation", "side-effect"):
        yield _cause(model, diagnosis)
    if diagnosis.metric == "map50" and finding != "steady":
        yield from _quarter_turns(model, diagnosis)
    if finding == "rotation" and diagnosis.metric != "loose_recall" and swing.size > HOLDS_WITHIN:
        if diagnosis.metric == "map50":
            yield f"It stays within {HOLDS_WITHIN} of its best {_where_it_holds(model, swing.best - HOLDS_WITHIN)}."
        yield from _failures(model, swing)
    if finding not in ("steady", "heading") and findings.labels_are_guessed(model) and model.poor_box_share:
        yield _label_rule(model)
    yield from _axis_reasons(model, diagnosis)
    if classes := _swinging_classes(model, diagnosis):
        named = [f"“{name}” ({one.best:.2f} to {one.worst:.2f} at {one.worst_angle:g}°)" for name, one in classes]
        yield f"Of the classes with enough objects to tell, AP50 falls most for {joined(named[:MAX_NAMED])}."


def _cause(model: ModelResult, diagnosis: Diagnosis) -> str:
    """Quote the controls. A large one that cannot explain this swing is left out, since it would seem to."""
    metric, swing = diagnosis.metric, diagnosis.swing
    shift, resampling = (findings.change_in(metric, model.controls[kind]) for kind in ("shift", "resampling"))
    controls = f"a shift alone changes {'that share' if metric == 'loose_recall' else 'mAP50'} by {signed(shift)}"
    if len(findings.side_effects(model, metric, swing)) > 1 or CLEARLY_MORE * abs(resampling) < swing.size:
        controls += f", and resampling alone by {signed(resampling)}"
    if diagnosis.finding == "side-effect":
        return f"Half of that or more can come about with no rotation: {controls}."
    return f"{'Its' if swing.noise is None else 'That is beyond noise, and its'} cause is the turn itself: {controls}."


def _quarter_turns(model: ModelResult, diagnosis: Diagnosis) -> Iterator[str]:
    quarters, turns = model.quarter_swing, _exact_turns(model)
    if quarters is None or "oblique turns" not in model.controls:
        return
    if quarters.size < NO_SWING:
        yield f"Its mAP50 has no swing over {turns}: all of the change lies at the angles between them."
    elif quarters.worst_angle != diagnosis.swing.worst_angle and findings.is_due_to_turning(model, "map50", quarters):
        yield f"{turns.capitalize()}, which resample nothing and keep labels exact, take it from {_range(quarters)}."


def _where_it_holds(model: ModelResult, bar: float) -> str:
    marked = [(at.overall.ap50.value >= bar, at.trial.angle) for at in model.angles]
    first_bad = min(range(len(marked)), key=lambda index: marked[index][0])  # start there, so no arc is cut at 0°
    runs = groupby(marked[first_bad:] + marked[:first_bad], key=lambda pair: pair[0])
    arcs = sorted([angle for _, angle in run] for holds, run in runs if holds)
    if len(arcs) > 4:
        return f"at {sum(map(len, arcs))} of the {len(marked)} angles"
    if all(len(arc) == 1 for arc in arcs):
        return "only at " + joined([f"{arc[0]:g}°" for arc in arcs])
    return joined([f"from {arc[0]:g}° to {arc[-1]:g}°" if len(arc) > 1 else f"at {arc[0]:g}°" for arc in arcs])


def _failures(model: ModelResult, swing: Swing) -> Iterator[str]:
    worst, best = model.at(swing.worst_angle), model.at(swing.best_angle)
    shares = sorted(((worst.outcomes[kind] / worst.labels, kind) for kind in FAILURES), reverse=True)
    parts = [(f"{share:.0%}", FAILURE_PHRASES[kind]) for share, kind in shares if share >= 0.01]
    if parts:
        first = f"{parts[0][0]} of the objects {parts[0][1]}"
        yield f"At {swing.worst_angle:g}°, {joined([first, *map(' '.join, parts[1:])])}."
    lost = best.outcomes[Outcome.FOUND] - worst.outcomes[Outcome.FOUND]
    if worst.false_alarms - best.false_alarms > 2 * max(lost, 0):  # a lost object often leaves a false alarm behind
        yield (
            f"False alarms rise from {best.false_alarms:,} at {swing.best_angle:g}° to {worst.false_alarms:,} at "
            f"{swing.worst_angle:g}°."
        )


def _label_rule(model: ModelResult) -> str:
    loose = model.loose_swing
    if loose.size < NEGLIGIBLE:
        change = f"stays near {loose.best:.2f}"
    elif findings.is_due_to_turning(model, "loose_recall", loose):
        change = f"falls from {_range(loose)}"
    else:
        why = "a shift or resampling could explain" if loose.real else "is within noise"
        change = f"goes from {_range(loose)}, which {why}"
    return (
        f"Of the objects that it loses at oblique angles, {model.poor_box_share:.0%} are still seen but get a poor "
        f"box, and a box-only label is itself a guess there. Loose recall, which does not depend on that guess, "
        f"{change}."
    )


def _axis_reasons(model: ModelResult, diagnosis: Diagnosis) -> Iterator[str]:
    found = findings.axis_findings(model)
    by_heading = any(one.metric == "heading_axis_error" for one in found)
    for one in found:
        if one != diagnosis and not (by_heading and one.metric == "axis_error"):  # the headings explain the angles
            yield _axes(one).capitalize() + "."
    if any(one.metric != "axis_error" for one in found) and model.angles[1].trial.angle > HEADING_STEP:
        yield (
            "At this step each object takes only some headings, so the objects may differ and not their headings. A "
            f"step of {HEADING_STEP}° would settle it."
        )
    error = model.axes.error if model.axes else None
    if error and error.value >= LARGE_AXIS_ERROR and not any(one.metric.endswith("axis_error") for one in found):
        yield f"Its axes are off by {error.value:.1f}° on average."


def _swinging_classes(model: ModelResult, diagnosis: Diagnosis) -> list[tuple[str, Swing]]:
    """Return the classes with a real swing, the largest first, less those that guessed labels could explain."""
    if len(model.class_swings) < 2:
        return []
    trusted = diagnosis.finding == "rotation" and diagnosis.metric == "map50"
    doubt = findings.labels_are_guessed(model) and not trusted
    swinging = [
        (name, swing)
        for name, swing in model.class_swings.items()
        if swing.real and swing.size >= WORTH_A_WORD and model.trials[0].classes[name].labels >= FEW_LABELS
        if not (doubt and swing.worst_angle % 90)
    ]
    return sorted(swinging, key=lambda pair: -pair[1].size)


def _advice(model: ModelResult, diagnosis: Diagnosis) -> str:
    swing = diagnosis.swing
    match diagnosis.finding:
        case "finds-little":
            return f"Check the scale and the pairing of classes before rotation. {model.purpose}"
        case "steady" | "noise" if _swinging_classes(model, diagnosis):
            return "Train with turns if a class that falls matters to you, unless a turn changes what it means."
        case "steady" if model.angles[1].trial.angle > FINE_STEP:
            return "To try the angles between, audit with a step of 15°."
        case "steady" if swing.noise is None or swing.noise > WORTH_A_WORD:
            return "Nothing here calls for a remedy. More pictures, from more places, would make that surer."
        case "steady":
            return "It needs no remedy for rotation."
        case "noise":
            return "Audit more pictures, from more places, before you act on this swing."
        case "threshold" if _upright_is_worst(model, diagnosis):
            return "It finds about as few upright as at any angle. Lower the score threshold, or train with turns."
        case "threshold":
            return f"Choose the score threshold at {swing.worst_angle:g}°, not upright, or train with turns."
        case "heading":
            return "Train with turns over the full circle, so that it learns every heading equally."
        case "label-rule":
            return (
                "Look at the objects in the report before you retrain. Polygons or oriented labels on a few pictures "
                "would settle it."
            )
        case "side-effect":
            blur = findings.side_effects(model, diagnosis.metric, swing)[0].kind == "resampling"
            cure = "blur and changes of scale" if blur else "shifts"
            return f"Training with {cure} is likelier to help with that than a remedy for rotation."
    stored_turned = _upright_is_worst(model, diagnosis) and swing.worst < swing.best / 2
    return "It does badly upright, so check which way up the pictures are. " * stored_turned + _remedy(model, diagnosis)


def _remedy(model: ModelResult, diagnosis: Diagnosis) -> str:
    plain, *turned = model.remedies
    helpful = [remedy for remedy in turned if remedy.gain.clear and remedy.gain.value > 0]
    if not helpful:
        tried = "Test-time rotation brings no clear gain in mAP50. " * bool(turned)
        return tried + "Train with turns that cover these angles."
    most = max(remedy.map50.value for remedy in helpful)
    remedy = next(remedy for remedy in helpful if remedy.map50.value > most - NEGLIGIBLE)  # the cheapest that will do
    some = " over the angles at which it was tried" * (len(remedy.angles) < len(model.angles))
    gain = (
        f"Test-time rotation with {remedy.turns} turns lifts its mean mAP50{some} from {plain.map50.value:.2f} to "
        f"{remedy.map50.value:.2f}, for {remedy.turns} passes a picture"
    )
    best = model.swing.best if diagnosis.metric == "loose_recall" else diagnosis.swing.best
    if not findings.labels_in_doubt(model):  # against guessed labels, even a perfect remedy would fall short
        if remedy.map50.value < best - HOLDS_WITHIN:
            return f"{gain}. That is short of its best, {best:.2f}: train with turns to close the gap."
        if remedy.worst_map50 < best - 2 * HOLDS_WITHIN:
            return f"{gain}. Its worst angle still has only {remedy.worst_map50:.2f}: train with turns to mend that."
    return f"{gain}. Use that, or train with turns to keep to one pass."
