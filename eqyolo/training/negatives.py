"""What is not an object: the user's own photos, made-up text, paper and textures, and wrong scales."""

import math
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from eqyolo.data.dataset import Item, Picture
from eqyolo.data.labels import Labels
from eqyolo.geometry.decode import rectangles_from_corners
from eqyolo.inference.affine import translation
from eqyolo.inference.model import Model
from eqyolo.training.datasets import decoded
from eqyolo.training.digit_scenes import PATCH
from eqyolo.training.photometry import rephotograph
from eqyolo.training.scenes import Scene, Scenes
from eqyolo.training.turns import Turns

EVERY = 6  # one crop in this many is a negative
EVERY_MINED = 3
PHOTO_SHARE = 0.65  # where there is clutter too
PHOTO_SIDE = 640  # backgrounds are brought to this size, whatever the camera
PHOTO_ZOOMS = (0.3, 2.0)
MINING_ZOOMS = (0.5, 0.7, 1.0, 1.4)
MINING_SCORE = 0.04
MINED_PHOTOS = 200  # at most, so that a large folder does not hold up the start
COLLAGE_SHARE = 0.35  # of the photos' crops
PIXELS_PER_SCRAP = 30**2  # in the densest collage
SCRAP_RADII = (5, 24)
ANY_TURN = Turns.parse("full", mirrors=True)
DARKENED_SHARE = 0.3
INSET_SHARE = 0.5
WRONG_ZOOMS = ((0.12, 0.25), (4.0, 9.0))
FONTS = range(cv2.FONT_HERSHEY_SCRIPT_COMPLEX + 1)
LETTERS = list(string.ascii_letters + "  ")
LETTERS_UNLIKE_DIGITS = list("AEFHKMNRWXYefhkmwx#%&@ ")


@dataclass(frozen=True, eq=False)
class Negatives:
    """A source of scenes in which every cell is background."""

    photos: Scenes | None
    clutter_of: Sequence[Scenes]  # the training scenes, to show at wrong scales; empty for no clutter
    mined: bool = False  # whether `photos` are labelled by `with_false_boxes`

    @property
    def every(self) -> int:
        """One crop in this many should come from here."""
        return EVERY_MINED if self.mined else EVERY

    def draw(self, step: int, size: int, random: np.random.Generator) -> Scene:
        """Return a crop of a background photo, a training scene at a wrong scale, made-up text or a texture."""
        if self.photos and (not self.clutter_of or random.random() < PHOTO_SHARE):
            return self._photo(self.photos, step, size, random)
        if random.random() < 0.4:
            source = self.clutter_of[random.integers(len(self.clutter_of))]
            zoom = _log_uniform(WRONG_ZOOMS[int(random.random() < 0.7)], random)
            return Scene(source.draw_at(zoom, step, size, random))
        return Scene((_text if random.random() < 0.5 else _texture)(size, random))

    def _photo(self, photos: Scenes, step: int, size: int, random: np.random.Generator) -> Scene:
        zooms = [random.choice(MINING_ZOOMS) if self.mined else _log_uniform(PHOTO_ZOOMS, random) for _ in range(2)]
        crops = [photos.draw_at(zoom, step, size, random) for zoom in zooms]
        plainer, busier = sorted(crops, key=_detail)  # much of a photo is blank, and teaches nothing
        return Scene(_collage(plainer, busier, random) if random.random() < COLLAGE_SHARE else busier)


@dataclass(frozen=True, eq=False)
class DigitNegatives:
    """Negatives that often have black parts, or hold a small scene of digits.

    Otherwise a network tells digit scenes from photos by their whole look, and one digit wakes it for all round it.
    Real objects get no such insets: their surroundings are evidence, and without it false boxes multiply.
    """

    negatives: Negatives
    digits: Scenes
    every: int = EVERY  # even when mined: many of the finds look like a thin 1, which would then fade

    def draw(self, step: int, size: int, random: np.random.Generator) -> Scene:
        """Return a scene in which only the inset, if there is one, has objects."""
        ground = self.negatives.draw(step, size, random)
        picture = ground.picture.copy()
        if random.random() < DARKENED_SHARE:
            black = min(float(np.quantile(picture[::4, ::4], random.uniform(0.3, 0.9))), 200)
            picture = ((picture - black) * 255 / (255 - black)).clip(0).astype(np.uint8)
        if random.random() > INSET_SHARE:
            return replace(ground, picture=picture)
        side = max(int(size * random.uniform(0.5, 0.7)), PATCH)
        inset, (left, top) = self.digits.draw(step, side, random), random.integers(size - side + 1, size=2)
        picture[top : top + side, left : left + side] = inset.picture
        labels = inset.labels.moved(translation(left, top))
        return Scene(picture, labels, rectangles_from_corners(labels.corners))


