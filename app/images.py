"""Pictures for the browser to show."""

import base64
from typing import Any

import cv2
import numpy as np

from eqyolo.data.dataset import Picture

MAX_SHOWN_SIDE = 1400
LOSSLESS_PIXELS = 300 * 300
THUMBNAIL_SIDE = 240


def shrink(pixels: Picture, side: int) -> Picture:
    height, width = pixels.shape[:2]
    if max(width, height) <= side:
        return pixels
    size = np.maximum(np.round(np.array([width, height]) * side / max(width, height)), 1).astype(int).tolist()
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def encode(pixels: Picture) -> tuple[bytes, str]:
    """Return a file and its media type: PNG while that is cheap, then JPEG."""
    kind = "png" if pixels.shape[0] * pixels.shape[1] <= LOSSLESS_PIXELS else "jpeg"
    settings: Any = (
        []
        if kind == "png"
        else [cv2.IMWRITE_JPEG_QUALITY, 94, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    )
    return cv2.imencode(f".{kind}", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)[1].tobytes(), f"image/{kind}"


def data_url(contents: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(contents).decode()}"
