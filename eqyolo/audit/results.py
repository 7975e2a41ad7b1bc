"""What an audit found, as plain numbers. The verdict, the report, the JSON and the CSV are all made from these."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.running.trials import Trial
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.statistics.bootstrap import AxisSwing, Estimate, Swing
from eqyolo.audit.stored import audit_files
from eqyolo.geometry.rotated import Corners

Finding = Literal["rotation", "heading", "side-effect", "label-rule", "threshold", "noise", "steady", "finds-little"]
ControlKind = Literal["shift", "resampling", "quarter turns", "oblique turns"]


@dataclass(frozen=True)
class Metrics:
    """Of one class in one trial, or the mean over classes with the counts summed."""

    ap50: Estimate
    recall: Estimate
    loose_recall: Estimate  # counts poor boxes as found
    score: Estimate
    ap50_95: float
    outcomes: tuple[int, ...]  # how many objects had each Outcome
    false_alarms: int
    axis_error: Estimate | None = None  # in degrees, where model and labels are oriented

    @property
    def labels(self) -> int:
        """How many objects there are."""
        return sum(self.outcomes)


@dataclass(frozen=True)
class TrialResult:
    """One model's metrics at one angle, under one control or with test-time rotation."""

    trial: Trial
    overall: Metrics
    classes: Mapping[str, Metrics]  # empty for test-time rotation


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
    """What test-time rotation gains and costs."""

    turns: int  # 1 is the model as it is
    angles: tuple[float, ...]
    map50: Estimate  # the mean over those angles
    gain: Estimate  # over the model as it is
    worst_map50: float
    seconds: float  # a picture


@dataclass(frozen=True)
class Confusion:
    """A class that the model takes for another."""

    label: str
    predicted: str
    share: float  # of that class's objects, over all angles


@dataclass(frozen=True)
class SequenceRecall:
    """How a model fares on one sequence of pictures."""

    name: str
    pictures: int
    labels: int
    recall: tuple[float, ...]  # the share of its objects that are found, at each angle


@dataclass(frozen=True)
class HeadingResult:
    """The objects whose long axis lay near one direction in the turned picture, over all angles."""

    heading: float  # in degrees anticlockwise from horizontal, from 0 to 180
    cases: int  # an object counts once for each angle that gives it this heading
    recall: Estimate
    axis_error: Estimate | None


@dataclass(frozen=True)
class AxisResult:
    """How well an oriented model finds the long axes of objects. A swing is None if it has too little to compare."""

    objects: int  # those that have an axis: oriented, and not nearly square
    error: Estimate | None  # in degrees, over all angles
    swing: AxisSwing | None  # of the error, over the pictures' angles
    headings: tuple[HeadingResult, ...]
    heading_swing: AxisSwing | None  # of the error, over the objects' headings
    heading_recall_swing: Swing | None


@dataclass(frozen=True)
class UprightBoxes:
    """An oriented model's mAP50 by the upright boxes round its own, which is how an upright model is scored."""

    mean_map50: Estimate
    map50: tuple[Estimate, ...]  # at each angle


@dataclass(frozen=True, eq=False)
class ObjectAtAngle:
    """What became of one object at one angle."""

    angle: float
    outcome: Outcome
    score: float
    predicted: str | None  # the class of the box that decided the outcome
    label_corners: Corners  # in the turned picture
    found_corners: Corners | None  # of that box, likewise


@dataclass(frozen=True)
class UnstableObject:
    """An object whose detection depends on the angle."""

    item: str
    label: str
    model_class: str  # the model's own name for the label's class
    box: tuple[float, ...]  # in the upright picture
    scale: float
    worst_angle: float
    angles: tuple[ObjectAtAngle, ...]


