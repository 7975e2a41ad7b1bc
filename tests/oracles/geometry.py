"""Slow, obvious geometry to check the library's against, and made-up detections."""

import numpy as np
import shapely

from eqyolo.inference.detections import Detections


def made_up(boxes, scores=None, classes=None, size=(1000, 1000), names=("a", "b", "c"), octagons=None, corners=None):
    boxes = np.array(boxes, float).reshape(-1, 4)
    scores = np.linspace(0.9, 0.5, len(boxes)) if scores is None else np.array(scores, float)
    classes = np.zeros(len(boxes), int) if classes is None else np.array(classes, int)
    return Detections(boxes, scores, classes, np.tile([8, 0, 0], (len(boxes), 1)), octagons, names, size, corners)


def iou(first, second):
    width = max(min(first[2], second[2]) - max(first[0], second[0]), 0)
    height = max(min(first[3], second[3]) - max(first[1], second[1]), 0)
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    return width * height / (areas - width * height)


def made_up_rotated(corners, scores=None, classes=None, size=(1000, 1000)):
    corners = np.array(corners, float).reshape(-1, 4, 2)
    return made_up(np.hstack([corners.min(axis=1), corners.max(axis=1)]), scores, classes, size, corners=corners)


def polygon_iou(first, second):
    """Shapely's IoU. Snapping to a fine grid is what makes it reliable where edges nearly coincide."""
    first, second = shapely.polygons(first), shapely.polygons(second)
    shared = shapely.area(shapely.intersection(first, second, grid_size=1e-9))
    return shared / (shapely.area(first) + shapely.area(second) - shared)


def greedy_nms(ious, classes, threshold):
    kept = []
    for index in range(len(ious)):
        if all(ious[index, each] <= threshold for each in kept if classes[each] == classes[index]):
            kept.append(index)
    return kept


def quarter_turned(boxes, size, turns):
    """Return where boxes lie once their picture of this width and height has been through `np.rot90`."""
    for _ in range(turns):
        left, top, right, bottom = boxes.T
        boxes, size = np.stack([top, size[0] - right, bottom, size[0] - left], axis=1), size[::-1]
    return boxes


def largest_gaps(found, boxes, scores, classes):
    """Return the most that any score, and any box's side, is off from the nearest of its class. Counts must agree."""
    if len(found) != len(boxes):
        return np.inf, np.inf
    apart = np.abs(found.boxes[:, None] - boxes).max(axis=-1) + 1e6 * (found.classes[:, None] != classes)
    nearest = apart.argmin(axis=1)
    return np.abs(found.scores - np.asarray(scores)[nearest]).max(), max(apart.min(0).max(), apart.min(1).max())
