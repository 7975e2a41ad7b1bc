"""The Eq-YOLO paper's Table 1: trained on one aerial source, tested on another."""

from dataclasses import replace

from eqyolo.data.dataset import Dataset
from eqyolo.evaluation.evaluate import evaluate, label_counts
from eqyolo.experiments.lab import Figures, Lab, Table, spread
from eqyolo.inference.model import Model
from eqyolo.models.architecture import Kind
from eqyolo.training.recipe import Recipe

STEPS = 600
KINDS: dict[Kind, str] = {"yolo": "YOLOv8", "smooth": "YOLOv8, smoothed", "eq": "Eq-YOLO"}
WHOLE = "all"
MAX_SEQUENCES = 12


def _parts(test: Dataset) -> dict[str, Dataset]:
    """Return the whole split and, where names such as `bridge_014.jpg` show a few sequences, each of those."""
    sequences = sorted({item.name.rpartition("_")[0] for item in test.items})
    parts = {
        name: replace(test, items=[item for item in test.items if item.name.rpartition("_")[0] == name])
        for name in sequences
    }
    return {WHOLE: test} | (
        {name: part for name, part in parts.items() if label_counts(part).any()}
        if 1 < len(parts) <= MAX_SEQUENCES
        else {}
    )


def paper_table(lab: Lab) -> list[Table]:
    """Train the three kinds of network on the lab's data, and score its test split by class and by sequence."""
    parts = _parts(test := lab.test_split())

    def measure(model: Model) -> Figures:
        return {
            f"{name}/{scores.name}/{figure}": getattr(scores, figure) or 0.0
            for name, part in parts.items()
            for scores in evaluate(model, part).classes
            for figure in ("ap50", "precision", "recall")
        }

    runs = [lab.runs(lab.own_data, Recipe(kind, steps=STEPS), measure) for kind in KINDS]
    by_class, by_sequence = [], []
    for index, class_name in enumerate(parts[WHOLE].class_names):
        for title, own in zip(KINDS.values(), runs, strict=True):
            by_class.append(
                [
                    class_name,
                    title,
                    *(spread(own, f"{WHOLE}/{class_name}/{figure}") for figure in ("ap50", "precision", "recall")),
                ]
            )
        for name, part in parts.items():
            if name != WHOLE and (count := label_counts(part)[index]):
                by_sequence.append(
                    [class_name, name, str(count), *(spread(own, f"{name}/{class_name}/ap50") for own in runs)]
                )
    return [
        Table(f"The {test.split} split, by class", ("class", "model", "AP50", "precision", "recall"), by_class),
        Table("AP50 by sequence", ("class", "sequence", "labels", *KINDS.values()), by_sequence),
    ]
