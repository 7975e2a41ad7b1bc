"""How large the pictures of a run reach the network, and how large its crops are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqyolo.data.dataset import Item
from eqyolo.geometry.boxes import box_length
from eqyolo.geometry.decode import rectangles_from_corners
from eqyolo.models.architecture import LATTICE
from eqyolo.models.checkpoint import Checkpoint, Conventions
from eqyolo.training.datasets import TrainingSet
from eqyolo.training.recipe import Recipe

OBJECT_SIZES = (20, 80)  # a new network's pictures are resized until the median object's length lies in this range
THIN_WIDTH = 18  # within that range, the scale brings the 10th percentile of the objects' widths to this
MOST_ENLARGED = 1.5  # the largest scale that THIN_WIDTH may ask for
KNOWN_SIZES = 3.0  # a trained model knows next to nothing of objects this many times larger or smaller than its own
CROP_SIZES = (128, 320)
CROP_LENGTHS = 1.2  # a crop's side, over the length that 95% of the objects stay under


@dataclass(frozen=True)
class Sizing:
    """The scales and the crop that `choose_sizing` settled on, with its notes for the user."""

    conventions: Conventions  # for the checkpoint
    scales: tuple[float | None, ...]  # of each data set; None where the letterbox decides for each picture
    crop: int
    object_size: float  # the median length, in the model's pixels
    notes: tuple[str, ...]

    def scale_of(self, source: int, item: Item) -> float:
        """Return what a picture of data set number `source` is resized by."""
        return self.scales[source] or self.conventions.scale_for(item.width, item.height)


def choose_sizing(sets: Sequence[TrainingSet], recipe: Recipe, start: Checkpoint | None, fill: int) -> Sizing:
    """The first data set fixes the model's scale, and the others are resized until their objects match its own.

    A model that is fine-tuned keeps its scale or letterbox, so that a run that learns nothing changes nothing.
    """
    conventions, notes = start.conventions if start else Conventions(fill), []
    median, known = float(np.median(_lengths(sets[0]))), start.object_size if start else None
    if recipe.scale:
        conventions = replace(conventions, scale=recipe.scale, letterbox=None)
    elif start is None:
        conventions = replace(conventions, scale=_scale_for_new_network(sets[0], median))
    elif not conventions.letterbox and known and not 1 / KNOWN_SIZES < median * conventions.scale / known < KNOWN_SIZES:
        notes.append(
            f"These objects are {median * conventions.scale:.0f} px long, and {recipe.init} knows those of "
            f"{known:.0f} px, so its scale changes from {conventions.scale:g} to {_rounded(known / median):g}."
        )
        conventions = replace(conventions, scale=_rounded(known / median))

    scales: list[float | None]
    if conventions.letterbox:
        scales, lengths = [None] * len(sets), [_lengths(each, letterboxed=conventions) for each in sets]
    else:
        factors = [_rounded(conventions.scale * _size_ratio(sets[0], other)) for other in sets[1:]]
        for other, factor in zip(sets[1:], factors, strict=True):
            notes.append(
                f"{other.training.source} is resized by {factor:g}, to match the first data set's objects. "
                f"To run the model on such pictures, give --scale {factor:g}."
            )
        scales = [conventions.scale, *factors]
        lengths = [_lengths(each) * factor for each, factor in zip(sets, [conventions.scale, *factors], strict=True)]
    side = CROP_LENGTHS * np.percentile(np.concatenate(lengths), 95)
    most = max(CROP_SIZES[1], *(conventions.letterbox or (0,)))
    crop = recipe.crop or int(np.clip(math.ceil(side / LATTICE) * LATTICE, CROP_SIZES[0], min(most, 640)))
    return Sizing(conventions, tuple(scales), crop, max(float(np.median(lengths[0])), 1e-3), tuple(notes))


def _scale_for_new_network(data: TrainingSet, median: float) -> float:
    """Return the scale at which thin objects are about two cells of stride 8 wide, which tells neighbours apart."""
    corners = np.concatenate([item.labels.corners[~item.labels.crowd] for item in data.training.items])
    thin = max(float(np.percentile(rectangles_from_corners(corners)[:, 3], 10)), 1e-3)
    scale = float(np.clip(min(THIN_WIDTH / thin, MOST_ENLARGED) * median, *OBJECT_SIZES) / median)
    return 1.0 if 0.85 < scale < 1.15 else _rounded(scale)


def _lengths(
    data: TrainingSet, classes: np.ndarray | None = None, letterboxed: Conventions | None = None
) -> np.ndarray:
    parts = []
    for item in data.training.items:
        chosen = ~item.labels.crowd & (True if classes is None else classes[item.labels.classes])
        scale = letterboxed.scale_for(item.width, item.height) if letterboxed else 1
        parts.append(box_length(item.labels.boxes[chosen]) * scale)
    return np.concatenate(parts)


def _size_ratio(first: TrainingSet, other: TrainingSet) -> float:
    """Compare the classes that both have or, with none, all objects."""
    lengths = [_lengths(each, first.labelled & other.labelled) for each in (first, other)]
    own, others = lengths if all(map(len, lengths)) else (_lengths(first), _lengths(other))
    return float(np.median(own) / np.median(others))


def _rounded(scale: float) -> float:
    return float(f"{scale:.3g}")
