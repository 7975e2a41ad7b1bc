"""Training scenes from a data set's pictures: small crops, mostly round an object, resized, turned and recoloured."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from eqyolo.data.dataset import Item, Picture
from eqyolo.data.labels import Labels
from eqyolo.inference.affine import translation
from eqyolo.inference.boxes import areas
from eqyolo.inference.canvas import warp
from eqyolo.models.checkpoint import GREY
from eqyolo.training.photometry import rephotograph
from eqyolo.training.turns import Turns

SIZE_RANGE = (0.6, 1.6)
STRETCH = 0.15
ALIASING_SCALE = 0.55
OBJECT_SHARE = 0.7  # of the crops; the rest fall anywhere, to learn the background
MIN_VISIBLE = 0.5  # of a cut object's area; with less, it is neither object nor background
POOL_BYTES = 600_000_000
NEW_PICTURES_PER_STEP = 2


def _visit_weights(labels: Labels, class_counts: np.ndarray) -> np.ndarray:
    """Visit rare classes more often, and each of many alike in one picture (a car park, a depot) less often."""
    classes = labels.classes[~labels.crowd]
    weights = np.zeros(len(labels))
    weights[~labels.crowd] = class_counts[classes] ** -0.4 * np.bincount(classes)[classes] ** -0.5
    return weights


class CropScenes:
    """Reads pictures as it goes: crops come from a pool of bounded memory that moves through a large data set."""

    def __init__(self, items: Sequence[Item], size: int, scale: float, turns: Turns, seed: int) -> None:
        self.items = [items[index] for index in np.random.default_rng(seed).permutation(len(items))]
        self.size, self.scale, self.turns = size, scale, turns
        self.stored_scale = min(scale * SIZE_RANGE[1], 1.0)  # keeps all the detail that any crop can show

        counts = np.bincount(np.concatenate([item.labels.classes[~item.labels.crowd] for item in items]))
        self.object_count = int(counts.sum())
        self.object_weights = [_visit_weights(item.labels, counts) for item in self.items]
        self.picture_weights = np.array([weights.sum() for weights in self.object_weights])

        mean_bytes = np.mean([3 * item.width * item.height for item in items]) * 1.25 * self.stored_scale**2
        self.pool_size = int(np.clip(POOL_BYTES // mean_bytes, 2, max(len(items), 2)))
        self._pixels = lru_cache(self.pool_size + NEW_PICTURES_PER_STEP)(self._read)

    def _read(self, index: int) -> tuple[Picture, Picture]:
        """Return the picture at the stored scale, and at half of that for the crops that shrink it most."""
        item = self.items[index]
        size = max(round(item.width * self.stored_scale), 1), max(round(item.height * self.stored_scale), 1)
        pixels = cv2.resize(item.read(), size, interpolation=cv2.INTER_AREA)
        return pixels, cv2.resize(pixels, (-(-size[0] // 2), -(-size[1] // 2)), interpolation=cv2.INTER_AREA)

    def draw(self, step: int, random: np.random.Generator) -> tuple[Picture, Labels]:
        index, centre = self._choose_place(step, random)
        item = self.items[index]
        size = np.exp(random.uniform(*np.log(SIZE_RANGE)) + random.uniform(-STRETCH, STRETCH) * np.array([1, -1]) / 2)
        pixels = self._pixels(index)[int(size.min() * self.scale / self.stored_scale < ALIASING_SCALE)]
        linear = np.eye(3)
        linear[:2, :2] = self.turns.draw(random) * size * self.scale
        matrix = translation(*random.uniform(0.1, 0.9, 2) * self.size) @ linear @ translation(*-centre)

        from_stored = matrix @ np.diag([item.width / pixels.shape[1], item.height / pixels.shape[0], 1])
        interpolation = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
        crop = warp(pixels, from_stored, (self.size, self.size), GREY, interpolation)
        return rephotograph(crop, random), self._cut(item.labels, matrix)

    def _choose_place(self, step: int, random: np.random.Generator) -> tuple[int, np.ndarray]:
        pool = (step * NEW_PICTURES_PER_STEP + np.arange(self.pool_size)) % len(self.items)
        weights = self.picture_weights[pool]
        if random.random() < OBJECT_SHARE and weights.sum() > 0:
            index = int(random.choice(pool, p=weights / weights.sum()))
            box = random.choice(
                self.items[index].labels.boxes, p=self.object_weights[index] / self.picture_weights[index]
            )
            return index, (box[:2] + box[2:]) / 2
        index = int(random.choice(pool))
        return index, random.random(2) * (self.items[index].width, self.items[index].height)

    def _cut(self, labels: Labels, matrix: np.ndarray) -> Labels:
        moved = labels.moved(matrix)
        boxes = moved.boxes.clip(0, self.size)
        visible = areas(boxes) / np.minimum(areas(moved.boxes), self.size**2).clip(1e-6)
        return Labels(boxes, moved.classes, (None,) * len(boxes), moved.crowd | (visible < MIN_VISIBLE))[visible > 0.05]
