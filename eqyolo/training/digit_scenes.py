"""Training scenes for OD-MNIST: small canvases crowded with distorted training digits."""

import cv2
import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.data.digits import INK_THRESHOLD, Glyph, glyphs, scatter
from eqyolo.geometry.decode import rectangles_from_corners
from eqyolo.training.scenes import Scene
from eqyolo.training.turns import Turns

PATCH = 44  # holds the largest digit at any angle
PIXELS_PER_DIGIT = 30**2
SIZE_RANGE = (0.8, 1.25)
STRETCH = 0.15  # the largest change in the log of the aspect ratio
WOBBLE_PIXELS = 1.3
WOBBLE_KNOTS = 6
FULL_SHARE = 0.7  # of the scenes; the others are sparse, so that a lone stroke is not taken for a highlight
RULED_SHARE = 0.25  # of the 1s
PATCH_GRID = np.dstack(np.meshgrid(np.arange(PATCH), np.arange(PATCH))).astype(np.float32) - (PATCH - 1) / 2


def _ruled_one(random: np.random.Generator) -> Glyph:
    """Return a 1 as a mouse or a ruler draws it, straighter and often thinner than any in MNIST."""
    large, width = np.zeros((112, 112), np.uint8), int(random.integers(4, 17))
    if random.random() < 0.5:
        cv2.rectangle(large, (56 - width // 2, 16), (55 + (width + 1) // 2, 95), (255,), cv2.FILLED)
    else:
        lean = round(random.normal(0, 3))
        cv2.line(large, (56 + lean, 19), (56 - lean, 93), (255,), width)
    return np.asarray(cv2.resize(large, (28, 28), interpolation=cv2.INTER_AREA))


class DigitScenes:
    """`Scenes` that are generated afresh from MNIST's training digits.

    Args:
        turns: How each digit may be turned and mirrored.
        fraction: The share of each class's digits to use.
    """

    def __init__(self, turns: Turns, fraction: float = 1.0) -> None:
        digits = glyphs("train")
        self.digits = digits[:, : max(round(fraction * digits.shape[1]), 1)]
        self.turns = turns

    @property
    def object_count(self) -> int:
        """How many different digits the scenes are made from."""
        return self.digits.shape[0] * self.digits.shape[1]

    def draw(self, step: int, size: int, random: np.random.Generator) -> Scene:
        """Return a scene of distorted digits, usually as many as fit. `step` plays no part."""
        most = max(size**2 // PIXELS_PER_DIGIT, 1)
        count = most if random.random() < FULL_SHARE else round(most ** random.random())
        classes = random.integers(len(self.digits), size=count)
        chosen = self.digits[classes, random.integers(self.digits.shape[1], size=count)]
        ruled = (classes == 1) & (random.random(count) < RULED_SHARE)
        digits = [
            self._distort(_ruled_one(random) if straight else digit, straight, random)
            for digit, straight in zip(chosen, ruled, strict=True)
        ]
        picture, labels = scatter(digits, classes.tolist(), size, random)
        return Scene(picture, labels, rectangles_from_corners(labels.corners))

    def draw_at(self, zoom: float, step: int, size: int, random: np.random.Generator) -> Picture:
        """Return a scene with its digits at `zoom` times their size: shrunk and repeated, or a part enlarged."""
        picture = self.draw(step, size, random).picture
        if zoom < 1:
            small = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            repeats = -(-size // len(small))
            return np.tile(small, (repeats, repeats, 1))[:size, :size]
        side = max(round(size / zoom), 2)
        top, left = random.integers(size - side + 1, size=2)
        part = picture[top : top + side, left : left + side]
        return np.asarray(cv2.resize(part, (size, size), interpolation=cv2.INTER_CUBIC))

    def _distort(self, digit: Glyph, ruled: bool, random: np.random.Generator) -> Glyph:
        """Resize, stretch, wobble and re-ink a digit. Only `turns` turns it."""
        size = np.exp(random.uniform(*np.log(SIZE_RANGE)) + random.uniform(-STRETCH, STRETCH) * np.array([1, -1]) / 2)
        crisp = ruled and random.random() < 0.5  # along the pixels, as a program draws it
        to_digit = np.linalg.inv((self.turns.square() if crisp else self.turns).draw(random) * size)
        knots = random.normal(0, 0 if ruled else WOBBLE_PIXELS, (WOBBLE_KNOTS, WOBBLE_KNOTS, 2)).astype(np.float32)
        source = cv2.transform(PATCH_GRID, np.column_stack([to_digit, 13.5 + random.uniform(-0.5, 0.5, 2)]))
        source = source + cv2.resize(knots, (PATCH, PATCH), interpolation=cv2.INTER_CUBIC)
        interpolation = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
        moved = cv2.remap(digit, source[..., 0], source[..., 1], cv2.INTER_NEAREST if crisp else interpolation)
        ink = (np.arange(256) / 255) ** np.exp(random.uniform(-0.6, 0.9)) * random.uniform(200, 280)
        inked = cv2.LUT(moved, ink.clip(0, 255).astype(np.uint8))
        return inked if inked.max() >= INK_THRESHOLD else digit
