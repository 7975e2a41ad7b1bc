"""Reducing one model's records to its results."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eqyolo.audit.bootstrap import Bootstrap, Draws, Estimate, Swing, class_mean
from eqyolo.audit.entrants import Entrant
from eqyolo.audit.groups import Group
from eqyolo.audit.journal import Journal
from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.results import (
    Confusion,
    Control,
    ControlKind,
    Figures,
    ModelResult,
    Moment,
    Remedy,
    SequenceRecall,
    TrialResult,
    UnstableObject,
)
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.tally import Scores, Tally
from eqyolo.audit.trials import RESAMPLED, SHIFTED, UPRIGHT, Plan, Trial
from eqyolo.audit.unstable import Suspect, Suspects
from eqyolo.data.dataset import Item
from eqyolo.errors import EqyoloError

MAX_SEQUENCES = 12  # the longest get a row of their own
MAX_CONFUSIONS = 5
SAMPLED = ("ap50", "recall", "loose_recall", "score")


@dataclass(frozen=True, eq=False)
class Sample:
    """The pictures that were measured."""

    items: Sequence[Item]
    keys: Sequence[str]  # of their records
    groups: Sequence[Group]
    bootstrap: Bootstrap


@dataclass(frozen=True, eq=False)
class _Table:
    """One model's scores in every trial."""

    scores: Mapping[Trial, Scores]
    class_names: Sequence[str]
    class_units: Sequence[int]  # how many units have a label of each class
    units: int  # how many have any
    labels: int

    def draws(self, figure: str, trials: Sequence[Trial]) -> Draws:
        """Return a figure's mean over classes, for each of the trials."""
        return np.stack([class_mean(getattr(self.scores[trial], figure)) for trial in trials])

    def change(self, figure: str, trials: Sequence[Trial], before: Sequence[Trial]) -> Estimate:
        now, then = (self.draws(figure, some).mean(axis=0) for some in (trials, before))
        return Estimate.of_change(now - then, self.units)

    def map50(self, trials: Sequence[Trial]) -> Estimate:
        return Estimate.of(self.draws("ap50", trials).mean(axis=0), self.units)

    def swing(self, figure: str, trials: Sequence[Trial]) -> Swing:
        return Swing.of([trial.angle for trial in trials], self.draws(figure, trials), self.units)


def summarise(
    journals: Mapping[Entrant, Journal], sample: Sample, plan: Plan, settings: AuditSettings, tick: Callable[[], None]
) -> list[ModelResult]:
    """Return each model's results. `tick` is called now and then, so that the work can be cancelled."""
    results: list[ModelResult] = []
    for entrant, journal in journals.items():
        try:
            with TemporaryDirectory(dir=journal.folder) as folder:
                result, mean, units = _summarise(entrant, journal, Path(folder), sample, plan, settings, tick)
        except OSError as error:
            raise EqyoloError(
                f"Cannot write in {journal.folder}: {error.strerror}. The same command resumes."
            ) from error
        if not results:
            first_mean = mean
        elif entrant.labelled and result.class_swings.keys() == results[0].class_swings.keys():
            result = replace(result, lead=Estimate.of_change(mean - first_mean, units))
        results.append(result)
    return results


def _summarise(
    entrant: Entrant,
    journal: Journal,
    folder: Path,
    sample: Sample,
    plan: Plan,
    settings: AuditSettings,
    tick: Callable[[], None],
) -> tuple[ModelResult, Draws, int]:
    """Return the results, the resamples of their mean mAP50, and the number of units behind those."""
    model, names = entrant.model, entrant.classes.data_names
    tally, suspects = Tally(folder, len(plan.trials), len(names), sample.bootstrap), Suspects(plan.turned)
    group_of = {member: group for group in sample.groups for member in group.members}
    longest = sorted(sample.groups, key=lambda group: -len(group.members))[:MAX_SEQUENCES]
    found_in = {group.name: np.zeros(len(plan.turned) + 1, int) for group in longest if len(group.members) > 1}
    for position, key in enumerate(sample.keys):
        record, group = journal.read(key), group_of[position]
        tally.add(position, record)
        suspects.add(position, group.name, record)
        if group.name in found_in:
            found = record.fates["outcome"][: len(plan.turned)] == Outcome.FOUND
            found_in[group.name] += (len(record.classes), *found.sum(axis=1))
        tick()
    if not len(tally.classes):
        raise EqyoloError(_nothing_to_audit(entrant, settings))

    scores = {}
    for index, trial in enumerate(plan.trials):
        scores[trial] = tally.scores(index, settings.conf)
        tick()
    present = tally.labels[tally.classes] > 0
    table = _Table(
        scores,
        [names[index] for index in tally.classes],
        present.sum(axis=1).tolist(),
        int(present.any(axis=0).sum()),
        int(tally.labels.sum()),
    )
    quarters = [trial for trial in plan.turned if not trial.oblique]
    result = ModelResult(
        name=entrant.name,
        source=model.source,
        title=model.title,
        purpose=model.purpose,
        parameters=model.parameter_count,
        iou=entrant.iou,
        box_only=tally.box_only / table.labels,
        trials=tuple(_trial_result(table, trial) for trial in plan.trials),
        mean_map50=table.map50(plan.turned),
        lead=None,
        swing=table.swing("ap50", plan.turned),
        quarter_swing=table.swing("ap50", quarters) if len(quarters) > 1 else None,
        loose_swing=table.swing("loose_recall", plan.turned),
        class_swings=_class_swings(table, plan.turned),
        poor_box_share=_poor_box_share(table, plan.turned),
        controls=_controls(table, plan.turned),
        remedies=_remedies(table, plan),
        confusions=_confusions(table, plan.turned, names, tally.labels.sum(axis=1)),
        sequences=tuple(
            SequenceRecall(group.name, len(group.members), int(counts[0]), tuple((counts[1:] / counts[0]).tolist()))
            for group in longest
            if (counts := found_in.get(group.name)) is not None and counts[0]
        ),
        unstable=tuple(
            _unstable(suspect, entrant, sample.items[suspect.position], plan, settings) for suspect in suspects.chosen()
        ),
    )
    return result, table.draws("ap50", plan.turned).mean(axis=0), table.units


