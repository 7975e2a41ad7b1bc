"""Precision, recall and AP of one model on one split."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from eqyolo.data.dataset import Dataset
from eqyolo.data.formats.disk import ALL
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import ClassMatch, check_renames
from eqyolo.evaluation.matching import GroundTruth, Matches, match
from eqyolo.evaluation.precision import average_precision
from eqyolo.inference.affine import turning
from eqyolo.inference.detections import DEFAULT_CONF, check_thresholds
from eqyolo.inference.model import Model
from eqyolo.progress import Progress, silent

AP_FLOOR = 0.001  # AP ranks everything that scores above this
MAX_PROBED_PICTURES = 32


@dataclass(frozen=True)
class ClassScores:
    """Precision and recall are taken at IoU 0.5 and the score threshold. Figures that need labels are None without."""

    name: str
    labels: int
    precision: float | None
    recall: float | None
    ap50: float | None
    ap50_95: float | None


@dataclass(frozen=True)
class Evaluation:
    """One model's scores on one split.

    Attributes:
        model: Its name.
        data: The data set's source.
        split: The split's name.
        pictures: How many it has.
        angle: What they were turned by, or None for a random angle each.
        conf: The threshold at which precision and recall were taken.
        classes: The scores of each class that the model and the data share.
        notes: What was left out or assumed.
        iou_type: "rotated" if boxes were matched by their exact rotated IoU, and "upright" if as upright boxes.
    """

    model: str
    data: str
    split: str
    pictures: int
    angle: float | None
    conf: float
    classes: tuple[ClassScores, ...]
    notes: tuple[str, ...]
    iou_type: Literal["upright", "rotated"] = "upright"

    def mean(self, figure: str) -> float:
        """Average a figure over the classes that have labels.

        Args:
            figure: `precision`, `recall`, `ap50` or `ap50_95`.

        Returns:
            The unweighted mean. A class with no detections counts with a precision of 0.
        """
        return float(np.mean([getattr(scores, figure) or 0.0 for scores in self.classes if scores.labels]))

    @property
    def map50(self) -> float:
        """The mean AP at IoU 0.5."""
        return self.mean("ap50")

    @property
    def map50_95(self) -> float:
        """The mean AP over the IoUs from 0.5 to 0.95."""
        return self.mean("ap50_95")

    def as_json(self) -> dict[str, Any]:
        """Give what `eval --json` prints.

        Returns:
            The attributes as plain values, with `version` and the means `precision`, `recall`, `map50` and `map50_95`.
        """
        means = {"precision": "precision", "recall": "recall", "map50": "ap50", "map50_95": "ap50_95"}
        return {"version": 1} | {key: self.mean(figure) for key, figure in means.items()} | asdict(self)


def score_class(matches: Matches, class_index: int, name: str, label_count: int, conf: float) -> ClassScores:
    """Return one class's figures, from the matches of all pictures and the number of its labels."""
    members = np.flatnonzero(matches.classes == class_index)
    members = members[np.argsort(-matches.scores[members], kind="stable")]
    right, counted = matches.label[members] >= 0, ~matches.excused[members]
    shown = (matches.scores[members] > conf) & counted[:, 0]
    hits = int(right[shown, 0].sum())
    precision = hits / int(shown.sum()) if shown.any() else None
    if not label_count:
        return ClassScores(name, 0, precision, None, None, None)
    by_threshold = [
        average_precision(column, label_count, weights.astype(float))
        for column, weights in zip(right.T, counted.T, strict=True)
    ]
    return ClassScores(name, label_count, precision, hits / label_count, by_threshold[0], float(np.mean(by_threshold)))


def label_counts(dataset: Dataset) -> np.ndarray:
    """Return the number of labels of each class, crowds aside."""
    classes = [item.labels.classes[~item.labels.crowd] for item in dataset.items]
    return np.bincount(np.concatenate(classes), minlength=len(dataset.class_names))


def shared_classes(model: Model, dataset: Dataset, classes: ClassMatch) -> list[int]:
    """Return the data's classes that the model has too. At least one of them must have labels."""
    shared = sorted(set(classes.data_class_of) - {-1})
    if not label_counts(dataset)[shared].any():
        raise EqyoloError(f"The {dataset.split} split of {dataset.source} has no label of any class of {model.name}.")
    return shared


def training_overlap(model: Model, dataset: Dataset) -> list[str]:
    """Return a note if a data set has no splits, and one of its name is what the model learnt from."""
    learnt = model.checkpoint.training.get("data") if model.format == "eqyolo" and model.checkpoint else None
    if dataset.split != ALL or Path(dataset.source).name not in str(learnt or "").split(", "):
        return []
    return [f"The model learnt from data named {learnt}. This has no splits, so it may be scored on what it learnt."]


def uses_rotated_iou(model: Model, dataset: Dataset, scale: float | None = None) -> bool:
    """Return whether the model and the labels are both oriented.

    A function shows its kind of box only by returning one, so it is first run, at `scale`, until it does.
    """
    step = max(len(dataset.items) // MAX_PROBED_PICTURES, 1)
    for item in sorted(dataset.items, key=lambda item: not len(item.labels))[::step]:
        if model.knows_its_boxes:
            break
        model.detect(item.read(), scale=scale, conf=0)
    return model.oriented and dataset.oriented


def evaluate(
    model: Model,
    dataset: Dataset,
    *,
    angle: float | None = 0.0,
    scale: float | None = None,
    conf: float = DEFAULT_CONF,
    iou: float | None = None,
    renames: Mapping[str, str] | None = None,
    upright: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Score a model on a labelled split, by COCO's rules.

    Args:
        model: Any model.
        dataset: The split.
        angle: What pictures and labels are turned by. With None, each gets its own seeded, random angle.
        scale: What pictures are resized by. By default, as in the model's training.
        conf: The threshold for precision and recall. AP ranks everything above 0.001.
        iou: The NMS threshold. By default, the model's own.
        renames: From the model's class names to the data's, where they differ.
        upright: Match upright boxes, even where the model and the labels are both oriented.
        progress: Called with the pictures done and their total.

    Returns:
        Precision, recall and AP for each class.
    """
    if not dataset.labelled:
        raise EqyoloError(f"{dataset.source} has no labels to evaluate against. `eqyolo audit` works without.")
    iou = model.conventions.iou if iou is None else iou
    check_thresholds(conf, iou)
    check_renames(renames or {}, model.class_names, dataset.class_names)
    classes = ClassMatch.by_name(model.class_names, dataset.class_names, renames)
    shared = shared_classes(model, dataset, classes)
    rotated = not upright and dataset.oriented and uses_rotated_iou(model, dataset, scale)

    angles = (
        np.random.default_rng(0).uniform(0, 360, len(dataset.items)).tolist()
        if angle is None
        else [angle] * len(dataset.items)
    )
    parts = []
    for item, own_angle in zip(dataset.items, angles, strict=True):
        found = classes.translate(model.detect(item.read(), own_angle, scale, min(AP_FLOOR, conf), iou), iou)
        parts.append(match(found, GroundTruth.of(item.labels, turning((item.width, item.height), own_angle), rotated)))
        progress(len(parts), len(dataset.items))
    matches, counts = Matches.joined(parts), label_counts(dataset)
    scores = tuple(
        score_class(matches, index, dataset.class_names[index], int(counts[index]), conf) for index in shared
    )
    notes = (*dataset.notes, *classes.notes(), *model.notes, *training_overlap(model, dataset))
    about = model.name, dataset.source, dataset.split, len(dataset.items)
    return Evaluation(*about, angle, conf, scores, notes, "rotated" if rotated else "upright")
