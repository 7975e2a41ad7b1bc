"""What an audit found, as plain numbers. The verdict, the report, the JSON and the CSV are all made from these."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eqyolo.audit.bootstrap import Estimate, Swing
from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Trial

Finding = Literal["rotation", "side-effect", "label-rule", "threshold", "noise", "steady", "finds-little"]
ControlKind = Literal["shift", "resampling", "quarter turns", "oblique turns"]


@dataclass(frozen=True)
class Figures:
    """Of one class, or the mean over classes with the counts summed."""

    ap50: Estimate
    recall: Estimate
    loose_recall: Estimate
    score: Estimate
    ap50_95: float
    outcomes: tuple[int, ...]  # how many objects had each Outcome
    false_alarms: int

    @property
    def labels(self) -> int:
        return sum(self.outcomes)


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    overall: Figures
    classes: Mapping[str, Figures]  # empty for test-time rotation


@dataclass(frozen=True)
class Control:
    """The mean of some trials, and its change from upright."""

    kind: ControlKind
    map50: Estimate
    map50_change: Estimate
    recall_change: Estimate
    loose_recall_change: Estimate
    flipped: float  # the share of objects that are found here or upright, but not in both


@dataclass(frozen=True)
class Remedy:
    turns: int  # 1 is the model as it is
    angles: tuple[float, ...]
    map50: Estimate  # the mean over those angles
    gain: Estimate  # over the model as it is
    worst_map50: float
    seconds: float  # a picture


@dataclass(frozen=True)
class Confusion:
    label: str
    said: str
    share: float  # of that class's objects, over all angles


@dataclass(frozen=True)
class SequenceRecall:
    name: str
    pictures: int
    labels: int
    recall: tuple[float, ...]  # the share of its objects that are found, at each angle


@dataclass(frozen=True)
class Moment:
    """One object at one angle."""

    angle: float
    outcome: Outcome
    score: float
    said: str | None
    offset: tuple[float, ...]  # the deciding box less the label's


@dataclass(frozen=True)
class UnstableObject:
    item: str
    label: str
    box: tuple[float, ...]  # in the upright picture
    outlined: int  # where in the picture's labels its polygon is, or -1
    scale: float
    worst_angle: float
    moments: tuple[Moment, ...]


@dataclass(frozen=True)
class ModelResult:
    name: str
    source: str
    title: str
    purpose: str
    parameters: int
    iou: float
    box_only: float  # the share of objects that have no polygon
    trials: tuple[TrialResult, ...]
    mean_map50: Estimate  # over the angles
    lead: Estimate | None  # of that mean over the first model's, where both are scored on the same labels
    swing: Swing  # of mAP50
    quarter_swing: Swing | None  # of mAP50 over quarter turns, if the step gives any
    loose_swing: Swing  # of loose recall
    class_swings: Mapping[str, Swing]  # of AP50
    poor_box_share: float | None  # of the objects that oblique angles lose, if they lose any
    controls: Mapping[ControlKind, Control]
    remedies: tuple[Remedy, ...]
    confusions: tuple[Confusion, ...]
    sequences: tuple[SequenceRecall, ...]
    unstable: tuple[UnstableObject, ...]

    @property
    def angles(self) -> list[TrialResult]:
        return [result for result in self.trials if result.trial.condition == "turn"]

    @property
    def upright(self) -> Figures:
        return self.trials[0].overall

    def at(self, angle: float) -> Figures:
        return next(result.overall for result in self.angles if result.trial.angle == angle)


@dataclass(frozen=True)
class Evidence:
    """The pictures that the figures rest on."""

    source: str
    split: str
    labelled: bool
    pictures: int
    available: int  # in the split
    groups: int  # pictures and sequences that count as independent
    sequences: int
    unread: tuple[str, ...]  # why, for each picture that is left out


@dataclass(frozen=True)
class Judgement:
    """The verdict on one model."""

    finding: Finding
    headline: str
    reasons: tuple[str, ...]
    advice: str


@dataclass(frozen=True)
class Commands:
    """Shell commands, for the folder in which the audit was run."""

    notes: tuple[str, ...]
    train_yolo: str | None = None
    train_eq: str | None = None
    audit_again: str | None = None


@dataclass(frozen=True)
class AuditResult:
    out: Path
    settings: AuditSettings
    evidence: Evidence
    models: tuple[ModelResult, ...]
    judgements: tuple[Judgement, ...]  # one for each model
    comparisons: tuple[str, ...]
    caveats: tuple[str, ...]
    notes: tuple[str, ...]  # from reading the data and matching classes
    commands: Commands

    @property
    def verdict(self) -> list[str]:
        """The whole verdict, in plain sentences."""
        on_models = [line for one in self.judgements for line in (one.headline, *one.reasons, one.advice)]
        return [*on_models, *self.comparisons, *self.caveats]

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    def under(self, map50: float) -> list[ModelResult]:
        """Return the models whose mAP50 at their worst angle lies under a bar."""
        return [model for model in self.models if model.swing.worst < map50]
