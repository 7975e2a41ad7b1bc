"""On a data set with oriented labels: both networks from scratch, and accuracy against the number of labels."""

from collections.abc import Callable
from dataclasses import replace

from eqyolo.data.dataset import Dataset
from eqyolo.data.digits import OD_MNIST, glyphs
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.evaluate import evaluate, label_counts
from eqyolo.experiments import digits
from eqyolo.experiments.lab import Figures, Lab, Table, spread
from eqyolo.inference.model import Model
from eqyolo.models.architecture import KIND_TITLES, Kind
from eqyolo.training.feed import open_feed
from eqyolo.training.polarity import has_both_polarities
from eqyolo.training.recipe import Recipe

KINDS: tuple[Kind, ...] = ("yolo", "eq")
STEPS = 2800  # about 20 minutes of one core
LABEL_STEPS = 6000  # a short run is limited by its steps, whatever its labels
LABEL_RATE = 4e-3  # validation prefers it for both networks
DIGIT_STEPS = 2000
FRACTIONS = (0.03, 0.15, 1.0)
DIGIT_FRACTIONS = (0.1, 1 / 3, 1.0)


def _labelled_classes(test: Dataset) -> list[str]:
    return [name for name, count in zip(test.class_names, label_counts(test), strict=True) if count]


def _measure_on(test: Dataset) -> Callable[[Model], Figures]:
    def measure(model: Model) -> Figures:
        scores = evaluate(model, test).classes
        return {f"{each.name}/{ap}": getattr(each, ap) or 0.0 for each in scores for ap in ("ap50", "ap50_95")}

    return measure


def from_scratch(lab: Lab) -> list[Table]:
    """Train both networks on the lab's oriented labels, and give their rotated AP and their validation curves."""
    test = lab.test_split()
    if not test.oriented:
        raise EqyoloError(
            f"This experiment needs labels with corners or polygons, and the {test.split} split of {test.source} has "
            "few or none."
        )
    runs = [lab.runs(lab.own_data, Recipe(kind, steps=STEPS, oriented=True), _measure_on(test)) for kind in KINDS]
    by_class = [
        [name, KIND_TITLES[kind], spread(own, f"{name}/ap50"), spread(own, f"{name}/ap50_95")]
        for name in _labelled_classes(test)
        for kind, own in zip(KINDS, runs, strict=True)
    ]
    steps = [figure.removeprefix("seconds/") for figure in runs[0][0] if figure.startswith("seconds/")]
    by_step = [
        [
            step,
            *(
                cell
                for own in runs
                for cell in (spread(own, f"seconds/{step}", 0), spread(own, f"val_map50_95/{step}"))
            ),
        ]
        for step in steps
    ]
    headings = [f"{KIND_TITLES[kind]}, {figure}" for kind in KINDS for figure in ("seconds", "mAP50-95")]
    tables = [
        Table(f"Rotated AP on the {test.split} split", ("class", "model", "AP50", "AP50-95"), by_class),
        Table("Validation as training goes", ("step", *headings), by_step),
    ]
    return [table for table in tables if table.rows]


def accuracy_by_labels(lab: Lab) -> list[Table]:
    """Train both networks on growing shares of the labels, of the lab's data or else of OD-MNIST."""
    if lab.data in (None, OD_MNIST):
        return _digit_counts(lab)
    test, rows = lab.test_split(), []
    whole = Recipe("eq", steps=LABEL_STEPS, rate=LABEL_RATE, oriented=test.oriented)
    feed = open_feed([lab.own_data], whole)  # a share would choose its own scale, and then two things would differ
    whole = replace(
        whole, scale=feed.recipe.scale, crop=feed.recipe.crop, invert=has_both_polarities(feed.sets[0].training)
    )
    for fraction in FRACTIONS:
        recipe = replace(whole, fraction=fraction)
        runs = [lab.runs(lab.own_data, replace(recipe, arch=kind), _measure_on(test)) for kind in KINDS]
        scores = [spread(own, f"{name}/ap50_95") for name in _labelled_classes(test) for own in runs]
        rows.append([spread(runs[0], "objects", 0), *scores])
    headings = [f"{name}, {KIND_TITLES[kind]}" for name in _labelled_classes(test) for kind in KINDS]
    return [Table(f"AP50-95 on the {test.split} split against the number of labels", ("labels", *headings), rows)]


def _digit_counts(lab: Lab) -> list[Table]:
    """Without mirrors, which make 2 and 5 alike."""
    classes, per_class = glyphs("train").shape[:2]
    rows = []
    for fraction in DIGIT_FRACTIONS:
        recipe = replace(digits.EQ, steps=DIGIT_STEPS, fraction=fraction, turns="full", mirrors=False)
        runs = [lab.runs(OD_MNIST, replace(recipe, arch=kind), digits.measure) for kind in KINDS]
        rows.append([f"{classes * round(fraction * per_class):,}", *(spread(own, "ap50") for own in runs)])
    return [Table("mAP50 against the number of labelled digits", ("labelled digits", "YOLOv8", "Eq-YOLO"), rows)]
