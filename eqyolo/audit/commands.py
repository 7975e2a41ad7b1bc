"""The shell commands that the report prints."""

import shlex
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from eqyolo.audit.findings import SOME_BOX_ONLY
from eqyolo.audit.results import Commands, Evidence, ModelResult
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.digits import OD_MNIST
from eqyolo.data.open import list_splits
from eqyolo.errors import EqyoloError
from eqyolo.training.recipe import Recipe

ARCHES = ("yolo", "eq")


def app_command(sources: Sequence[str], evidence: Evidence, settings: AuditSettings) -> str:
    """Return the command that serves the audited pictures, with one model or two."""
    sides = [word for side, source in zip(("--left", "--right"), sources, strict=False) for word in (side, source)]
    return _command("app", *sides, *_data(evidence), *_pairs("--class-map", settings.class_map))


def training_commands(
    models: Sequence[ModelResult], evidence: Evidence, settings: AuditSettings, out: Path
) -> Commands:
    """Return commands that give an augmented YOLOv8 and an Eq-YOLO the same data, steps and turns."""
    if not evidence.labelled:
        return Commands(
            (
                "Training needs labels, and these pictures have none. Label some in YOLO or COCO format, with polygons "
                "if you can, and split them into train and test by place or flight, not by frame. An audit of that "
                "data set ends with the commands that train an augmented YOLOv8 and an Eq-YOLO on it.",
            )
        )
    try:
        splits = list_splits(evidence.source)
    except EqyoloError:  # a data set that was made in Python
        splits = ()
    if len(splits) != 1 and "train" not in splits:
        return Commands((f"To train on this data, {evidence.source} must be a data set on disk with a train split.",))

    digits = evidence.source == OD_MNIST
    exact = max(model.box_only for model in models) < SOME_BOX_ONLY
    notes = [
        "Both models get the same data, steps and turns: "
        + (
            "the full circle, since outlines give exact boxes at any angle."
            if exact
            else "quarter turns, since a box-only label is exact at no other angle."
        )
        + " Run the commands where you ran the audit. For a large data set, raise --steps on both."
    ]
    class_map = [] if digits else _pairs("--class-map", settings.class_map)
    scale = [] if digits or settings.scale is None else ["--scale", str(settings.scale)]
    if digits and settings.class_map:
        notes.append(f"{OD_MNIST} is generated for training, always with its ten classes, so --class-map is left out.")
    family = "digits" if digits else "aerial"
    if has_escnn := find_spec("escnn") is not None:
        notes.append(f"A new Eq-YOLO needs escnn. Without it, add --init {family}-yolo and --init {family}-eq.")
    else:
        notes.append(
            "A new Eq-YOLO needs escnn, which was not installed here, so both commands fine-tune a shipped model. "
            "With escnn, leave out --init to start from nothing."
        )
    shared = ["--data", evidence.source, *class_map, *scale, "--turns", "full" if exact else "quarter"]
    files = [str(out / f"{arch}-augmented.safetensors") for arch in ARCHES]
    train_yolo, train_eq = (
        _command(
            *("train", "--arch", arch, *([] if has_escnn else ["--init", f"{family}-{arch}"])),
            *(*shared, "--steps", str(Recipe.steps), "--out", file),
        )
        for arch, file in zip(ARCHES, files, strict=True)
    )
    if len(splits) == 1 or evidence.split == "train":
        remedy = "Give --data a data set with train and test splits" if len(splits) == 1 else "Audit another --split"
        notes.append(
            "These commands train on the very pictures that were audited, so an audit of the new models on them would "
            f"flatter. {remedy} to compare them."
        )
        return Commands(tuple(notes), train_yolo, train_eq)
    if evidence.split == "val":
        notes.append("Training reports its progress on the val split, but learns nothing from it.")
    again = _command(
        "audit",
        *(word for source in (*(model.source for model in models), *files) for word in ("--model", source)),
        *(*_data(evidence), *class_map, *scale, *_changed_options(settings)),
        *([] if digits and settings.class_map else _pairs("--map", settings.renames)),
        *("--out", str(out / "retrained")),
    )
    return Commands(tuple(notes), train_yolo, train_eq, again)


def _changed_options(settings: AuditSettings) -> list[str]:
    words = [] if settings.remedies else ["--no-remedies"]
    for name in ("step", "limit", "seed", "conf", "iou", "group"):
        if (value := getattr(settings, name)) != getattr(AuditSettings, name):
            words += [f"--{name}", str(value).removesuffix(".0")]
    return words


def _data(evidence: Evidence) -> list[str]:
    return ["--data", evidence.source, "--split", evidence.split]


def _pairs(option: str, pairs: Mapping[str, str] | None) -> list[str]:
    return [word for old, new in (pairs or {}).items() for word in (option, f"{old}={new}")]


def _command(*words: str) -> str:
    return shlex.join(["eqyolo", *words])
