"""One model's scores in every trial, and the results that follow from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.results import Confusion, Control, ControlKind, Metrics, Remedy, TrialResult
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.running.trials import RESAMPLED, SHIFTED, UPRIGHT, Plan, Trial
from eqyolo.audit.statistics.bootstrap import RESAMPLES, Estimate, SampleSize, Swing, class_mean
from eqyolo.audit.statistics.counts import Scores

MAX_CONFUSIONS = 5
RESAMPLED_METRICS = ("ap50", "recall", "loose_recall", "score")


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """One model's scores.

    Attributes:
        plan: The trials.
        scores: Those of each.
        names: Of all classes, as the records number them.
        classes: Those that have labels, which are the rows of the scores.
        labels: How many objects each of these has in each unit.
    """

    plan: Plan
    scores: Mapping[Trial, Scores]
    names: Sequence[str]
    classes: Sequence[int]
    labels: Int[np.ndarray, "class unit"]

    def size(self, rows: slice = slice(None)) -> SampleSize:
        """Return what a metric of some classes rests on."""
        return SampleSize(int(self.labels[rows].any(axis=0).sum()), int(self.labels[rows].sum()))

    def draws(self, metric: str, trials: Sequence[Trial]) -> Float[np.ndarray, "trial draw"]:
        """Return a metric's mean over classes for each of the trials, or NaN where it has none."""
        by_class = (getattr(self.scores[trial], metric) for trial in trials)
        return np.stack([np.full(RESAMPLES + 1, np.nan) if one is None else class_mean(one) for one in by_class])

    def map50(self, trials: Sequence[Trial]) -> Estimate:
        """Return the mean mAP50 of some trials."""
        return Estimate.of(self.draws("ap50", trials).mean(axis=0), self.size())

    def change(self, metric: str, trials: Sequence[Trial], before: Sequence[Trial]) -> Estimate:
        """Return a metric's mean over some trials, less that over others."""
        now, then = (self.draws(metric, some).mean(axis=0) for some in (trials, before))
        size = SampleSize(self.size().units) if trials == before else self.size()  # the change is then exactly 0
        return Estimate.of_change(now - then, size)

    def swing(self, metric: str, trials: Sequence[Trial]) -> Swing:
        """Return a metric's swing over some plain turns."""
        return Swing.of([trial.angle for trial in trials], self.draws(metric, trials), self.size())

    def trial_result(self, trial: Trial) -> TrialResult:
        """Return one trial's metrics."""
        scores = self.scores[trial]

        def metrics(rows: slice) -> Metrics:
            size, errors = self.size(rows), scores.axis_error
            return Metrics(
                **{name: Estimate.of(class_mean(getattr(scores, name)[rows]), size) for name in RESAMPLED_METRICS},
                ap50_95=float(scores.ap50_95[rows].mean()),
                outcomes=tuple(scores.outcomes[rows].sum(axis=0).tolist()),
                false_alarms=int(scores.false_alarms[rows].sum()),
                axis_error=None if errors is None else Estimate.of_degrees(class_mean(errors[rows]), size.units),
            )

        classes = self.classes if trial.turns == 1 else ()
        by_class = {self.names[index]: metrics(slice(row, row + 1)) for row, index in enumerate(classes)}
        return TrialResult(trial, metrics(slice(None)), by_class)

    def class_swings(self) -> dict[str, Swing]:
        """Return the swing of each class's AP50."""
        angles = [trial.angle for trial in self.plan.turned]
        draws = np.stack([self.scores[trial].ap50 for trial in self.plan.turned], axis=1)
        return {
            self.names[index]: Swing.of(angles, draws[row], self.size(slice(row, row + 1)), among=len(draws))
            for row, index in enumerate(self.classes)
        }

    def poor_box_share(self) -> float | None:
        """Return the share of poor boxes among the objects that oblique angles lose, if they lose any."""
        oblique, quarters = (
            [self.scores[trial].outcomes.sum(axis=0) for trial in self.plan.turned if trial.oblique == wanted]
            for wanted in (True, False)
        )
        if not oblique:
            return None
        more = np.mean(oblique, axis=0) - np.mean(quarters, axis=0)
        return float(np.clip(more[Outcome.POOR_BOX] / -more[Outcome.FOUND], 0, 1)) if more[Outcome.FOUND] < 0 else None

    def controls(self) -> dict[ControlKind, Control]:
        """Return what a shift, resampling, quarter turns and oblique turns each change."""
        kinds: dict[ControlKind, Sequence[Trial]] = {
            "shift": SHIFTED,
            "resampling": [RESAMPLED],
            "quarter turns": [trial for trial in self.plan.turned[1:] if not trial.oblique],
            "oblique turns": [trial for trial in self.plan.turned if trial.oblique],
        }
        return {
            kind: Control(
                kind,
                self.map50(trials),
                self.change("ap50", trials, [UPRIGHT]),
                self.change("recall", trials, [UPRIGHT]),
                self.change("loose_recall", trials, [UPRIGHT]),
                float(np.mean([self.scores[trial].flips for trial in trials]) / self.labels.sum()),
            )
            for kind, trials in kinds.items()
            if trials
        }

    def remedies(self) -> tuple[Remedy, ...]:
        """Return the model as it is, and with each number of test-time turns."""
        plain = list(dict.fromkeys(Trial(trial.angle) for trial in self.plan.remedies)) or list(self.plan.turned)
        remedies = []
        for turns in dict.fromkeys([1, *(trial.turns for trial in self.plan.remedies)]):
            trials = [replace(trial, turns=turns) for trial in plain]
            remedy = Remedy(
                turns,
                tuple(trial.angle for trial in trials),
                self.map50(trials),
                self.change("ap50", trials, plain),
                float(self.draws("ap50", trials)[:, 0].min()),
                float(np.mean([self.scores[trial].seconds for trial in trials])),
            )
            remedies.append(remedy)
        return tuple(remedies)

    def confusions(self) -> tuple[Confusion, ...]:
        """Return the commonest confusions over all angles."""
        counts = sum((self.scores[trial].confusions for trial in self.plan.turned), Counter[tuple[int, int]]())
        cases = dict(zip(self.classes, (self.labels.sum(axis=1) * len(self.plan.turned)).tolist(), strict=True))
        return tuple(
            Confusion(self.names[label], self.names[predicted], count / cases[label])
            for (label, predicted), count in counts.most_common(MAX_CONFUSIONS)
        )
