"""Reading the detections of other libraries, by their attributes, so that none of them is imported."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from eqyolo.errors import EqyoloError
from eqyolo.geometry.rotated import Corners, corners_to_boxes
from eqyolo.inference.affine import Size
from eqyolo.inference.detections import Detections

FORMS = "(boxes, scores, class_ids), supervision's Detections or Ultralytics' Results"
BOX_FORMS = "n×4 (x1, y1, x2, y2) or n×4×2 (corners)"
MAX_BOXES = 1_000_000
MAX_OVERHANG = 100  # in picture sides: a box this far out is no box in this picture's pixels


class _Unreadable(Exception):
    """Its text continues the sentence "The function returned …"."""


def read_detections(result: Any, class_names: tuple[str, ...], size: Size, subject: str) -> Detections:
    """Check and convert what another detector gives for one picture.

    Args:
        result: `(boxes, scores, class_ids)` as arrays, tensors or lists; a dict of `boxes`, `scores` and `labels`;
            supervision's `Detections`; Ultralytics' `Results`; or a list of just one of the last three.
        class_names: What the class ids index.
        size: The picture's width and height.
        subject: How a message begins, such as "The function returned".

    Returns:
        The detections, strongest first.
    """
    try:
        boxes, scores, classes = map(_numbers, _columns(result), ("boxes", "scores", "class ids"))
        if not boxes.size:
            boxes = boxes.reshape((0, 4, 2) if boxes.shape[-2:] == (4, 2) else (0, 4))
        _check_boxes(boxes, size)
        scores, classes = _one_each(scores, len(boxes), "scores"), _one_each(classes, len(boxes), "class ids")
        _check_values(scores, classes, len(class_names))
    except _Unreadable as error:
        raise EqyoloError(f"{subject} {error}") from None
    corners = _rectangles(boxes) if boxes.ndim == 3 else None
    upright = boxes if corners is None else corners_to_boxes(corners)
    return Detections.joined([Detections(upright, scores, classes.astype(int), None, None, class_names, size, corners)])


def _columns(result: Any) -> tuple[Any, Any, Any]:
    if isinstance(result, list | tuple):
        if len(result) == 3 and not _is_one_picture(result[0]):
            return result[0], result[1], result[2]
        if len(result) == 1 and _is_one_picture(result[0]):  # a batch of one
            return _columns(result[0])
        if not result:
            return (), (), ()
        raise _Unreadable(f"a {type(result).__name__} of {len(result)}. It must give one picture's {FORMS}.")
    if isinstance(result, Mapping) and {"boxes", "scores", "labels"} <= result.keys():
        return result["boxes"], result["scores"], result["labels"]
    if isinstance(result, Detections):
        return result.boxes if result.corners is None else result.corners, result.scores, result.classes
    if hasattr(result, "class_id") and hasattr(result, "xyxy"):
        if len(result.xyxy) and (result.confidence is None or result.class_id is None):
            raise _Unreadable("Detections with no `confidence` or no `class_id`. Both are needed.")
        boxes = getattr(result, "data", {}).get("xyxyxyxy", result.xyxy)
        return (boxes, result.confidence, result.class_id) if len(result.xyxy) else (boxes, (), ())
    if (obb := getattr(result, "obb", None)) is not None:
        return obb.xyxyxyxy, obb.conf, obb.cls
    if hasattr(boxes := getattr(result, "boxes", None), "xyxy"):
        return boxes.xyxy, boxes.conf, boxes.cls  # type: ignore[union-attr]
    given = "None" if result is None else f"a value of type {type(result).__name__}"
    if hasattr(result, "shape"):
        given = f"one array of shape {tuple(result.shape)}"
    raise _Unreadable(f"{given}. It must give {FORMS}.")


def _is_one_picture(value: Any) -> bool:
    return isinstance(value, Mapping) or any(hasattr(value, name) for name in ("boxes", "obb", "class_id"))


def _numbers(values: Any, what: str) -> np.ndarray:
    if hasattr(values, "detach"):  # a tensor, on any device and of any precision
        values = values.detach().cpu().double().numpy()
    try:
        array = np.array(values, float)
    except (TypeError, ValueError, RuntimeError):
        raise _Unreadable(f"{what} that are not an array of numbers.") from None
    if not np.isfinite(array).all():
        raise _Unreadable(f"{what} that are not all finite numbers.")
    return array


def _check_boxes(boxes: np.ndarray, size: Size) -> None:
    if boxes.shape[1:] not in ((4,), (4, 2)):
        raise _Unreadable(f"boxes of shape {boxes.shape}. They must be {BOX_FORMS}, for one picture.")
    if len(boxes) > MAX_BOXES:
        raise _Unreadable(f"{len(boxes):,} boxes, and the limit is {MAX_BOXES:,}.")
    if not len(boxes):
        return
    if boxes.ndim == 2 and (boxes[:, 2:] < boxes[:, :2]).any():
        raise _Unreadable("a box with x2 < x1 or y2 < y1. Boxes must be x1, y1, x2, y2, not a width and a height.")
    as_fractions = min(size) > 8 and np.abs(boxes).max() < 1.5 and (boxes % 1).any() and boxes.min() > -0.5
    if as_fractions or np.abs(boxes).max() > MAX_OVERHANG * max(*size, 100):
        span = f"from {boxes.min():.3g} to {boxes.max():.3g}"
        raise _Unreadable(f"boxes that run {span}. They must be in the pixels of its {size[0]}×{size[1]} picture.")


def _one_each(values: np.ndarray, count: int, what: str) -> np.ndarray:
    if values.size != count or (count and values.shape not in ((count,), (count, 1))):
        raise _Unreadable(f"{count} boxes, but {what} of shape {values.shape}. There must be one for each box.")
    return values.reshape(count)


def _check_values(scores: np.ndarray, classes: np.ndarray, class_count: int) -> None:
    if (wrong := classes[classes % 1 != 0]).size:
        raise _Unreadable(
            f"the class id {wrong[0]:g}, which is no whole number. The order is boxes, scores, class ids."
        )
    if (wrong := scores[(scores < 0) | (scores > 1)]).size:
        raise _Unreadable(f"the score {wrong[0]:g}. Scores must lie between 0 and 1.")
    if (wrong := classes[(classes < 0) | (classes >= class_count)]).size:
        raise _Unreadable(f"the class id {wrong[0]:g}, but class_names has only the ids 0 to {class_count - 1}.")


def _rectangles(corners: Corners) -> Corners:
    """Replace what is no parallelogram, such as corners out of order, by the smallest rectangle round it."""
    a, b, c, d = np.moveaxis(corners, 1, 0)
    for index in np.flatnonzero(np.abs(a + c - b - d).max(axis=1, initial=0) > 0.01):
        origin = corners[index, 0].copy()  # OpenCV works in float32, which is coarse far from zero
        corners[index] = cv2.boxPoints(cv2.minAreaRect((corners[index] - origin).astype(np.float32))) + origin
    return corners
