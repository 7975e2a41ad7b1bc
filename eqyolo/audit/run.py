"""A whole audit: sample, estimate, run, summarise, judge, write."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from eqyolo.audit.report.page import report_html
from eqyolo.audit.report.tables import audit_csv, audit_json
from eqyolo.audit.results import AuditedData, AuditResult
from eqyolo.audit.running.duration import expected_seconds, in_words
from eqyolo.audit.running.journal import Journals, discard_all_journals, open_journals, other_journals
from eqyolo.audit.running.models import prepare_models
from eqyolo.audit.running.pictures import PictureResult, run_pictures
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.statistics.bootstrap import Bootstrap
from eqyolo.audit.statistics.groups import group_pictures
from eqyolo.audit.statistics.summary import Sample, summarise
from eqyolo.audit.stored import audit_files
from eqyolo.audit.verdict.commands import training_commands
from eqyolo.audit.verdict.overall import caveats, comparisons
from eqyolo.audit.verdict.sentences import judge
from eqyolo.audit.verdict.words import counted
from eqyolo.data.dataset import Dataset, Item
from eqyolo.errors import EqyoloError
from eqyolo.files import claim_outputs, write_file
from eqyolo.inference.model import Model
from eqyolo.progress import Progress, Say, silent
from eqyolo.replicas import join_replicas

DEFAULTS = AuditSettings()
LONG_SECONDS = 600


def audit(
    models: Sequence[Model],
    dataset: Dataset,
    out: str | Path,
    settings: AuditSettings = DEFAULTS,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    say: Say = lambda message: None,
    retrain_into: str | Path | None = None,
) -> AuditResult:
    """Audit models under rotation: at which angles they fail, on which objects, why, and what helps.

    After a kill, or an exception from `progress`, the same call resumes. Under `torchrun` the replicas share the
    pictures, and each returns the same result.

    Args:
        models: From `eqyolo.load` or `eqyolo.wrap`. Each further one is compared with the first.
        dataset: From `eqyolo.open_dataset`, with labels or without.
        out: The folder for `report.html`, `audit.json` and `audit.csv`.
        settings: The angles, the sample and the thresholds.
        overwrite: Whether to replace an earlier audit in `out`, finished or not, once this one is complete.
        progress: Called with the passes done and their total. Raise from it to cancel.
        say: Called with the estimated time, and with notes on the models and the data.
        retrain_into: The folder that the report's training commands write into, if not `out`, which may be temporary.

    Returns:
        The verdict and all numbers.

    Raises:
        EqyoloError: If `out` holds an earlier audit, an input or a running audit, or there is nothing to audit.
    """
    out, models = Path(out), [models] if isinstance(models, Model) else models
    with join_replicas() as replicas, ExitStack() as held:
        if replicas.leads:
            inputs = [*(model.path for model in models), *dataset.files]
            held.enter_context(claim_outputs(audit_files(out), inputs=inputs, overwrite=overwrite))  # and the journal
        chosen, plan = sampled(dataset, settings), Plan.of(settings)
        audited = prepare_models(models, dataset, settings)
        notes = (*dataset.notes, *(note for one in audited for note in one.notes))
        opened = []
        if replicas.leads:
            opened = held.enter_context(open_journals(out, audited, plan, settings, dataset.items))
            _announce(dict(zip(audited, opened, strict=True)), chosen.items, plan, settings, replicas.count, say)
            if other_journals(out, opened):
                handling = "removed at the end" if overwrite else "kept"
                say(
                    f"{out} holds an unfinished audit of other models, classes or settings. Its records are {handling}."
                )
            for note in notes:
                say(note)
        journals = dict(zip(audited, replicas.gather(opened)[0], strict=True))
        share = chosen.items[replicas.rank :: replicas.count]
        shares = replicas.gather(run_pictures(share, journals, plan, settings, progress, say))
        result = None
        if replicas.leads:
            pictures = [shares[index % replicas.count][index // replicas.count] for index in range(len(chosen.items))]
            sample, data = _grouped(chosen, pictures, len(dataset.items), settings)
            total = len(share) * len(audited) * len(plan.passes)
            results = summarise(journals, sample, plan, settings, lambda: progress(total, total))
            result = AuditResult(
                out,
                settings,
                data,
                tuple(results),
                tuple(judge(model, data.labelled) for model in results),
                comparisons(results, data.labelled),
                caveats(results, data),
                notes,
                training_commands(audited, dataset, settings, Path(retrain_into or out)),
            )
            html = report_html(result, sample.items, [model.conventions.fill for model in models])
            for path, text in zip(result.files, (html, audit_json(result), audit_csv(result)), strict=True):
                write_file(path, text)
            if overwrite:
                discard_all_journals(out)
        return replicas.gather(result)[0]


def check_out(out: Path, overwrite: bool) -> None:
    """Refuse a folder that `audit` would refuse, so that a caller need not load models and data first.

    Args:
        out: The folder.
        overwrite: Whether it may hold an earlier audit.
    """
    with claim_outputs(audit_files(out), overwrite=overwrite):
        pass


def sampled(dataset: Dataset, settings: AuditSettings) -> Dataset:
    """Return the pictures to audit, in the data's order. With one seed, a larger limit only adds pictures."""
    if not dataset.items:
        raise EqyoloError(f"{dataset.source} has no pictures to audit.")
    chosen = np.random.default_rng(settings.seed).permutation(len(dataset.items))[: settings.limit]
    return replace(dataset, items=[dataset.items[index] for index in np.sort(chosen)])


def _announce(
    journals: Journals, items: Sequence[Item], plan: Plan, settings: AuditSettings, processes: int, say: Say
) -> None:
    seconds = sum(
        expected_seconds(audited.model, items, plan, settings) * max(1 - journal.count() / len(items), 0)
        for audited, journal in journals.items()
    ) / min(processes, len(items))
    say(
        f"Auditing {counted(len(journals), 'model')} on {counted(len(items), 'picture')} at {len(plan.turned)} angles. "
        f"Estimated time: about {in_words(seconds)}."
        + (" With a limit on the pictures, it audits a sample." if seconds > LONG_SECONDS and len(items) > 1 else "")
    )
    if done := max(journal.count() for journal in journals.values()):
        say(f"Resuming with the records of {counted(done, 'picture')}. Any that has changed is run again.")


def _grouped(
    dataset: Dataset, pictures: Sequence[PictureResult], available: int, settings: AuditSettings
) -> tuple[Sample, AuditedData]:
    problems = tuple(picture.problem for picture in pictures if picture.problem is not None)
    items = [item for item, picture in zip(dataset.items, pictures, strict=True) if picture.problem is None]
    if not items:
        raise EqyoloError(f"No picture of {dataset.source} could be read. {problems[0]}")
    keys = [picture.key for picture in pictures if picture.problem is None]
    signatures = [picture.signature for picture in pictures if picture.signature]
    groups = group_pictures([item.name for item in items], signatures, settings.group)
    sequences = sum(len(group.members) > 1 for group in groups)
    return (
        Sample(items, keys, groups, Bootstrap.over(groups, settings.seed)),
        AuditedData(
            dataset.source, dataset.split, dataset.labelled, len(items), available, len(groups), sequences, problems
        ),
    )
