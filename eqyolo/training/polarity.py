"""Whether a data set's pictures stay plausible with black and white swapped."""

import math

import numpy as np

from eqyolo.data.dataset import Dataset, Picture
from eqyolo.training.datasets import decoded

SAMPLED_PICTURES = 40
MAX_SAMPLED_PIXELS = 100_000_000
LEAST_SHARE = 0.2


def is_grey(picture: Picture) -> bool:
    """Return whether a picture's colour channels differ by under one level on average, in a sample of its pixels."""
    return bool(np.abs(np.diff(picture[::7, ::7].astype(np.int16))).mean() < 1)


def has_both_polarities(dataset: Dataset) -> bool:
    """Return whether the pictures are grey, and objects are lighter than their ground in some and darker in others.

    That holds for a thermal camera, where it depends on the weather. In radar or fluorescence, objects are light.
    """
    items = [item for item in dataset.items if not item.labels.crowd.all()]
    lighter, pixels = [], 0
    for item, picture in decoded(items[:: math.ceil(len(items) / SAMPLED_PICTURES)]):
        if not is_grey(picture):
            return False
        contrasts = []
        for box in item.labels.boxes[~item.labels.crowd][:50]:
            centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
            contrasts.append(_mean_within(picture, centre, size / 4) - _mean_within(picture, centre, size))
        lighter.append(np.median(contrasts) > 0)
        if (pixels := pixels + item.width * item.height) > MAX_SAMPLED_PIXELS:
            break
    return bool(lighter and LEAST_SHARE <= np.mean(lighter) <= 1 - LEAST_SHARE)


def _mean_within(picture: Picture, centre: np.ndarray, reach: np.ndarray) -> float:
    (left, top), (right, bottom) = np.maximum(centre - reach, 0).astype(int), (centre + reach).astype(int) + 1
    return float(picture[top:bottom, left:right, 0].mean())