def _nothing_to_audit(entrant: Entrant, settings: AuditSettings) -> str:
    if entrant.labelled:
        return f"No picture that could be read has a label of a class of {entrant.name}."
    return (
        f"{entrant.name} finds nothing above {settings.conf:g} in the upright pictures, so it has no answers to be "
        f"held to. {entrant.model.purpose} Try another --scale or --conf."
    )


def _trial_result(table: _Table, trial: Trial) -> TrialResult:
    scores = table.scores[trial]

    def figures(rows: slice, units: int) -> Figures:
        return Figures(
            **{name: Estimate.of(class_mean(getattr(scores, name)[rows]), units) for name in SAMPLED},
            ap50_95=float(scores.ap50_95[rows].mean()),
            outcomes=tuple(scores.outcomes[rows].sum(axis=0).tolist()),
            false_alarms=int(scores.false_alarms[rows].sum()),
        )

    names = table.class_names if trial.turns == 1 else ()
    by_class = {name: figures(slice(row, row + 1), table.class_units[row]) for row, name in enumerate(names)}
    return TrialResult(trial, figures(slice(None), table.units), by_class)


def _class_swings(table: _Table, turned: Sequence[Trial]) -> dict[str, Swing]:
    angles, draws = [trial.angle for trial in turned], np.stack([table.scores[trial].ap50 for trial in turned], axis=1)
    return {
        name: Swing.of(angles, draws[row], table.class_units[row], among=len(draws))
        for row, name in enumerate(table.class_names)
    }


def _poor_box_share(table: _Table, turned: Sequence[Trial]) -> float | None:
    oblique, quarters = (
        [table.scores[trial].outcomes.sum(axis=0) for trial in turned if trial.oblique == wanted]
        for wanted in (True, False)
    )
    if not oblique:
        return None
    more = np.mean(oblique, axis=0) - np.mean(quarters, axis=0)
    return float(np.clip(more[Outcome.POOR_BOX] / -more[Outcome.FOUND], 0, 1)) if more[Outcome.FOUND] < 0 else None


def _controls(table: _Table, turned: Sequence[Trial]) -> dict[ControlKind, Control]:
    kinds: dict[ControlKind, Sequence[Trial]] = {
        "shift": SHIFTED,
        "resampling": [RESAMPLED],
        "quarter turns": [trial for trial in turned[1:] if not trial.oblique],
        "oblique turns": [trial for trial in turned if trial.oblique],
    }
    return {
        kind: Control(
            kind,
            table.map50(trials),
            table.change("ap50", trials, [UPRIGHT]),
            table.change("recall", trials, [UPRIGHT]),
            table.change("loose_recall", trials, [UPRIGHT]),
            float(np.mean([table.scores[trial].flips for trial in trials])) / table.labels,
        )
        for kind, trials in kinds.items()
        if trials
    }


def _remedies(table: _Table, plan: Plan) -> tuple[Remedy, ...]:
    plain = list(dict.fromkeys(Trial(trial.angle) for trial in plan.remedies)) or list(plan.turned)
    remedies = []
    for turns in dict.fromkeys([1, *(trial.turns for trial in plan.remedies)]):
        trials = [replace(trial, turns=turns) for trial in plain]
        remedy = Remedy(
            turns,
            tuple(trial.angle for trial in trials),
            table.map50(trials),
            table.change("ap50", trials, plain),
            float(table.draws("ap50", trials)[:, 0].min()),
            float(np.mean([table.scores[trial].seconds for trial in trials])),
        )
        remedies.append(remedy)
    return tuple(remedies)


def _confusions(
    table: _Table, turned: Sequence[Trial], names: Sequence[str], label_counts: np.ndarray
) -> tuple[Confusion, ...]:
    counts = sum((table.scores[trial].confusions for trial in turned), Counter[tuple[int, int]]())
    return tuple(
        Confusion(names[label], names[said], count / int(label_counts[label]) / len(turned))
        for (label, said), count in counts.most_common(MAX_CONFUSIONS)
    )


def _unstable(suspect: Suspect, entrant: Entrant, item: Item, plan: Plan, settings: AuditSettings) -> UnstableObject:
    names = entrant.classes.data_names
    moments = tuple(
        Moment(
            trial.angle,
            Outcome(int(fate["outcome"])),
            float(fate["score"]),
            names[fate["said"]] if fate["said"] >= 0 else None,
            tuple(fate["offset"].tolist()),
        )
        for trial, fate in zip(plan.turned, suspect.fates, strict=True)
    )
    return UnstableObject(
        item.name,
        names[suspect.class_index],
        tuple(suspect.box.tolist()),
        suspect.outlined,
        settings.scale or entrant.model.default_scale(item.width, item.height),
        plan.turned[suspect.worst].angle,
        moments,
    )
