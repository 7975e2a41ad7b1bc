"""Open a data set, whatever its format."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from eqyolo.data.classes import Classes, listing
from eqyolo.data.dataset import Dataset, ValueRange
from eqyolo.data.digits import CLASS_NAMES, OD_MNIST, SPLITS, od_mnist
from eqyolo.data.formats.assemble import STORED, UPRIGHT
from eqyolo.data.formats.disk import (
    ALL,
    absolute,
    children,
    files_below,
    is_label_folder,
    is_picture,
    on_disk,
    recording_reads,
    split_in,
    split_named,
    subfolders,
)
from eqyolo.data.formats.folder import Folder
from eqyolo.data.formats.json_files import JSON_SUFFIXES, JsonFiles, find_json_files
from eqyolo.data.formats.pairing import pair
from eqyolo.data.formats.reading import Reading
from eqyolo.data.formats.splits import enclosing, list_folders, usual_splits
from eqyolo.data.formats.yolo_yaml import YAML_SUFFIXES as YAML_SUFFIXES
from eqyolo.data.formats.yolo_yaml import find_description, read_description
from eqyolo.data.notes import Notes
from eqyolo.data.pictures import shared_ranges
from eqyolo.data.pictures.stretch import checked_range
from eqyolo.errors import EqyoloError

EXIF_LABELS = (UPRIGHT, STORED)
LISTED_ORDER = ("train", "val", "test", ALL)
HELD_OUT_ORDER = ("test", "val", "train", ALL)
WRAPPERS = 3  # how many folders deep a data set is looked for, as in VOCdevkit/VOC2007
FORMATS = (
    "a folder of pictures (with YOLO, DOTA, Pascal VOC or LabelMe labels, or none), a YOLO YAML file, COCO JSON, "
    f"xView GeoJSON, or {OD_MNIST}"
)


def open_dataset(
    source: str | Path,
    split: str | None = None,
    classes: Mapping[str, str] | None = None,
    value_range: ValueRange | None = None,
    exif_labels: str | None = None,
) -> Dataset:
    """Open one split of a data set. Its labels and its pictures' headers are read now, and its pixels on demand.

    Args:
        source: A folder, a YOLO YAML file, a COCO or xView file, or `od-mnist`. docs/data.md lists the layouts.
        split: `train`, `val` or `test`. By default, the first of test, val and train that has labels.
        classes: Maps names or ids of the source's classes to new names. Classes given the same name are merged, and
            those not listed are left out.
        value_range: The stored values that become black and white in pictures of more than 8 bits. By default, one
            range is chosen for all the splits.
        exif_labels: For pictures with an EXIF turn: `upright` if the labels were drawn after it, or `stored` if
            before. Needed only where the files do not show which.

    Returns:
        The split. Its `notes` list whatever was repaired or left out.

    Raises:
        EqyoloError: If the data set cannot be read with certainty. The message names the file and the cause.
    """
    if exif_labels not in (None, *EXIF_LABELS):
        raise EqyoloError(f"exif_labels must be {' or '.join(EXIF_LABELS)}, not {exif_labels!r}.")
    value_range = None if value_range is None else checked_range(value_range)
    with _disk_errors(), recording_reads() as files:
        layout = _layout(source)
        datasets: list[Dataset] = []
        for name in _candidates(source, layout, split):
            reading = Reading(classes, exif_labels, value_range, cache(lambda: _ranges(Path(source), layout, files)))
            dataset = layout.read(name, reading)
            if usable := dataset.labelled and dataset.items:
                _note_other_labels(layout, dataset, reading.notes)
                for passed in datasets:
                    reading.notes.say(f"The split {passed.split} has no labelled pictures, so {name} was opened.")
            notes, read = reading.notes.lines(), tuple(dict.fromkeys(files))
            datasets.append(replace(dataset, source=str(source), split=name, notes=notes, other_files=read))
            if usable:
                return datasets[-1]
    for dataset in datasets:
        if dataset.items and classes:
            raise EqyoloError(f"{source} has no labels, so there are no classes to choose from.")
        if dataset.items:
            return dataset
    within = "" if datasets[0].split == ALL else f" in its split {datasets[0].split}"
    raise EqyoloError(" ".join([f"{source} has no readable pictures{within}.", *datasets[0].notes]))


def list_splits(source: str | Path) -> tuple[str, ...]:
    """List a data set's splits, without reading its labels.

    Args:
        source: As for `open_dataset`.

    Returns:
        Those of `train`, `val` and `test` that it has, or `("all",)` if it has none.
    """
    with _disk_errors():
        return _splits(_layout(source))


class _OdMnist:
    splits = SPLITS

    def read(self, split: str, reading: Reading) -> Dataset:
        dataset = od_mnist(split)
        if not reading.choice:
            return dataset
        classes = Classes({name: name for name in CLASS_NAMES}, reading.choice, reading.notes)
        new_index = np.array([classes.indices.get(name, -1) for name in CLASS_NAMES])
        items = []
        for item in dataset.items:
            labels = replace(item.labels, classes=new_index[item.labels.classes])
            for old in item.labels.classes[labels.classes < 0]:
                reading.notes.count("Labels left out as their class was not chosen", CLASS_NAMES[old])
            items.append(replace(item, labels=labels[labels.classes >= 0]))
        return replace(dataset, class_names=classes.names, items=items)


_Layout = _OdMnist | Folder | JsonFiles


def _layout(source: str | Path) -> _Layout:
    if source == OD_MNIST:
        return _OdMnist()
    path = Path(source)
    if not source or not on_disk(path):
        raise EqyoloError(f"The data set '{source}' does not exist. Give {FORMATS}.")
    if path.is_dir():
        return _folder_layout(path)
    if path.suffix.lower() in YAML_SUFFIXES:
        return Folder(path.parent, read_description(path))
    if path.suffix.lower() in JSON_SUFFIXES:
        return JsonFiles({ALL: [path]})
    kind = "is one picture" if is_picture(path) else "is not a data set"
    advice = "Unpack it, and give" if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz") else "Give"
    raise EqyoloError(f"{source} {kind}. {advice} {FORMATS}.")


def _folder_layout(folder: Path) -> Folder | JsonFiles:
    root = folder
    for _ in range(WRAPPERS + 1):
        if description := find_description(root):
            return Folder(root, description)
        if json_files := find_json_files(root):
            return json_files
        if usual_splits(root):
            return Folder(root, None)
        inner = subfolders(root)
        if len(sets := [each for each in inner if list_folders(each)]) > 1:
            raise EqyoloError(f"{root} holds several data sets ({listing(each.name for each in sets)}). Give one.")
        if len(sets or inner) != 1 or any(map(is_picture, children(root))):
            break
        root = (sets or inner)[0]
    labels = absolute(folder)
    named = [each for each in (labels, *labels.parents[: WRAPPERS - 1]) if is_label_folder(each.name)]
    if named and not any(map(is_picture, files_below(folder))):
        for root in (each.parent for each in named):
            if any(map(is_picture, files_below(root))):
                return Folder(root, find_description(root), only=labels)
    return Folder(folder, None)


def _note_other_labels(layout: _Layout, dataset: Dataset, notes: Notes) -> None:
    """Say so where a data set holds its labels twice: the other copy may have more, such as angles."""
    if isinstance(layout, Folder) and not layout.only and (other := find_json_files(layout.root)):
        unread = next(iter(other.splits.values()))[0]
        notes.say(f"The YAML file was followed, and {unread} was not read. To use that, give its path.")
    if isinstance(layout, JsonFiles):
        with suppress(EqyoloError, OSError):
            pictures = [item.path for item in dataset.items if item.path]
            if (pairs := pair(pictures, pictures[0].parent.parent, Notes())).files:
                folder = next(iter(pairs.files.values())).parent
                notes.say(f"The JSON file was read, and the {pairs.format} labels in {folder} were not.")


def _ranges(source: Path, layout: _Layout, files: list[Path]) -> Mapping[str, ValueRange]:
    """Choose the ranges from every split, also where the source is one split's folder or file."""
    pictures = _every_picture(layout)
    for outer in enclosing(source if source.is_dir() else source.parent):
        with suppress(EqyoloError, OSError):
            if (whole := _every_picture(_folder_layout(outer))) >= pictures:
                pictures = whole
    if source.suffix.lower() in JSON_SUFFIXES and (siblings := find_json_files(source.parent)):
        pictures = whole if (whole := _every_picture(siblings)) >= pictures else pictures
    files += sorted(pictures)
    return shared_ranges(pictures)


def _every_picture(layout: _Layout) -> set[Path]:
    pictures: set[Path] = set()
    for split in layout.splits:
        with suppress(EqyoloError):  # a split's faults are reported when it is opened
            pictures.update(() if isinstance(layout, _OdMnist) else map(absolute, layout.pictures(split)))
    return pictures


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
