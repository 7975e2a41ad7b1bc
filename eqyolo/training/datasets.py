"""Opening the data sets of a run: their splits, one list of classes for all, and a fingerprint."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from eqyolo.data.classes import plain
from eqyolo.data.dataset import Dataset, Item, Picture
from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.models.checkpoint import MAX_CLASSES
from eqyolo.training.recipe import Recipe

HELD_OUT_SHARE = 0.1
MAX_VALIDATION_PICTURES = 100
HASHED_PICTURES = 32
HASHED_BYTES = 4_000_000  # of each


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One data set. The labels of `training` are in the model's classes."""

    training: Dataset
    validation: Dataset | None
    labelled: Bool[np.ndarray, " class"]  # which of the model's classes it has labels for

    @property
    def object_count(self) -> int:
        """The labels in `training`, crowds aside."""
        return sum(int((~item.labels.crowd).sum()) for item in self.training.items)


def open_training_sets(
    sources: Sequence[str | Path], recipe: Recipe, classes: Mapping[str, str] | None, **reading: Any
) -> list[TrainingSet]:
    """Open data sets, and pool their classes by name.

    Args:
        sources: As `open_dataset` takes them.
        recipe: Its `fraction` and `seed` choose the training pictures.
        classes: A class map, each entry of which must fit one of the data sets.
        reading: Further arguments of `open_dataset`.
    """
    if not sources:
        raise EqyoloError("Give a data set to learn from.")
    maps = [classes] * len(sources) if len(sources) == 1 or not classes else _own_maps(sources, classes, reading)
    splits = [_training_and_validation(source, own, reading) for source, own in zip(sources, maps, strict=True)]
    names = list(splits[0][0].class_names)
    for training, _ in splits[1:]:
        names += [name for name in training.class_names if find_class(name, names) is None]
    if len(names) > MAX_CLASSES:
        raise EqyoloError(f"The data has {len(names):,} classes, and the limit is {MAX_CLASSES:,}. Use --class-map.")

    sets: list[TrainingSet] = []
    for training, validation in splits:
        own = range(len(training.class_names)) if not sets else [find_class(n, names) for n in training.class_names]
        indices = np.array(own, int)
        items = [
            replace(item, labels=replace(item.labels, classes=indices[item.labels.classes]))
            for item in _share_of_objects(training.items, recipe.fraction, recipe.seed)
        ]
        pooled = replace(training, class_names=tuple(names), items=items)
        sets.append(TrainingSet(pooled, validation, np.isin(np.arange(len(names)), indices)))
        if not sets[-1].object_count:
            raise EqyoloError(
                f"The {training.split} split of {training.source} has no labelled objects to learn from"
                + (", other than crowds and difficult ones." if any(len(item.labels) for item in items) else ".")
            )
    return sets


def _own_maps(
    sources: Sequence[str | Path], classes: Mapping[str, str], reading: dict[str, Any]
) -> list[Mapping[str, str]]:
    """Give each data set the entries that name its classes. An id would mean another class in each."""
    names = [open_dataset(source, training_split(source), **reading).class_names for source in sources]
    maps = [{old: new for old, new in classes.items() if plain(old) in own} for own in names]
    for old in classes:
        if not any(old in own for own in maps):
            raise EqyoloError(f"None of the data sets has a class '{old}'. With several, give classes by name.")
    for source, own in zip(sources, maps, strict=True):
        if not own:
            raise EqyoloError(f"--class-map keeps none of the classes of {source}.")
    return list(maps)


def training_split(source: str | Path) -> str:
    """Return `train`, or a data set's only split."""
    splits = list_splits(source)
    return splits[0] if len(splits) == 1 else "train"


def _training_and_validation(
    source: str | Path, classes: Mapping[str, str] | None, reading: dict[str, Any]
) -> tuple[Dataset, Dataset | None]:
    training = open_dataset(source, training_split(source), classes, **reading)
    if not training.labelled:
        raise EqyoloError(f"{source} has no labels to learn from.")
    notes = []
    if "val" in list_splits(source) and training.split != "val":
        validation = open_dataset(source, "val", classes, **reading)
    else:
        order = np.random.default_rng(0).permutation(len(training.items))
        held_out = min(int(len(order) * HELD_OUT_SHARE), MAX_VALIDATION_PICTURES)
        notes.append(f"{source} has no val split, so {held_out} of its {len(order)} pictures are held out instead.")
        validation = replace(training, split="held-out", items=[training.items[index] for index in order[:held_out]])
        training = replace(training, items=[training.items[index] for index in order[held_out:]])
    sample = validation.items[:: max(math.ceil(len(validation.items) / MAX_VALIDATION_PICTURES), 1)]
    sound = [item for item, _ in decoded(sample)]
    notes += [f"Left out of validation: {item.path} cannot be decoded." for item in sample if item not in sound]
    usable = any((~item.labels.crowd).any() for item in sound)
    if not usable:
        notes.append(f"{source} is not validated: its {validation.split} split has no object to find.")
    return replace(training, notes=(*training.notes, *notes)), replace(validation, items=sound) if usable else None


def decoded(items: Sequence[Item]) -> Iterator[tuple[Item, Picture]]:
    """Yield the pictures that are whole. Opening a data set reads only their headers."""
    for item in items:
        with suppress(EqyoloError):
            yield item, item.read()


def _share_of_objects(items: Sequence[Item], fraction: float, seed: int) -> Sequence[Item]:
    """Choose whole pictures at random, as long as they stay within the share of the objects."""
    if fraction == 1:
        return items
    room = fraction * sum(len(item.labels) for item in items)
    chosen = []
    for index in np.random.default_rng(seed).permutation(len(items)):
        if len(items[index].labels) <= room:
            chosen.append(items[index])
            room -= len(items[index].labels)
    labelled = [item for item in items if not item.labels.crowd.all()]
    if labelled and all(item.labels.crowd.all() for item in chosen):  # only backgrounds were small enough
        chosen.append(min(labelled, key=lambda item: len(item.labels)))
    return chosen


def fingerprint(datasets: Sequence[Dataset]) -> str:
    """Return a hash of all labels and file sizes, and of a sample of the files. Moving a data set keeps it."""
    digest = hashlib.sha256()
    for dataset in datasets:
        digest.update(repr(dataset.value_range).encode())
        for item in dataset.items:
            labels = item.labels
            digest.update(repr((item.width, item.height, item.path and item.path.stat().st_size)).encode())
            for array in (labels.boxes, labels.classes, labels.crowd, *labels.outlines):
                digest.update(b"" if array is None else array.tobytes())
        for item in dataset.items[:: math.ceil(len(dataset.items) / HASHED_PICTURES)]:
            if item.path:
                with item.path.open("rb") as file:
                    digest.update(file.read(HASHED_BYTES))
    return digest.hexdigest()[:16]
