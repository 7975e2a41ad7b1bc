"""What a run learns from: its sources of scenes, with every choice that the recipe left to the data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from torch import Tensor

from eqyolo.data.classes import listing
from eqyolo.data.dataset import Dataset, ValueRange
from eqyolo.data.digits import OD_MNIST
from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.inference.loading import model_of
from eqyolo.models.checkpoint import GREY, Checkpoint, Conventions
from eqyolo.training.assignment import Targets
from eqyolo.training.crop_scenes import CropScenes
from eqyolo.training.datasets import TrainingSet, open_training_sets
from eqyolo.training.digit_scenes import DigitScenes
from eqyolo.training.negatives import ANY_TURN, DigitNegatives, Negatives, photo_scale, with_false_boxes
from eqyolo.training.polarity import has_both_polarities
from eqyolo.training.recipe import Recipe
from eqyolo.training.scenes import NO_LABELS, Scenes, collate
from eqyolo.training.sizing import Sizing, choose_sizing
from eqyolo.training.turns import Turns

DIGIT_CROP = 96
MOST_WIDENED = 192  # a larger crop has enough cells that are far from its border
LEAST_LEARNING = 0.3  # rate × steps; with less, a new read-out of rectangles is worse than the upright boxes


@dataclass(frozen=True, eq=False)
class Feed:
    """Draws a run's batches. `shares` says how often each data set's `scenes` are drawn from."""

    recipe: Recipe  # with the data's choices filled in
    sets: Sequence[TrainingSet]
    backgrounds: Dataset | None
    sizing: Sizing
    scenes: Sequence[Scenes]  # one for each data set
    shares: Float[np.ndarray, " set"]
    negatives: Negatives | DigitNegatives | None
    choices: Sequence[str]  # what the user should know of them
    crop_sources: Sequence[CropScenes]  # all that read pictures from disk

    @property
    def class_names(self) -> tuple[str, ...]:
        """The model's classes: those of all the data sets, pooled by name."""
        return self.sets[0].training.class_names

    @property
    def object_count(self) -> int:
        """How many labelled objects the run learns from."""
        if isinstance(self.scenes[0], DigitScenes):
            return self.scenes[0].object_count
        return sum(each.object_count for each in self.sets)

    @property
    def datasets(self) -> list[Dataset]:
        """Everything that the run reads."""
        splits = [split for each in self.sets for split in (each.training, each.validation)]
        return [dataset for dataset in (*splits, self.backgrounds) if dataset]

    @property
    def notes(self) -> list[str]:
        """Lines for the user on reading the data and choosing its scale, each once."""
        return list(dict.fromkeys([*(note for each in self.datasets for note in each.notes), *self.choices]))

    @property
    def summary(self) -> str:
        """One line on what is learnt, with what was chosen from the data."""
        sized = f"at scale {self.recipe.scale:g}" if self.recipe.scale else "letterboxed"
        return (
            f"Learning {'rotated' if self.recipe.oriented else 'upright'} boxes of {listing(self.class_names)}, from "
            f"{self.object_count:,} labels, {sized}, in crops of {self.sizing.crop} px."
        )

    @property
    def damage(self) -> set[str]:
        """A note on each picture that could not be decoded so far."""
        return {note for each in self.crop_sources for note in each.damage.values()}

    def batch(self, step: int, members: range) -> tuple[Float[Tensor, "batch 3 size size"], Targets]:
        """Return some of a step's scenes. Each has its own seed, so resuming or more processes change none.

        Where there are negatives, every other step has a quarter of the scenes at twice the side. The coarse layers see
        a small crop's border from everywhere, and a network that leans on it gives false boxes on whole pictures.
        """
        size, count = self.sizing.crop, self.recipe.batch
        if self.negatives and step % 2 and size <= MOST_WIDENED:
            size, count, members = 2 * size, math.ceil(count / 4), members[: math.ceil(len(members) / 4)]
        scenes = []
        for member in members:
            random = np.random.default_rng([self.recipe.seed, step, member])
            if self.negatives and (step // 2 * count + member + 1) % self.negatives.every == 0:
                scenes.append(self.negatives.draw(step, size, random))
            else:
                scenes.append(self.scenes[random.choice(len(self.scenes), p=self.shares)].draw(step, size, random))
        return collate(scenes, len(self.class_names))


def open_feed(
    sources: Sequence[str | Path],
    recipe: Recipe,
    start: Checkpoint | None = None,
    classes: Mapping[str, str] | None = None,
    backgrounds: str | Path | None = None,
    **reading: Any,
) -> Feed:
    """Open a run's data.

    Args:
        sources: The data sets.
        recipe: The run's settings.
        start: The model that is fine-tuned, if any.
        classes: A class map.
        backgrounds: A folder of pictures that hold no object.
        reading: Further arguments of `open_dataset`.
    """
    are_digits = [source == OD_MNIST for source in sources]
    digits = are_digits == [True]
    # Digits are drawn afresh for every scene, unless the run needs them resized or renamed.
    generated = digits and not classes and recipe.scale in (None, 1) and (not start or _unscaled(start.conventions))
    if generated:
        recipe = replace(recipe, crop=recipe.crop or DIGIT_CROP, scale=1.0)
    sets = open_training_sets(sources, recipe, classes, **reading)
    sizing = choose_sizing(sets, recipe, start, fill=0 if digits else GREY)
    notes = list(sizing.notes)
    # A digit's outline serves to keep its upright box tight. It has no long side to speak of.
    outlined = [each.training.oriented and not digit for each, digit in zip(sets, are_digits, strict=True)]
    with_corners = any(item.labels.oriented.any() for each in sets for item in each.training.items)
    already_oriented = start is not None and start.detector.architecture.oriented
    too_short = start is not None and recipe.peak_rate * recipe.steps < LEAST_LEARNING
    if too_short and recipe.oriented is None and any(outlined) and not already_oriented:
        recipe = replace(recipe, oriented=False)
        notes.append(f"This run is too short to teach {recipe.init} rotated boxes, so it stays upright.")
    if recipe.oriented is None and not already_oriented and with_corners and not any(outlined + are_digits):
        notes.append("Most labels are upright boxes. To learn rotated ones from the others, give --oriented.")
    recipe = replace(
        recipe,
        crop=sizing.crop,
        scale=sizing.scales[0],
        mirrors=not any(are_digits) if recipe.mirrors is None else recipe.mirrors,
        oriented=any(outlined) or already_oriented if recipe.oriented is None else recipe.oriented,
        clutter=any(are_digits) if recipe.clutter is None else recipe.clutter,
    )
    if recipe.oriented and not already_oriented and not with_corners:
        raise EqyoloError("--oriented needs labels with corners or polygons, and these are upright boxes.")

    usual_turns = [
        "none" if digit else "full" if exact else "quarter" for digit, exact in zip(are_digits, outlined, strict=True)
    ]
    turns = [Turns.parse(recipe.turns or usual, bool(recipe.mirrors)) for usual in usual_turns]
    if len(set(usual_turns)) == 1:
        recipe = replace(recipe, turns=recipe.turns or usual_turns[0])
    fill = sizing.conventions.fill
    scenes: list[Scenes] = [DigitScenes(turns[0], recipe.fraction)] if generated else []
    for index, each in enumerate(() if generated else sets):
        items, scale_of = each.training.items, partial(sizing.scale_of, index)
        invert = has_both_polarities(each.training) if recipe.invert is None else recipe.invert
        if invert and recipe.invert is None:
            notes.append(f"Objects in {each.training.source} are both light and dark, so some crops are inverted.")
        pace = min(math.ceil(len(items) / recipe.steps), recipe.batch)
        if pace * recipe.steps < len(items):
            notes.append(f"The run has fewer crops than {each.training.source} has pictures. Give more --steps.")
        scenes.append(CropScenes(items, scale_of, turns[index], recipe.seed, fill, each.labelled, invert, pace))
    photos = None if backgrounds is None else _open_backgrounds(backgrounds, sets[0].training.value_range)
    photo_scenes = None if photos is None else _photo_scenes(photos, sizing, recipe.seed, start)
    negatives = Negatives(photo_scenes, scenes if recipe.clutter else (), mined=bool(start and photos))
    counts = np.array([each.object_count for each in sets])
    shares = np.maximum(counts / counts.sum(), 0.5 / len(sets))  # a small set beside a large one must still be learnt
    used = (DigitNegatives(negatives, scenes[0]) if generated else negatives) if photos or recipe.clutter else None
    crop_sources = [each for each in (*scenes, photo_scenes) if isinstance(each, CropScenes)]
    return Feed(recipe, sets, photos, sizing, scenes, shares / shares.sum(), used, notes, crop_sources)


def _unscaled(conventions: Conventions) -> bool:
    return conventions.scale == 1 and not conventions.letterbox


def _open_backgrounds(folder: str | Path, value_range: ValueRange | None) -> Dataset:
    dataset = open_dataset(folder, value_range=value_range)
    return replace(dataset, items=[replace(item, labels=NO_LABELS) for item in dataset.items])


def _photo_scenes(photos: Dataset, sizing: Sizing, seed: int, start: Checkpoint | None) -> CropScenes:
    items = with_false_boxes(photos.items, model_of("start", start)) if start else photos.items
    return CropScenes(items, photo_scale, ANY_TURN, seed, sizing.conventions.fill)
