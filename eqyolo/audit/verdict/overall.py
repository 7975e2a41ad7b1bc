"""The sentences of the verdict that concern the whole audit: how models compare, and what limits the conclusions."""

from collections.abc import Iterator, Sequence

from eqyolo.audit.results import AuditedData, ModelResult
from eqyolo.audit.statistics.bootstrap import NEGLIGIBLE, Estimate
from eqyolo.audit.verdict.sentences import FEW_LABELS
from eqyolo.audit.verdict.words import counted, joined, signed
from eqyolo.data.classes import listing

FEW_UNITS = 10


def comparisons(models: Sequence[ModelResult], labelled: bool) -> tuple[str, ...]:
    """Return a sentence that sets each further model against the first. Without labels there are none."""
    return tuple(_comparison(model, models[0]) for model in models[1:] if labelled)


def _comparison(model: ModelResult, first: ModelResult) -> str:
    if (lead := model.lead) is None:
        return f"{model.name} and {first.name} are scored on different classes, so their mAP does not compare."
    mixed = model.iou_type != first.iou_type
    own, other = ((one.upright_boxes if mixed and one.upright_boxes else one).mean_map50 for one in (model, first))
    how = ", with both scored by upright boxes since only one gives oriented ones," * mixed
    interval = f" (95% interval {signed(lead.interval[0])} to {signed(lead.interval[1])})" if lead.interval else ""
    return (
        f"Over all angles{how} {model.name} is {_standing(lead)} {first.name}: mean mAP50 {own.value:.2f} against "
        f"{other.value:.2f}, a difference of {signed(lead.value)}{interval}."
    )


def _standing(lead: Estimate) -> str:
    if lead.clear:
        return "ahead of" if lead.value > 0 else "behind"
    return "about level with" if abs(lead.value) < NEGLIGIBLE else "not clearly apart from"


def caveats(models: Sequence[ModelResult], data: AuditedData) -> tuple[str, ...]:
    """Return the sentences that say how far the results of these models on this data can be trusted."""
    lines = []
    if not data.labelled:
        lines.append(
            "The pictures have no labels, so each model is held to its own answers at 0°. That measures consistency, "
            "not accuracy: a model that is always wrong in the same way scores 1."
        )
    if data.unread:
        lines.append(f"Left out as unreadable: {counted(len(data.unread), 'picture')}.")
    lines += _on_intervals(models, data)
    classes = [pair for model in models if len(model.class_swings) > 1 for pair in model.trials[0].classes.items()]
    if rare := dict.fromkeys(f"“{name}”" for name, metrics in classes if metrics.labels < FEW_LABELS):
        lines.append(
            f"A class with under {FEW_LABELS} objects weighs as much in mAP as any other, and makes it jumpy: "
            f"{listing(rare)}."
        )
    return tuple(lines)


def _on_intervals(models: Sequence[ModelResult], data: AuditedData) -> Iterator[str]:
    kinds = ["picture"] * (data.sequences < data.groups) + ["sequence"] * (data.sequences > 0)
    if alone := [model.name for model in models if model.units < 2]:
        whose = "" if len(alone) == len(models) else f" for {joined(alone)}"
        yield (
            f"All objects{whose} lie in one {' or '.join(kinds)}, so there are no intervals{whose}, and nothing here "
            "says how other pictures would fare."
            + " If its frames do differ, group by picture."
            * (kinds == ["sequence"])
        )
    if few := [model.units for model in models if 2 <= model.units < FEW_UNITS]:
        which = "The other" if alone else "The" if len(few) == len(models) else "Some"
        units = " or ".join(f"{kind}s" for kind in kinds)
        yield f"{which} intervals rest on only {min(few)} independent {units}, so they are rough."
