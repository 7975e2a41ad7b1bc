"""Writing on paper, which the digit models know only as white on black."""

import cv2
import numpy as np

from eqyolo.data.dataset import Picture

PROBE_SIDE = 256
BLANK_SHARE = 0.7
FAINTEST_INK = 0.15  # how much darker than the paper round it


def _darkness(grey: np.ndarray) -> np.ndarray:
    """Return how much darker each pixel is than the paper round it, from 0 to 1, whatever the light on the page."""
    small = cv2.resize(grey, (PROBE_SIDE // 4,) * 2, interpolation=cv2.INTER_AREA)
    paper = cv2.blur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8)), (5, 5))
    return (1 - grey / np.maximum(cv2.resize(paper, grey.shape[::-1]), 1).astype(np.float32)).clip(0, 1)


def _probe(picture: Picture) -> Picture:
    step = max(max(picture.shape) // PROBE_SIDE, 1)
    return np.ascontiguousarray(picture[::step, ::step])


def is_on_black(picture: Picture) -> bool:
    return bool(np.mean(_probe(picture).max(axis=2) < 24) > BLANK_SHARE)


def is_on_paper(picture: Picture) -> bool:
    """Whether most of the picture is light, colourless and blank, as hardly a photo from the air is."""
    probe = _probe(picture)
    grey = cv2.cvtColor(probe, cv2.COLOR_RGB2GRAY)
    return bool(np.mean((grey > 128) & (np.ptp(probe, axis=2) < 48) & (_darkness(grey) < 0.04)) > BLANK_SHARE)


def white_on_black(picture: Picture) -> Picture:
    ink = (_darkness(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)) - FAINTEST_INK).clip(0)
    return cv2.cvtColor(cv2.convertScaleAbs(ink, alpha=300 / max(float(ink.max()), 0.1)), cv2.COLOR_GRAY2RGB)