def photo_scale(item: Item) -> float:
    """Return what a background photo is resized by, before the random zoom."""
    return PHOTO_SIDE / max(item.width, item.height)


def with_false_boxes(photos: Sequence[Item], model: Model) -> list[Item]:
    """Hard-negative mining: label photos with all that a model finds in them, so that crops go there."""

    def labelled(item: Item, picture: Picture) -> Item:
        scales = [zoom * photo_scale(item) for zoom in MINING_ZOOMS]
        boxes = np.concatenate([model.detect(picture, scale=scale, conf=MINING_SCORE).boxes for scale in scales])
        return replace(item, labels=Labels.of_boxes(boxes, np.zeros(len(boxes), int)))

    sample = photos[:: math.ceil(len(photos) / MINED_PHOTOS)]
    mined = {item: labelled(item, picture) for item, picture in decoded(sample)}
    return [mined.get(item, item) for item in photos]


def _log_uniform(limits: tuple[float, float], random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(*np.log(limits))))


def _detail(picture: Picture) -> float:
    return float(np.abs(cv2.Laplacian(cv2.pyrDown(cv2.pyrDown(picture)), cv2.CV_16S)).mean())


def _collage(ground: Picture, source: Picture, random: np.random.Generator) -> Picture:
    """Scraps of one crop on another. A few dozen photos hold too few small things that are not objects."""
    mask = np.zeros(ground.shape[:2], np.uint8)
    for _ in range(random.integers(1, mask.size // PIXELS_PER_SCRAP + 2)):
        angles = np.sort(random.uniform(0, 2 * np.pi, random.choice([4, 6, 12, 30])))
        radius = _log_uniform(SCRAP_RADII, random)
        radii = radius * np.array([1, random.uniform(0.3, 1)])
        outline = np.column_stack([np.cos(angles), np.sin(angles)]) * radii @ ANY_TURN.draw(random)
        cv2.fillPoly(mask, [(outline + random.uniform(0, len(mask), 2)).astype(np.int32)], (255,), cv2.LINE_AA)
    shares = cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), random.uniform(0.4, 1.2))
    return np.asarray(cv2.blendLinear(source, ground, shares, 1 - shares))


def _text(size: int, random: np.random.Generator) -> Picture:
    """Lines of letters, on paper that may be ruled, or white on black."""
    on_black, height = random.random() < 0.35, _log_uniform((6, 45), random)
    ground, ink = ([0] * 3, [255] * 3) if on_black else (random.uniform(170, 255, 3), random.uniform(0, 110, 3))
    page = np.full((size, size, 3), ground, np.uint8)
    font, thickness = int(random.choice(FONTS)), max(round(height * random.uniform(0.04, 0.14)), 1)
    ruled, written = random.random() < 0.3, random.random() < 0.85
    for base in np.arange(random.uniform(0, height), size + height, height * random.uniform(1.3, 2.2)).astype(int):
        if ruled:
            cv2.line(page, (0, base), (size, base), tuple(ink), 1, cv2.LINE_AA)
        if written:
            # White on black, a single O or l would be a digit.
            line = "".join(random.choice(LETTERS_UNLIKE_DIGITS if on_black else LETTERS, int(2 * size / height) + 2))
            cv2.putText(
                page, line, (-int(random.uniform(0, height)), base), font, height / 22, tuple(ink), thickness, 16
            )
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), random.uniform(0, 360) * (random.random() < 0.5), 1)
    page = np.asarray(cv2.warpAffine(page, turn, (size, size), borderMode=cv2.BORDER_REFLECT))
    return page if on_black else rephotograph(page, random)


def _texture(size: int, random: np.random.Generator) -> Picture:
    """Noise of some grain, stripes or a weave, soft or hard-edged, in two colours."""
    if random.random() < 0.5:
        knots = np.maximum(size / _log_uniform((1, 40), random) * np.exp(random.normal(0, 0.4, 2)), 2).astype(int)
        field = cv2.resize(random.standard_normal(knots, np.float32), (size, size), interpolation=cv2.INTER_CUBIC)
    else:
        pixels = np.moveaxis(np.mgrid[:size, :size], 0, -1).astype(np.float32)
        waves = random.normal(0, 2 * np.pi / _log_uniform((4, 60), random), (2, random.integers(1, 4)))
        field = np.sin(pixels @ waves).sum(axis=2)
    blend = (0.5 + field * _log_uniform((0.15, 4), random)).clip(0, 1)[..., None]
    dark, light = random.uniform(0, 255, (2, 3)) if random.random() < 0.7 else (np.zeros(3), np.full(3, 255))
    return rephotograph((dark + blend * (light - dark)).astype(np.uint8), random)
