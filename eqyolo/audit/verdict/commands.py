"""The shell commands that the report prints: how to train each audited model with turns, and an Eq-YOLO beside it."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from eqyolo.audit.results import AuditedData, Commands, Retraining
from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Dataset
from eqyolo.data.digits import OD_MNIST
from eqyolo.data.open import YAML_SUFFIXES, list_splits
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class

ARCHES = ("yolo", "eq")
ULTRALYTICS_TURNS = ("degrees=180", "flipud=0.5", "fliplr=0.5")
NO_FLIPS = "Leave out the flips where a mirror image is another class or none, as with digits and text."
INFLATED_BOXES = (
    "A box-only label grows when it is turned, by up to 41% a side, and the model learns such loose boxes. Polygons or "
    "oriented labels avoid that."
)


def app_command(sources: Sequence[str | None], data: AuditedData, settings: AuditSettings) -> str:
    """Return the command that serves the audited pictures, with one model or two.

    A model with no source lives only in the Python session that ran the audit, so the app must start there.
    """
    if None in sources:
        models = "left=model" if len(sources) == 1 else "left=first_model, right=second_model"
        return f"import eqyolo_app; eqyolo_app.build({models}, dataset=dataset).launch()"
    sides = [word for side, source in zip(("--left", "--right"), sources, strict=False) for word in (side, str(source))]
    return _command("app", *sides, "--data", data.source, "--split", data.split, *_opening_options(settings))


def training_commands(models: Sequence[AuditedModel], dataset: Dataset, settings: AuditSettings, out: Path) -> Commands:
    """Say how to train each model with turns, and how to give a YOLOv8 and an Eq-YOLO the same data, steps and turns.

    Args:
        models: The audited ones.
        dataset: The audited split.
        settings: Of the audit.
        out: The folder for the new models.
    """
    try:
        splits = list_splits(dataset.source)
    except EqyoloError:  # a data set that was made in Python
        splits = ()
    digits = dataset.source == OD_MNIST
    opening = _opening_options(settings)
    scale = [] if settings.scale is None else ["--scale", str(settings.scale)]
    trainable = dataset.labelled and (len(splits) == 1 or "train" in splits)
    data = ["--data", dataset.source, *opening, *scale] if trainable else None
    training = data and [*data, "--turns", "full"] if digits else data  # digits alone are not turned by default
    retraining = tuple(
        _retraining(one, dataset, splits, training, out / f"model-{number}-turned.safetensors")
        for number, one in enumerate(models, 1)
    )
    if data is None or training is None:
        return Commands(retraining, (_why_not_trainable(dataset),))

    notes = [
        "Both start from nothing, with the same data, steps and turns. Run the commands where you ran the audit. For a "
        "large data set, raise --steps on both."
    ]
    files = [str(out / f"{arch}-augmented.safetensors") for arch in ARCHES]
    train_yolo, train_eq = (
        _command("train", "--arch", arch, *training, "--out", file) for arch, file in zip(ARCHES, files, strict=True)
    )
    if len(splits) == 1 or dataset.split == "train":
        remedy = "Use a data set with train and test splits" if len(splits) == 1 else "Audit another split"
        notes.append(
            "These commands train on the very pictures that were audited, so an audit of the new models on them would "
            f"flatter. {remedy} to compare them."
        )
        return Commands(retraining, tuple(notes), train_yolo, train_eq)
    if dataset.split == "val":
        notes.append("Training reports its progress on the val split, but learns nothing from it.")
    loadable = [one.model for one in models if one.source]
    names = [name for model in loadable for name in model.class_names]
    renames = {old: new for old, new in (settings.renames or {}).items() if find_class(old, names) is not None}
    again = _command(
        "audit",
        *(word for source in (*(model.source for model in loadable), *files) for word in ("--model", source)),
        *(*data, "--split", dataset.split, *_changed_options(settings)),
        *_pairs("--map", renames),
        *("--out", str(out / "retrained")),
    )
    return Commands(retraining, tuple(notes), train_yolo, train_eq, again)


def _why_not_trainable(dataset: Dataset) -> str:
    if dataset.labelled:
        return f"To train on this data, {dataset.source} must be a data set on disk with a train split."
    return (
        "Training needs labels, and these pictures have none. Label some, with polygons or oriented boxes if you can, "
        "and split them into train and test by place or flight, not by frame. An audit of that data set ends with the "
        "commands that train an augmented YOLOv8 and an Eq-YOLO on it."
    )


def _retraining(
    audited: AuditedModel, dataset: Dataset, splits: Sequence[str], data: Sequence[str] | None, file: Path
) -> Retraining:
    """`data` holds the options that give `eqyolo train` the audited data set, if it can train on that."""
    model = audited.model
    if model.format == "eqyolo":
        note = "Fine-tune it with turns."
        if data is None:
            return Retraining(audited.name, (f"{note} That needs a labelled data set on disk.",))
        return Retraining(audited.name, (note,), _command("train", "--init", model.source, *data, "--out", str(file)))
    if model.task is not None:
        return _ultralytics_retraining(audited, dataset, splits)
    origin = "the code that exported it" if model.format == "onnx" else "its own training code"
    notes = [
        f"eqyolo cannot train this model. In {origin}, add random turns over the full circle, and flips, that move the "
        "labels with the picture.",
        NO_FLIPS,
        *([] if model.oriented else [f"{INFLATED_BOXES} So do quarter turns, at the price of the angles between."]),
        "If it cannot be retrained, use test-time rotation: model.detect(picture, turns=4) in Python.",
    ]
    return Retraining(audited.name, tuple(notes))


def _ultralytics_retraining(audited: AuditedModel, dataset: Dataset, splits: Sequence[str]) -> Retraining:
    model, notes = audited.model, ["Fine-tune it with Ultralytics, over the full circle and with flips.", NO_FLIPS]
    weights = str(model.path) if model.source.startswith("hf://") else model.source
    if model.format == "onnx":
        weights = str(Path(weights).with_suffix(".pt"))
        notes.insert(1, f"An ONNX file cannot be trained, so {weights} stands for the checkpoint that it came from.")
    suits_task = model.task == "detect" or (model.task in ("obb", "segment") and dataset.oriented)
    yaml = _data_yaml(dataset) if dataset.labelled and suits_task and "train" in splits else None
    if yaml is None:
        notes.append("Put the data.yaml that it was trained on in place of YOUR_DATA.yaml.")
    elif audited.classes.data_names != dataset.class_names:
        notes.append("It will then know only the classes of this data set. To keep its others, use its own data.yaml.")
    if model.task == "detect" and not (yaml and dataset.oriented):
        notes.append(INFLATED_BOXES)
    size = [f"imgsz={max(model.conventions.letterbox)}"] if model.conventions.letterbox else []
    words = ["yolo", str(model.task), "train", f"model={weights}", f"data={yaml or 'YOUR_DATA.yaml'}", *size]
    return Retraining(audited.name, tuple(notes), shlex.join([*words, *ULTRALYTICS_TURNS]))


def _data_yaml(dataset: Dataset) -> Path | None:
    """Return the data set's YAML file, by the path that the user gave."""
    source = Path(dataset.source).expanduser()
    names = (file.name for file in dataset.other_files if file.suffix.lower() in YAML_SUFFIXES)
    candidates = [source] if source.suffix.lower() in YAML_SUFFIXES else [source / name for name in names]
    return next((path for path in candidates if path.is_file()), None)


def _opening_options(settings: AuditSettings) -> list[str]:
    """Return the options that read the data set as the audit did."""
    words = _pairs("--class-map", settings.class_map)
    if settings.value_range:
        words.append("--range={:.10g},{:.10g}".format(*settings.value_range))  # with =, since it may start with −
    return words + (["--exif-labels", settings.exif_labels] if settings.exif_labels else [])


def _changed_options(settings: AuditSettings) -> list[str]:
    words = [] if settings.remedies else ["--no-remedies"]
    for name in ("step", "limit", "seed", "conf", "iou", "group"):
        if (value := getattr(settings, name)) != getattr(AuditSettings, name):
            words += [f"--{name}", str(value).removesuffix(".0")]
    return words


def _pairs(option: str, pairs: Mapping[str, str] | None) -> list[str]:
    return [word for old, new in (pairs or {}).items() for word in (option, f"{old}={new}")]


def _command(*words: str) -> str:
    return shlex.join(["eqyolo", *words])
