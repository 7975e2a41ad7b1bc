"""One object through the angles, as a row of crops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.results import UnstableObject
from eqyolo.data.dataset import Item, Picture
from eqyolo.data.labels import Labels
from eqyolo.inference.affine import Affine, transform, translation, turning
from eqyolo.inference.canvas import warp

CROP_SIDE = 112
CROP_LENGTHS = 1.9  # of the object
MAX_FRAMES = 12
JPEG_QUALITY = 80


@dataclass(frozen=True)
class Frame:
    angle: float
    outcome: Outcome
    score: float
    said: str | None
    jpeg: bytes
    label_box: tuple[float, ...]  # in the crop's pixels
    found_box: tuple[float, ...] | None


def strip(unstable: UnstableObject, item: Item, picture: Picture, fill: int) -> list[Frame]:
    box = np.array(unstable.box)
    label = Labels.of_boxes(box, [0]) if unstable.outlined < 0 else item.labels[np.array([unstable.outlined])]
    side = CROP_LENGTHS * max(*(box[2:] - box[:2]), 8)
    centre, zoom = (box[:2] + box[2:]) / 2, CROP_SIDE / side
    patch, from_patch = _surroundings(picture, centre, side, zoom)
    frames = []
    for index in _shown([moment.angle for moment in unstable.moments], unstable.worst_angle):
        moment = unstable.moments[index]
        turn = turning((picture.shape[1], picture.shape[0]), moment.angle)
        middle = translation(CROP_SIDE / 2, CROP_SIDE / 2)
        to_crop = middle @ np.diag([zoom, zoom, 1]) @ translation(*-transform(turn, centre))
        crop = warp(patch, to_crop @ turn @ from_patch, (CROP_SIDE, CROP_SIDE), fill)
        jpeg = cv2.imencode(".jpg", crop[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        truth = label.moved(turn).boxes[0]
        found = None if moment.said is None else _moved(truth + moment.offset, to_crop)
        frames.append(
            Frame(moment.angle, moment.outcome, moment.score, moment.said, jpeg, _moved(truth, to_crop), found)
        )
    return frames


def _shown(angles: Sequence[float], worst: float) -> list[int]:
    """Return evenly spread angles, of which the nearest gives way to the worst."""
    shown = list(range(0, len(angles), math.ceil(len(angles) / MAX_FRAMES)))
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


def _moved(box: np.ndarray, matrix: Affine) -> tuple[float, ...]:
    return tuple(transform(matrix, box.reshape(2, 2)).ravel().round(1).tolist())
