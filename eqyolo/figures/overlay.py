"""Grad-CAM as a translucent layer for the page's panels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from jaxtyping import UInt8

from eqyolo.explain.saliency import quick_grad_cam, why_no_target
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import ColourScale
from eqyolo.figures.views.options import ViewOptions, layer_for
from eqyolo.inference.affine import transform
from eqyolo.inference.detections import Cell

MIN_SIDE = 160  # a coarser map is interpolated before it is coloured, so that red and blue do not blend


@dataclass(frozen=True, eq=False)
class Overlay:
    """One cell's map, to be stretched smoothly over a panel's picture.

    Attributes:
        rgba: Red where the picture raises the target and blue where it lowers it; clear where it does neither.
        box: What it covers: x1, y1, x2, y2 in the turned picture's pixels.
        cell: The cell that it explains.
    """

    rgba: UInt8[np.ndarray, "height width 4"] = field(repr=False)
    box: tuple[float, float, float, float]
    cell: Cell


def grad_cam_overlays(subjects: Sequence[Subject], options: ViewOptions | None = None) -> list[Overlay | None]:
    """Return each subject's Grad-CAM, on one colour scale. While only the selection changes, no forward pass runs.

    Args:
        subjects: One for each panel.
        options: Gives the layer and the target, and whether the maps are signed.

    Returns:
        An overlay for each, or None where the model shows no layers or lacks the target.
    """
    options, models = options or ViewOptions(), [subject.model for subject in subjects]
    maps = {
        side: quick_grad_cam(subject, layer_for("map", subject.model, models, options), options.target)
        for side, subject in enumerate(subjects)
        if subject.model.network and not why_no_target(subject.model, options.target)
    }
    scale = ColourScale.tint(np.zeros(1), *(values for values, _ in maps.values()), signed=options.signed)
    overlays: list[Overlay | None] = [None] * len(subjects)
    for side, (values, window) in maps.items():
        zoom = -(-MIN_SIDE // max(values.shape))
        rgba = scale.rgba(cv2.resize(values, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR))
        corners = np.array([(window.left, window.top), (window.right, window.bottom)])
        box = transform(subjects[side].canvas.to_turned, corners).ravel().tolist()
        overlays[side] = Overlay(rgba, tuple(box), subjects[side].cell)
    return overlays
