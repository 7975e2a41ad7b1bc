"""Training scenes from a data set's pictures: small crops, mostly round an object, resized, turned and recoloured."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Bool

from eqyolo.data.dataset import Item, Picture
from eqyolo.data.labels import Labels
from eqyolo.errors import EqyoloError
from eqyolo.geometry.boxes import box_area
from eqyolo.geometry.decode import rectangles_from_corners
from eqyolo.geometry.rotated import boxes_to_corners
from eqyolo.inference.affine import Affine, transform, translation
from eqyolo.inference.canvas import warp
from eqyolo.models.checkpoint import GREY
from eqyolo.training.photometry import rephotograph
from eqyolo.training.scenes import Scene
from eqyolo.training.turns import Turns

SIZE_RANGE = (0.5, 1.6)
STRETCH = 0.15  # the largest change in the log of the aspect ratio
ALIASING_SCALE = 0.55  # a crop that shrinks the stored picture more than this is cut from its half-size copy
OBJECT_SHARE = 0.7  # of the crops; the rest fall anywhere, to learn the background
MIN_VISIBLE = 0.5  # of a cut object's area; with less, it is neither object nor background
WHOLE = 0.8  # of a cut object's area; with less, its rectangle is not asked for
REPHOTOGRAPHED_SHARE = 0.7
SQUARE_SHARE = 0.6  # the crops of upright labels that get only quarter turns, which keep their boxes exact
INVERTED_SHARE = 0.4
POOL_BYTES = 600_000_000
LEAST_PACE = 2
MOST_DAMAGED = 0.05  # of the pictures, plus one; with more, it is the disk or the copy that is at fault


def _visit_weights(labels: Labels, class_counts: np.ndarray) -> np.ndarray:
    """Return how often to centre a crop on each object: (its class's count)^−0.4 × (that count in its picture)^−0.5.

    So rare classes come up more often, and a full car park does not swamp the other pictures.
    """
    classes = labels.classes[~labels.crowd]
    weights = np.zeros(len(labels))
    weights[~labels.crowd] = class_counts[classes] ** -0.4 * np.bincount(classes)[classes] ** -0.5
    return weights


class CropScenes:
    """Reads pictures as it goes: crops come from a pool of bounded memory that moves through a large data set.

    Args:
        items: The pictures, with their labels in the model's classes.
        scale_of: What a picture is resized by, before the random change of size.
        turns: How crops may be turned and mirrored.
        seed: Orders the pictures.
        fill: The grey level round a picture.
        labelled: Which of the model's classes these pictures have labels for. By default, all.
        invert: Whether some crops have black and white swapped.
        pace: How many new pictures enter the pool at each step, so that a run gets round a large data set.
    """

    def __init__(
        self,
        items: Sequence[Item],
        scale_of: Callable[[Item], float],
        turns: Turns,
        seed: int,
        fill: int = GREY,
        labelled: Bool[np.ndarray, " class"] | None = None,
        invert: bool = False,
        pace: int = LEAST_PACE,
    ) -> None:
        self.items = [items[index] for index in np.random.default_rng(seed).permutation(len(items))]
        self.turns, self.fill, self.labelled = turns, fill, labelled
        self.invert, self.pace = invert, max(pace, LEAST_PACE)
        self.scales = np.array([scale_of(item) for item in self.items])
        self.stored_scales = np.minimum(self.scales * SIZE_RANGE[1], 1)  # keep all the detail that any crop can show

        counts = np.bincount(np.concatenate([item.labels.classes[~item.labels.crowd] for item in items]))
        self.object_weights = [_visit_weights(item.labels, counts) for item in self.items]
        self.picture_weights = np.array([weights.sum() for weights in self.object_weights])

        pixel_counts = np.array([item.width * item.height for item in self.items]) * self.stored_scales**2
        self.pool_size = int(
            np.clip(POOL_BYTES // (3 * 1.25 * pixel_counts.mean()), self.pace, max(len(items), self.pace))
        )
        self.damage: dict[int, str] = {}
        self._pixels = lru_cache(self.pool_size + self.pace)(self._read)

    def _read(self, index: int) -> tuple[Picture, Picture]:
        """Return the picture at the stored scale, and at half of that for the crops that shrink it most."""
        item, scale = self.items[index], self.stored_scales[index]
        size = max(round(item.width * scale), 1), max(round(item.height * scale), 1)
        try:
            pixels = cv2.resize(item.read(), size, interpolation=cv2.INTER_AREA)
            self.damage.pop(index, None)  # a network drive may be back
        except EqyoloError as error:  # stopping would lose the run, which resumes only on the same data
            self.damage[index] = f"Left out of training: {error}"
            if len(self.damage) > min(1 + MOST_DAMAGED * len(self.items), len(self.items) - 1):
                raise EqyoloError(f"Too many pictures cannot be read. The last: {error}") from error
            pixels = np.full((*size[::-1], 3), self.fill, np.uint8)
        return pixels, cv2.resize(pixels, (-(-size[0] // 2), -(-size[1] // 2)), interpolation=cv2.INTER_AREA)

    def draw(self, step: int, size: int, random: np.random.Generator) -> Scene:
        """Return a crop at a random zoom, with its labels. `step` decides which pictures are in the pool."""
        index, centre = self._choose_place(step, random)
        crop, matrix = self._crop(index, centre, np.exp(random.uniform(*np.log(SIZE_RANGE))), size, random)
        return Scene(crop) if index in self.damage else self._scene(crop, self.items[index].labels, matrix)

    def draw_at(self, zoom: float, step: int, size: int, random: np.random.Generator) -> Picture:
        """Return a crop without labels, whose objects are `zoom` times their usual size."""
        return self._crop(*self._choose_place(step, random), zoom, size, random)[0]

    def _choose_place(self, step: int, random: np.random.Generator) -> tuple[int, np.ndarray]:
        pool = (step * self.pace + np.arange(self.pool_size)) % len(self.items)
        weights = self.picture_weights[pool]
        if random.random() < OBJECT_SHARE and weights.sum() > 0:
            index = int(random.choice(pool, p=weights / weights.sum()))
            box = random.choice(
                self.items[index].labels.boxes, p=self.object_weights[index] / self.picture_weights[index]
            )
            return index, (box[:2] + box[2:]) / 2
        index = int(random.choice(pool))
        return index, random.random(2) * (self.items[index].width, self.items[index].height)

    def _crop(
        self, index: int, centre: np.ndarray, zoom: float, size: int, random: np.random.Generator
    ) -> tuple[Picture, Affine]:
        """Return a crop that shows `centre` somewhere, and the map from the picture to it."""
        item = self.items[index]
        scales = self.scales[index] * zoom * np.exp(random.uniform(-STRETCH, STRETCH) * np.array([1, -1]) / 2)
        pixels = self._pixels(index)[int(scales.min() / self.stored_scales[index] < ALIASING_SCALE)]
        linear = np.eye(3)
        square = not item.labels.oriented.all() and random.random() < SQUARE_SHARE
        linear[:2, :2] = (self.turns.square() if square else self.turns).draw(random) * scales
        matrix = translation(*random.uniform(0.1, 0.9, 2) * size) @ linear @ translation(*-centre)
        from_stored = matrix @ np.diag([item.width / pixels.shape[1], item.height / pixels.shape[0], 1])
        interpolation = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
        crop = warp(pixels, from_stored, (size, size), self.fill, interpolation)
        if self.invert and random.random() < INVERTED_SHARE:
            crop = 255 - crop
        return (rephotograph(crop, random) if random.random() < REPHOTOGRAPHED_SHARE else crop), matrix

    def _scene(self, crop: Picture, labels: Labels, matrix: Affine) -> Scene:
        size, spans = len(crop), transform(matrix, boxes_to_corners(labels.boxes))
        labels = labels[((spans.max(axis=1) > 0) & (spans.min(axis=1) < size)).all(axis=1)]
        moved = labels.moved(matrix)
        boxes = moved.boxes.clip(0, size)
        visible = box_area(boxes) / np.minimum(box_area(moved.boxes), size**2).clip(1e-6)
        rectangles = rectangles_from_corners(transform(matrix, labels.corners))
        oblique = np.abs(matrix[0, 0] * matrix[0, 1]) > 1e-9
        rectangles[~(labels.oriented | oblique) | (visible < WHOLE) | (rectangles[:, 3] < 1e-2)] = 0
        cut = Labels(boxes, moved.classes, (None,) * len(boxes), moved.crowd | (visible < MIN_VISIBLE))
        kept = visible > 0.05
        return Scene(crop, cut[kept], rectangles[kept], (oblique & ~labels.oriented)[kept], self.labelled)
