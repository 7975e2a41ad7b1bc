"""OD-MNIST: white handwritten digits scattered on a black canvas, with labels tight on the ink."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files

import cv2
import numpy as np
from jaxtyping import UInt8

from eqyolo.data.dataset import Dataset, Item, Picture
from eqyolo.data.labels import Labels, Outline, bounds
from eqyolo.errors import EqyoloError

OD_MNIST = "od-mnist"
CLASS_NAMES = tuple("0123456789")
SCENE_SIZE = 134
DIGITS_PER_SCENE = 4
SPLITS = {"train": slice(0, 360), "val": slice(360, 400), "test": slice(400, 500)}  # of each class's 500 digits
INK_THRESHOLD = 32
PLACEMENT_TRIES = 40
PIXEL_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.int32)

Glyph = UInt8[np.ndarray, "height width"]


@cache
def glyphs(split: str) -> UInt8[np.ndarray, "10 digit 28 28"]:
    """Return a split's digits, by class. No digit is in two splits."""
    if split not in SPLITS:
        raise EqyoloError(f"{OD_MNIST} has no split '{split}'. Its splits are {', '.join(SPLITS)}.")
    with (files("eqyolo_assets") / "digits" / "mnist_5k.npz").open("rb") as file:
        return np.load(file)["digits"][:, SPLITS[split]]


def ink_outline(glyph: Glyph) -> Outline:
    """Return the convex hull of the inked pixels, which gives a tight box at any angle."""
    hull = cv2.convexHull(cv2.findNonZero((glyph >= INK_THRESHOLD).view(np.uint8))).reshape(-1, 1, 2)
    return cv2.convexHull((hull + PIXEL_CORNERS).reshape(-1, 2)).reshape(-1, 2).astype(np.float32)


def scatter(
    digits: Sequence[Glyph], classes: Sequence[int], size: int, random: np.random.Generator, gap: int = 0
) -> tuple[Picture, Labels]:
    """Put digits at random places where their boxes stay `gap` apart. A digit that finds no room is left out."""
    margin = max(max(digit.shape) for digit in digits)  # lets a glyph's blank rim hang over the edge
    canvas = np.zeros((size + 2 * margin, size + 2 * margin), np.uint8)
    taken = np.zeros((0, 4), np.float32)
    outlines, placed = [], []
    for digit, class_index in zip(digits, classes, strict=True):
        outline = ink_outline(digit)
        box = bounds(outline).astype(int)
        offsets = random.integers(-box[:2], size - box[2:] + 1, (PLACEMENT_TRIES, 2))
        tries = box + np.tile(offsets, 2)
        touches = (tries[:, None, :2] <= taken[:, 2:]) & (tries[:, None, 2:] >= taken[:, :2])
        free = np.flatnonzero(~touches.all(axis=2).any(axis=1))
        if len(free):
            left, top = offsets[free[0]] + margin
            patch = canvas[top : top + digit.shape[0], left : left + digit.shape[1]]
            np.maximum(patch, digit, out=patch)
            taken = np.vstack([taken, tries[free[0]] + (-gap, -gap, gap, gap)])
            outlines.append(outline + offsets[free[0]].astype(np.float32))
            placed.append(class_index)
    picture = cv2.cvtColor(canvas[margin:-margin, margin:-margin], cv2.COLOR_GRAY2RGB)
    return picture, Labels.of_outlines(outlines, placed)


@lru_cache(maxsize=4)
def od_mnist(split: str, seed: int = 0) -> Dataset:
    """Return upright 134×134 scenes that show each digit of the split once."""
    digits = glyphs(split)
    random = np.random.default_rng([seed, list(SPLITS).index(split)])
    order = random.permutation(digits.shape[0] * digits.shape[1]).reshape(-1, DIGITS_PER_SCENE)
    items = []
    for number, chosen in enumerate(order):
        classes, within = np.divmod(chosen, digits.shape[1])
        picture, labels = scatter(list(digits[classes, within]), classes.tolist(), SCENE_SIZE, random)
        items.append(Item(f"{split}-{number:03}", SCENE_SIZE, SCENE_SIZE, labels, picture.copy))
    return Dataset(OD_MNIST, split, CLASS_NAMES, items)


def ten_digits(seed: int) -> tuple[Picture, Labels]:
    """Return an upright scene with one test digit of each class, drawn at random."""
    digits, random = glyphs("test"), np.random.default_rng(seed + 1)  # seed 0 draws a 1 that passes for a 7
    classes = list(range(len(digits)))
    return scatter(
        list(digits[classes, random.integers(digits.shape[1], size=len(digits))]), classes, SCENE_SIZE, random, gap=8
    )
