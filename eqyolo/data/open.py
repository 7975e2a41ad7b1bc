"""Open a data set, whatever its format."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from eqyolo.data.classes import ClassChoice, Classes
from eqyolo.data.dataset import Dataset, ValueRange
from eqyolo.data.digits import CLASS_NAMES, OD_MNIST, SPLITS, od_mnist
from eqyolo.data.disk import ALL, is_picture, split_in, split_named
from eqyolo.data.json_files import JSON_SUFFIXES, JsonFiles, find_json_files
from eqyolo.data.notes import Notes
from eqyolo.data.yolo import YoloFolder
from eqyolo.data.yolo_yaml import YAML_SUFFIXES, find_description, read_description
from eqyolo.errors import EqyoloError

EXIF_LABELS = ("upright", "stored")
LISTED_ORDER = ("train", "val", "test", ALL)
HELD_OUT_ORDER = ("test", "val", "train", ALL)
FORMATS = f"a YOLO folder or its YAML file, COCO JSON, xView GeoJSON, a folder of pictures, or {OD_MNIST}"


def open_dataset(
    source: str | Path,
    split: str | None = None,
    classes: Mapping[str, str] | None = None,
    value_range: ValueRange | None = None,
    exif_labels: str | None = None,
) -> Dataset:
    """Return one split of a data set, having read its labels and its pictures' headers.

    With no `split`, take the first of test, val and train that has labels. `classes` maps names or ids of the
    source's classes to new names: classes given the same name are merged, and those not listed are left out.
    """
    with _disk_errors():
        layout = _layout(source)
        datasets: list[Dataset] = []
        for name in _candidates(source, layout, split):
            notes = Notes()
            if isinstance(layout, YoloFolder) and (other := find_json_files(layout.root)):
                unread = next(iter(other.splits.values()))[0]
                notes.say(f"The YAML file was followed, and {unread} was not read. To use that, give its path.")
            dataset = layout.read(name, classes, notes)
            if dataset.labelled and dataset.items:
                for passed in datasets:
                    notes.say(f"The split {passed.split} has no labelled pictures, so {name} was opened.")
                return replace(dataset, source=str(source), split=name, notes=notes.lines())
            datasets.append(replace(dataset, source=str(source), split=name, notes=notes.lines()))
    for dataset in datasets:
        if dataset.items and classes:
            raise EqyoloError(f"{source} has no labels, so there are no classes to choose from.")
        if dataset.items:
            return dataset
    within = "" if datasets[0].split == ALL else f" in its split {datasets[0].split}"
    raise EqyoloError(" ".join([f"{source} has no readable pictures{within}.", *datasets[0].notes]))


def list_splits(source: str | Path) -> tuple[str, ...]:
    """Return those of train, val and test that a data set has, or `("all",)` if it has none."""
    with _disk_errors():
        return _splits(_layout(source))


class _OdMnist:
    splits = SPLITS

    def read(self, split: str, choice: ClassChoice, notes: Notes) -> Dataset:
        dataset = od_mnist(split)
        if not choice:
            return dataset
        classes = Classes({name: name for name in CLASS_NAMES}, choice, notes)
        new_index = np.array([classes.indices.get(name, -1) for name in CLASS_NAMES])
        items = []
        for item in dataset.items:
            labels = replace(item.labels, classes=new_index[item.labels.classes])
            for old in item.labels.classes[labels.classes < 0]:
                notes.count("Labels left out as their class was not chosen", CLASS_NAMES[old])
            items.append(replace(item, labels=labels[labels.classes >= 0]))
        return replace(dataset, class_names=classes.names, items=items)


_Layout = _OdMnist | YoloFolder | JsonFiles


def _layout(source: str | Path) -> _Layout:
    if source == OD_MNIST:
        return _OdMnist()
    path = Path(source)
    if not source or not path.exists():
        raise EqyoloError(f"The data set '{source}' does not exist. Give {FORMATS}.")
    if path.is_dir():
        description = find_description(path)
        return (None if description else find_json_files(path)) or YoloFolder(path, description)
    if path.suffix.lower() in YAML_SUFFIXES:
        return YoloFolder(path.parent, read_description(path))
    if path.suffix.lower() in JSON_SUFFIXES:
        return JsonFiles({ALL: [path]})
    kind = "is one picture" if is_picture(path) else "is not a data set"
    advice = "Unpack it, and give" if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz") else "Give"
    raise EqyoloError(f"{source} {kind}. {advice} {FORMATS}.")


def _splits(layout: _Layout) -> tuple[str, ...]:
    return tuple(split for split in LISTED_ORDER if split in layout.splits)


def _candidates(source: str | Path, layout: _Layout, split: str | None) -> list[str]:
    """Return the splits to try, best first."""
    splits = _splits(layout)
    if split is None:
        return [name for name in HELD_OUT_ORDER if name in splits]
    wanted = split_named(split) or split.lower()
    if wanted in splits:
        return [wanted]
    if splits == (ALL,) and wanted == split_in(Path(*Path(source).parts[-2:])):  # such as instances_val.json
        return [ALL]
    raise EqyoloError(f"{source} has no split '{split}'. It has: {', '.join(splits)}.")


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EqyoloError(f"{error.filename} cannot be read: {error.strerror}.") from error
