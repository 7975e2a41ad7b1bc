"""Make a crop look as if another camera had taken it, in other light. Nothing here moves an object."""

import cv2
import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.luma import LUMA

GREY_AXIS = np.ones(3) / np.sqrt(3)


def rephotograph(crop: Picture, random: np.random.Generator) -> Picture:
    """Return a crop with random colour, light, sharpness, noise and JPEG artefacts."""
    pixels = _relight(_recolour(crop.astype(np.float32) / 255, random), random)
    pixels = _refocus(pixels, random)
    if random.random() < 0.4:
        pixels += random.standard_normal((*crop.shape[:2], 1), np.float32) * np.float32(random.uniform(0, 0.035))
    result = (pixels.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    if random.random() < 0.3:
        _, encoded = cv2.imencode(".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 90))])
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return result


def _recolour(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    saturation = 0.0 if random.random() < 0.1 else np.exp(random.uniform(-0.8, 0.9))
    to_grey = np.tile(LUMA, (3, 1))
    hue = random.uniform(-np.pi, np.pi) if random.random() < 0.3 else random.normal(0, 0.25)
    turn_hue, _ = cv2.Rodrigues(GREY_AXIS * hue)
    white_balance = np.diag(np.exp(random.normal(0, 0.07, 3)))
    return cv2.transform(pixels, white_balance @ turn_hue @ (to_grey + saturation * (np.eye(3) - to_grey)))


def _relight(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if random.random() < 0.25:  # a shadow with a wandering edge
        field = cv2.resize(
            random.standard_normal((4, 4), np.float32), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC
        )
        pixels *= (1 - np.float32(random.uniform(0.2, 0.6)) * (field * 15).clip(0, 1))[..., None]
    pixels = cv2.pow(pixels.clip(1e-4, None), float(np.exp(random.uniform(-0.55, 0.65))))
    mean, contrast, exposure = (
        float(pixels.mean()),
        np.exp(random.uniform(-0.6, 0.5)),
        np.exp(random.uniform(-0.4, 0.35)),
    )
    return (pixels - mean) * float(contrast * exposure) + float(mean * exposure)


def _refocus(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    choice = random.random()
    if choice < 0.35:
        return cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 1.5))
    if choice < 0.55:
        amount = random.uniform(0.3, 1.5)
        return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.7, 2)), -amount, 0)
    return pixels
