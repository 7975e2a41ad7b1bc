"""A whole audit: sample, estimate, measure, summarise, write."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eqyolo.audit.bootstrap import Bootstrap
from eqyolo.audit.commands import training_commands
from eqyolo.audit.duration import expected_seconds, in_words
from eqyolo.audit.entrants import Entrant, enter
from eqyolo.audit.groups import group_pictures
from eqyolo.audit.journal import Journal, discard_journals, has_records, open_journals
from eqyolo.audit.report import report_html
from eqyolo.audit.results import AuditResult, Evidence
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.summary import Sample, summarise
from eqyolo.audit.tables import audit_csv, audit_json
from eqyolo.audit.trials import Plan
from eqyolo.audit.verdict import caveats, comparisons, counted, judge
from eqyolo.audit.visits import Visit, visit_all
from eqyolo.data.dataset import Dataset, Item
from eqyolo.errors import EqyoloError
from eqyolo.files import write_file
from eqyolo.inference.model import Model
from eqyolo.progress import Progress, silent
from eqyolo.replicas import join_replicas

OUTPUTS = ("report.html", "audit.json", "audit.csv")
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
    say: Callable[[str], None] = lambda message: None,
) -> AuditResult:
    """Audit models under rotation, and write `report.html`, `audit.json` and `audit.csv` into the folder `out`.

    `progress` counts passes of a network. After a kill, or an exception from `progress`, the same call resumes.
    Under `torchrun` the replicas share the pictures, and each returns the same result.
    """
    out = Path(out)
    check_out(out, overwrite)
    available, dataset = len(dataset.items), sampled(dataset, settings)
    entrants, plan = enter(models, dataset, settings), Plan.of(settings)
    journals = {entrant: Journal.of(out, entrant, plan, settings) for entrant in entrants}
    notes = (*dataset.notes, *(note for entrant in entrants for note in entrant.notes))
    open_journals(out)

    with join_replicas() as replicas:
        if replicas.leads:
            say(_forecast(journals, dataset.items, plan, settings, replicas.count))
            if done := max(map(len, journals.values())):
                say(f"Resuming with the records of {counted(done, 'picture')}. Any that has changed is run again.")
            elif has_records(out):
                say(f"The unfinished audit in {out} had other models, classes or settings, so this one starts afresh.")
            for note in notes:
                say(note)
        replicas.gather(None)  # the leader has counted the earlier records before any new one is written
        share = dataset.items[replicas.rank :: replicas.count]
        shares = replicas.gather(visit_all(share, journals, plan, settings, progress, say))
        result = None
        if replicas.leads:
            visits = [shares[index % replicas.count][index // replicas.count] for index in range(len(dataset.items))]
            total = len(share) * len(entrants) * len(plan.passes)
            sample, evidence = _gathered(dataset, visits, available, settings)
            results = summarise(journals, sample, plan, settings, lambda: progress(total, total))
            result = AuditResult(
                out,
                settings,
                evidence,
                tuple(results),
                tuple(judge(model, evidence) for model in results),
                comparisons(results, evidence),
                caveats(results, evidence),
                notes,
                training_commands(results, evidence, settings, out),
            )
            html = report_html(result, sample.items, [model.conventions.fill for model in models])
            for name, text in zip(OUTPUTS, (html, audit_json(result), audit_csv(result)), strict=True):
                write_file(out / name, text)
            discard_journals(out)
        return replicas.gather(result)[0]


def check_out(out: Path, overwrite: bool) -> None:
    try:
        if out.exists() and not out.is_dir():
            raise EqyoloError(f"{out} is a file. --out names a folder for the audit's three files.")
        if not overwrite and any((out / name).exists() for name in OUTPUTS):
            raise EqyoloError(f"{out} holds an earlier audit. Choose another --out, or replace it with --overwrite.")
    except OSError as error:
        raise EqyoloError(f"Cannot write in {out}: {error.strerror}.") from error


def sampled(dataset: Dataset, settings: AuditSettings) -> Dataset:
    """Return the pictures to audit, in the data's order. With one seed, a larger limit only adds pictures."""
    if not dataset.items:
        raise EqyoloError(f"{dataset.source} has no pictures to audit.")
    chosen = np.random.default_rng(settings.seed).permutation(len(dataset.items))[: settings.limit]
    return replace(dataset, items=[dataset.items[index] for index in np.sort(chosen)])


def _forecast(
    journals: Mapping[Entrant, Journal], items: Sequence[Item], plan: Plan, settings: AuditSettings, processes: int
) -> str:
    seconds = sum(
        expected_seconds(entrant.model, items, plan, settings) * max(1 - len(journal) / len(items), 0)
        for entrant, journal in journals.items()
    ) / min(processes, len(items))
    return (
        f"Auditing {counted(len(journals), 'model')} on {counted(len(items), 'picture')} at {len(plan.turned)} angles. "
        f"Estimated time: about {in_words(seconds)}."
        + (" --limit N audits a sample." if seconds > LONG_SECONDS and len(items) > 1 else "")
    )


def _gathered(
    dataset: Dataset, visits: Sequence[Visit], available: int, settings: AuditSettings
) -> tuple[Sample, Evidence]:
    problems = tuple(visit.problem for visit in visits if visit.problem is not None)
    items = [item for item, visit in zip(dataset.items, visits, strict=True) if visit.problem is None]
    if not items:
        raise EqyoloError(f"No picture of {dataset.source} could be read. {problems[0]}")
    visits = [visit for visit in visits if visit.problem is None]
    groups = group_pictures([item.name for item in items], [visit.thumbnail for visit in visits], settings.group)
    sequences = sum(len(group.members) > 1 for group in groups)
    return (
        Sample(items, [visit.key for visit in visits], groups, Bootstrap.over(groups, settings.seed)),
        Evidence(
            dataset.source, dataset.split, dataset.labelled, len(items), available, len(groups), sequences, problems
        ),
    )
