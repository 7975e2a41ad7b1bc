"""Whether a saliency map turns with the picture."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from eqyolo.explain.activations import correlation, resample
from eqyolo.explain.names import TARGETS, check_names
from eqyolo.explain.saliency import saliency_sheet
from eqyolo.explain.subject import Subject
from eqyolo.inference.affine import rotation


@dataclass(frozen=True, eq=False)
class Consistency:
    upright: Float[np.ndarray, "row col"]
    turned_back: Float[np.ndarray, "row col"]
    correlation: float


def targets_at_zero(angle: float) -> Float[np.ndarray, "target target"]:
    """Return how the targets at an angle combine into those at 0°: x and y as a vector, w and h by cos² and sin²."""
    back = rotation(-angle)[:2, :2]
    mixing = np.eye(len(TARGETS), dtype=np.float32)
    mixing[:2, :2], mixing[2:4, 2:4] = back, back**2
    return mixing


def rotation_consistency(subject: Subject, layer: str, target: str) -> Consistency:
    check_names("target", [target], TARGETS)
    upright = subject.turned(0)
    turned = replace(subject, class_name=upright.label)  # `class` asks after the same class at both angles
    mixed = np.tensordot(
        targets_at_zero(subject.canvas.angle)[TARGETS.index(target)], saliency_sheet(turned, (layer,))[layer], 1
    )
    turned_back = resample(mixed[None], subject, upright)[0]
    reference = saliency_sheet(upright, (layer,))[layer][TARGETS.index(target)]
    return Consistency(reference, turned_back, correlation(turned_back, reference))
