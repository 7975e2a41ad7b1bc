"""One object through the angles, as a row of crops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from eqyolo.audit.results import ObjectAtAngle, UnstableObject
from eqyolo.data.dataset import Picture
from eqyolo.geometry.rotated import Corners
from eqyolo.inference.affine import Affine, transform, translation, turning
from eqyolo.inference.canvas import warp

CROP_SIDE = 112
CROP_LENGTHS = 1.9  # of the object
MAX_CROPS = 12
JPEG_QUALITY = 80


@dataclass(frozen=True)
class Crop:
    """An object at one angle.

    Attributes:
        result: What became of it there.
        jpeg: The turned picture round it.
        label_points: The label's corners in the crop's pixels, as an SVG polygon takes them.
        found_points: Likewise for the box that decided the outcome, if there is one.
    """

    result: ObjectAtAngle
    jpeg: bytes
    label_points: str
    found_points: str | None


def crops(unstable: UnstableObject, picture: Picture, fill: int) -> list[Crop]:
    """Return an object's crops from its upright picture, round which the model saw the grey level `fill`."""
    box = np.array(unstable.box)
    side = CROP_LENGTHS * max(*(box[2:] - box[:2]), 8)
    centre, zoom = (box[:2] + box[2:]) / 2, CROP_SIDE / side
    patch, from_patch = _surroundings(picture, centre, side, zoom)
    row = []
    for index in _shown([at.angle for at in unstable.angles], unstable.worst_angle):
        at = unstable.angles[index]
        turn = turning((picture.shape[1], picture.shape[0]), at.angle)
        middle = translation(CROP_SIDE / 2, CROP_SIDE / 2)
        to_crop = middle @ np.diag([zoom, zoom, 1]) @ translation(*-transform(turn, centre))
        pixels = warp(patch, to_crop @ turn @ from_patch, (CROP_SIDE, CROP_SIDE), fill)
        jpeg = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        found = None if at.found_corners is None else _points(at.found_corners, to_crop)
        row.append(Crop(at, jpeg, _points(at.label_corners, to_crop), found))
    return row


def _shown(angles: Sequence[float], worst: float) -> list[int]:
    """Return evenly spread angles, of which the nearest gives way to the worst."""
    shown = list(range(0, len(angles), math.ceil(len(angles) / MAX_CROPS)))
    at = angles.index(worst)
    if at not in shown:
        shown[min(range(1, len(shown)), key=lambda place: abs(shown[place] - at))] = at
    return shown


def _surroundings(picture: Picture, centre: np.ndarray, side: float, zoom: float) -> tuple[np.ndarray, Affine]:
    """Return all that a crop can show and its map to the picture. Turning alone would alias a large object."""
    last = np.array(picture.shape[1::-1]) - 1
    (left, top), (right, bottom) = (np.clip(centre + reach, 0, last).astype(int) for reach in (-side, side))
    patch = picture[top : bottom + 1, left : right + 1]
    height, width = patch.shape[:2]
    if zoom < 1:
        patch = cv2.resize(patch, (math.ceil(width * zoom), math.ceil(height * zoom)), interpolation=cv2.INTER_AREA)
    return patch, translation(left, top) @ np.diag([width / patch.shape[1], height / patch.shape[0], 1])


def _points(corners: Corners, matrix: Affine) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in transform(matrix, corners).tolist())
