"""Reducing each model's records to its results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eqyolo.audit.results import ModelResult, SequenceRecall, UprightBoxes
from eqyolo.audit.running.journal import Journal, Journals
from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.statistics.bootstrap import Bootstrap, Draws, Estimate, SampleSize, class_mean
from eqyolo.audit.statistics.counts import MatchCounts
from eqyolo.audit.statistics.groups import Group
from eqyolo.audit.statistics.headings import HeadingCounts
from eqyolo.audit.statistics.table import ScoreTable
from eqyolo.audit.statistics.unstable import UnstablePool, describe
from eqyolo.data.dataset import Item
from eqyolo.errors import EqyoloError

MAX_SEQUENCES = 12  # the longest get a row of their own


@dataclass(frozen=True, eq=False)
class Sample:
    """The pictures that were measured.

    Attributes:
        items: Those that could be read.
        keys: The name of each one's records.
        groups: Those that are resampled together.
        bootstrap: The resamples.
    """

    items: Sequence[Item]
    keys: Sequence[str]
    groups: Sequence[Group]
    bootstrap: Bootstrap


@dataclass(frozen=True, eq=False)
class _Summary:
    result: ModelResult
    mean_map50: dict[str, Draws]  # by the kinds of IoU that the model was scored with
    size: SampleSize


def summarise(
    journals: Journals, sample: Sample, plan: Plan, settings: AuditSettings, tick: Callable[[], None]
) -> list[ModelResult]:
    """Return each model's results.

    Args:
        journals: Each model's, with a record of every picture in the sample.
        sample: The pictures.
        plan: The trials.
        settings: Of the audit.
        tick: Called now and then, so that the work can be cancelled.
    """
    summaries = []
    for audited, journal in journals.items():
        try:
            with TemporaryDirectory(dir=journal.folder) as folder:
                summaries.append(_summarise(audited, journal, Path(folder), sample, plan, settings, tick))
        except OSError as error:
            raise EqyoloError(
                f"Cannot write in {journal.folder}: {error.strerror}. The same command resumes."
            ) from error
    first, *others = summaries
    labelled = next(iter(journals)).labelled
    return [first.result, *(replace(one.result, lead=_lead(one, first) if labelled else None) for one in others)]


def _lead(summary: _Summary, first: _Summary) -> Estimate | None:
    """Rotated IoU is the stricter, so an oriented and an upright model are both compared by upright boxes."""
    if summary.result.class_swings.keys() != first.result.class_swings.keys():
        return None
    iou_type = first.result.iou_type if first.result.iou_type == summary.result.iou_type else "upright"
    return Estimate.of_change(summary.mean_map50[iou_type] - first.mean_map50[iou_type], summary.size)


def _summarise(
    audited: AuditedModel,
    journal: Journal,
    folder: Path,
    sample: Sample,
    plan: Plan,
    settings: AuditSettings,
    tick: Callable[[], None],
) -> _Summary:
    model, names, turned = audited.model, audited.classes.data_names, plan.turned
    counts, pool = MatchCounts(folder, plan, len(names), sample.bootstrap), UnstablePool(turned)
    headings = HeadingCounts(turned, sample.bootstrap, audited.labelled) if audited.rotated else None
    group_of = {member: group for group in sample.groups for member in group.members}
    longest = sorted(sample.groups, key=lambda group: -len(group.members))[:MAX_SEQUENCES]
    # The number of objects in each long sequence, and then the number found at each angle.
    found_in = {group.name: np.zeros(len(turned) + 1, int) for group in longest if len(group.members) > 1}
    for position, key in enumerate(sample.keys):
        record, group = journal.read(key), group_of[position]
        counts.add(position, record)
        pool.add(position, group.name, record)
        if headings:
            headings.add(position, record)
        if group.name in found_in:
            found = record.objects["outcome"][: len(turned)] == Outcome.FOUND
            found_in[group.name] += (len(record.classes), *found.sum(axis=1))
        tick()
    if not len(counts.classes):
        raise EqyoloError(_nothing_to_audit(audited, settings))

    scores = {}
    for index, trial in enumerate(plan.trials):
        scores[trial] = counts.scores(index, settings.conf)
        tick()
    table = ScoreTable(plan, scores, names, counts.classes.tolist(), counts.labels[counts.classes])
    size, quarters = table.size(), [trial for trial in turned if not trial.oblique]
    result = ModelResult(
        name=audited.name,
        source=audited.source,
        fingerprint=model.fingerprint,
        title=model.title,
        purpose=model.purpose,
        parameters=model.parameter_count,
        iou=audited.iou,
        iou_type="rotated" if audited.rotated else "upright",
        box_only=counts.box_only / size.objects,
        units=size.units,
        trials=tuple(map(table.trial_result, plan.trials)),
        mean_map50=table.map50(turned),
        lead=None,
        swing=table.swing("ap50", turned),
        quarter_swing=table.swing("ap50", quarters) if len(quarters) > 1 else None,
        loose_swing=table.swing("loose_recall", turned),
        class_swings=table.class_swings(),
        poor_box_share=table.poor_box_share(),
        controls=table.controls(),
        remedies=table.remedies(),
        confusions=table.confusions(),
        sequences=tuple(
            SequenceRecall(group.name, len(group.members), int(sums[0]), tuple((sums[1:] / sums[0]).tolist()))
            for group in longest
            if (sums := found_in.get(group.name)) is not None and sums[0]
        ),
        unstable=tuple(describe(one, audited, sample.items[one.position], turned, settings) for one in pool.chosen()),
        axes=headings.result(table.draws("axis_error", turned)) if headings else None,
    )
    means: dict[str, Draws] = {result.iou_type: table.draws("ap50", turned).mean(axis=0)}
    if audited.also_upright:
        draws = np.stack([class_mean(counts.upright_ap50(index)) for index in range(len(turned))])
        means["upright"] = draws.mean(axis=0)
        by_angle = tuple(Estimate.of(one, size) for one in draws)
        result = replace(result, upright_boxes=UprightBoxes(Estimate.of(means["upright"], size), by_angle))
    return _Summary(result, means, size)


def _nothing_to_audit(audited: AuditedModel, settings: AuditSettings) -> str:
    if audited.labelled:
        return f"No picture that could be read has a label of a class of {audited.name}."
    return (
        f"{audited.name} finds nothing above {settings.conf:g} in the upright pictures, so it has no answers to be "
        f"held to. {audited.model.purpose} Try another scale, or a lower score threshold."
    )
