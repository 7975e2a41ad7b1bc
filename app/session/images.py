"""Pictures for the browser to show."""

import base64

import cv2
import numpy as np

from eqyolo.data.dataset import Picture

LOSSLESS_PIXELS = 300 * 300
JPEG_SETTINGS = (cv2.IMWRITE_JPEG_QUALITY, 94, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def shrink(pixels: Picture, side: int) -> Picture:
    """Return a picture with no side longer than `side`."""
    height, width = pixels.shape[:2]
    if max(width, height) <= side:
        return pixels
    size = np.maximum(np.round(np.array([width, height]) * side / max(width, height)), 1).astype(int).tolist()
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def data_url(pixels: np.ndarray, lossless: bool = True) -> str:
    """Return RGB or RGBA pixels as a `data:` URL: PNG where it has alpha or is small and `lossless`, and else JPEG."""
    has_alpha = pixels.shape[2] == 4
    kind = "png" if has_alpha or (lossless and pixels.shape[0] * pixels.shape[1] <= LOSSLESS_PIXELS) else "jpeg"
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if has_alpha else cv2.COLOR_RGB2BGR)
    contents = cv2.imencode(f".{kind}", bgr, JPEG_SETTINGS if kind == "jpeg" else ())[1]
    return f"data:image/{kind};base64,{base64.b64encode(contents.tobytes()).decode()}"
