"""What a run learns from: its source of scenes, its validation set, and batches made of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.digits import OD_MNIST, od_mnist
from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.models.checkpoint import Conventions
from eqyolo.training.assignment import Targets
from eqyolo.training.crop_scenes import CropScenes
from eqyolo.training.digit_scenes import DigitScenes
from eqyolo.training.recipe import Recipe
from eqyolo.training.turns import Turns

DIGIT_CROP = 96
DIGIT_SIZE = 20.0
OBJECT_SIZES = (16, 40)  # pictures are resized until the median object's length lies in this range
CROP_SIZES = (128, 320)
HELD_OUT_SHARE = 0.1
MAX_VALIDATION_PICTURES = 100


@dataclass(frozen=True, eq=False)
class Feed:
    recipe: Recipe  # with the data's choices filled in
    scenes: DigitScenes | CropScenes
    validation: Dataset | None
    class_names: tuple[str, ...]
    conventions: Conventions
    object_size: float
    notes: tuple[str, ...] = ()

    def batch(self, step: int, members: range) -> tuple[Float[Tensor, "batch 3 size size"], Targets]:
        """Return some of a step's scenes. Each has its own seed, so resuming or more processes change none."""
        scenes = [self.scenes.draw(step, np.random.default_rng([self.recipe.seed, step, member])) for member in members]
        most = max(1, *(len(labels) for _, labels in scenes))
        most_crowds = max(int(labels.crowd.sum()) for _, labels in scenes)
        boxes, ignored = (np.zeros((len(scenes), count, 4), np.float32) for count in (most, most_crowds))
        classes = np.full((len(scenes), most), -1)
        for row, (_, labels) in enumerate(scenes):
            boxes[row, : len(labels)] = labels.boxes
            classes[row, : len(labels)] = np.where(labels.crowd, -1, labels.classes)
            ignored[row, : labels.crowd.sum()] = labels.boxes[labels.crowd]
        pictures = torch.from_numpy(np.stack([picture for picture, _ in scenes])).permute(0, 3, 1, 2) / 255
        return pictures, Targets(*map(torch.from_numpy, (boxes, classes, ignored)))


def open_feed(data: str | Path, recipe: Recipe, classes: Mapping[str, str] | None = None) -> Feed:
    if str(data) != OD_MNIST:
        return _picture_feed(data, recipe, classes)
    if classes or recipe.scale not in (None, 1):
        raise EqyoloError(f"{OD_MNIST} is generated for training, and takes neither --scale nor --class-map.")
    crop, turns, mirrors = recipe.crop or DIGIT_CROP, recipe.turns or "none", bool(recipe.mirrors)
    scenes = DigitScenes(crop, Turns.parse(turns, mirrors), recipe.fraction)
    validation = od_mnist("val")
    recipe = replace(recipe, crop=crop, turns=turns, mirrors=mirrors, scale=1.0)
    return Feed(recipe, scenes, validation, validation.class_names, Conventions(fill=0), DIGIT_SIZE)


def _picture_feed(data: str | Path, recipe: Recipe, classes: Mapping[str, str] | None) -> Feed:
    training, validation = _training_and_validation(data, classes)
    items = _share_of_objects(training.items, recipe.fraction, recipe.seed)
    boxes = np.concatenate([item.labels.boxes[~item.labels.crowd] for item in items])
    if not len(boxes):
        raise EqyoloError(f"The {training.split} split of {data} has no labelled objects to learn from.")
    median, large = np.percentile((boxes[:, 2:] - boxes[:, :2]).max(axis=1), [50, 95])
    scale = recipe.scale or round(float(np.clip(median, *OBJECT_SIZES) / median), 3)
    crop = recipe.crop or int(np.clip(math.ceil(2.5 * large * scale / 32) * 32, *CROP_SIZES))
    turns, mirrors = recipe.turns or "quarter", recipe.mirrors is not False
    scenes = CropScenes(items, crop, scale, Turns.parse(turns, mirrors), recipe.seed)
    recipe = replace(recipe, crop=crop, turns=turns, mirrors=mirrors, scale=scale)
    notes = tuple(dict.fromkeys([*training.notes, *(validation.notes if validation else ())]))
    return Feed(
        recipe, scenes, validation, training.class_names, Conventions(scale=scale), float(median * scale), notes
    )


def _training_and_validation(data: str | Path, classes: Mapping[str, str] | None) -> tuple[Dataset, Dataset | None]:
    splits = list_splits(data)
    training = open_dataset(data, splits[0] if len(splits) == 1 else "train", classes)
    if not training.labelled:
        raise EqyoloError(f"{data} has no labels to learn from.")
    if "val" in splits and training.split != "val":
        validation = open_dataset(data, "val", classes)
    else:
        order = np.random.default_rng(0).permutation(len(training.items))
        held_out = min(int(len(order) * HELD_OUT_SHARE), MAX_VALIDATION_PICTURES)
        note = f"There is no val split, so {held_out} of the {len(order)} pictures are held out for validation."
        if not held_out:
            note = "There is no val split, and too few pictures to hold any out, so nothing is validated."
        validation = replace(training, split="held-out", items=[training.items[index] for index in order[:held_out]])
        training = replace(
            training, items=[training.items[index] for index in order[held_out:]], notes=(*training.notes, note)
        )
    validation = replace(
        validation, items=validation.items[:: max(math.ceil(len(validation.items) / MAX_VALIDATION_PICTURES), 1)]
    )
    return training, validation if any((~item.labels.crowd).any() for item in validation.items) else None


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
