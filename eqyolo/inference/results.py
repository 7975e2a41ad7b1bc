"""Detections as JSON, for `detect --json` and the app's API."""

from dataclasses import asdict
from typing import Any

from eqyolo.inference.detections import Detections
from eqyolo.inference.oriented import oriented_corners


def as_json(image: str, found: Detections, oriented: bool = False) -> dict[str, Any]:
    """Return one picture's entry of `detect --json`.

    Args:
        image: The picture's name.
        found: Its detections.
        oriented: Whether to fit `corners` to an upright Eq-YOLO's octagons. An oriented model's are always given.

    Returns:
        `image`, `width`, `height` and `detections`. A detection's `cell` is None if the model shows no cells.
    """
    detections = [
        {"box": list(each.box), "score": each.score, "label": each.label, "cell": each.cell and asdict(each.cell)}
        for each in found
    ]
    if detections and (oriented or found.corners is not None):
        for detection, corners in zip(detections, oriented_corners(found).tolist(), strict=True):
            detection["corners"] = corners
    return {"image": image, "width": found.size[0], "height": found.size[1], "detections": detections}