@dataclass(frozen=True, repr=False)
class ModelResult:
    """Everything that was measured of one model."""

    name: str
    source: str | None  # what `eqyolo.load` takes; None for a function that comes from no file
    fingerprint: str
    title: str
    purpose: str
    parameters: int | None
    iou: float  # of NMS; 1 if eqyolo runs none for this model
    iou_type: Literal["upright", "rotated"]  # of matching and AP
    box_only: float  # the share of objects that have no polygon
    units: int  # the independent pictures or sequences that hold its objects, up to `bootstrap.MAX_UNITS`
    trials: tuple[TrialResult, ...]
    mean_map50: Estimate  # over the angles
    lead: Estimate | None  # of that mean over the first model's, by the same IoU, where both have the same labels
    swing: Swing  # of mAP50
    quarter_swing: Swing | None  # of mAP50 over quarter turns, if the step gives any
    loose_swing: Swing  # of loose recall
    class_swings: Mapping[str, Swing]  # of AP50
    poor_box_share: float | None  # of the objects that oblique angles lose, if they lose any
    controls: Mapping[ControlKind, Control]
    remedies: tuple[Remedy, ...]
    confusions: tuple[Confusion, ...] = ()
    sequences: tuple[SequenceRecall, ...] = ()
    unstable: tuple[UnstableObject, ...] = ()
    axes: AxisResult | None = None  # if `iou_type` is rotated
    upright_boxes: UprightBoxes | None = None  # if it is, and another model's is not

    def __repr__(self) -> str:
        return (
            f"ModelResult({self.name!r}: mAP50 {self.upright.ap50.value:.2f} upright, "
            f"{self.swing.worst:.2f} at worst ({self.swing.worst_angle:g}°))"
        )

    @cached_property
    def angles(self) -> list[TrialResult]:
        """The results of the plain turns, from 0° on."""
        return [result for result in self.trials if result.trial.condition == "turn"]

    @property
    def upright(self) -> Metrics:
        """The metrics at 0°."""
        return self.trials[0].overall

    @cached_property
    def outcomes(self) -> tuple[Outcome, ...]:
        """Those that can be told apart. What a model suppresses by itself looks like a miss."""
        return tuple(outcome for outcome in Outcome if outcome != Outcome.SUPPRESSED or self.iou < 1)

    def at(self, angle: float) -> Metrics:
        """Return the metrics at one of the audited angles, given in degrees."""
        return {result.trial.angle: result.overall for result in self.angles}[angle]


@dataclass(frozen=True)
class AuditedData:
    """The pictures that the results rest on."""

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

    @property
    def sentences(self) -> tuple[str, ...]:
        """All of it, in the order of reading."""
        return self.headline, *self.reasons, self.advice


@dataclass(frozen=True)
class Retraining:
    """How to train one of the audited models with turns."""

    model: str
    notes: tuple[str, ...]
    command: str | None = None


@dataclass(frozen=True)
class Commands:
    """Shell commands, for the folder in which the audit was run."""

    retraining: tuple[Retraining, ...]  # one for each model
    notes: tuple[str, ...]  # on the rest, which set an Eq-YOLO against its YOLOv8 twin
    train_yolo: str | None = None
    train_eq: str | None = None
    audit_again: str | None = None


@dataclass(frozen=True, repr=False)
class AuditResult:
    """What `audit` returns. In a notebook it shows its verdict, its main numbers and a plot.

    Attributes:
        out: The folder that holds its files.
        settings: Those that it was run with.
        data: The pictures that it rests on.
        models: Each model's numbers.
        judgements: The verdict on each model.
        comparisons: A sentence for each further model, set against the first.
        caveats: What limits the conclusions.
        notes: From reading the data, loading the models and matching classes.
        commands: What to run next.
    """

    out: Path
    settings: AuditSettings
    data: AuditedData
    models: tuple[ModelResult, ...]
    judgements: tuple[Judgement, ...]
    comparisons: tuple[str, ...]
    caveats: tuple[str, ...]
    notes: tuple[str, ...]
    commands: Commands

    def __repr__(self) -> str:
        findings = (f"{model.name}: {one.finding}" for model, one in zip(self.models, self.judgements, strict=True))
        return f"AuditResult({', '.join(findings)}; pictures={self.data.pictures}, report={str(self.report)!r})"

    def _repr_html_(self) -> str:
        from eqyolo.audit.report.notebook import summary_html  # it imports this module

        return summary_html(self)

    @property
    def verdict(self) -> list[str]:
        """The whole verdict, in plain sentences."""
        return [*(line for one in self.judgements for line in one.sentences), *self.comparisons, *self.caveats]

    @property
    def files(self) -> tuple[Path, ...]:
        """The report, the JSON and the CSV."""
        return audit_files(self.out)

    @property
    def report(self) -> Path:
        """The HTML report."""
        return self.files[0]
