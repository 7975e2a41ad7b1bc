"""Whether a saliency map turns with the picture."""

from dataclasses import dataclass, replace

import numpy as np

from eqyolo.explain.activations import correlation
from eqyolo.explain.layers import network_of
from eqyolo.explain.resampling import resample
from eqyolo.explain.saliency import Map, grad_cam
from eqyolo.explain.subject import Subject
from eqyolo.inference.affine import rotation


@dataclass(frozen=True, eq=False)
class Consistency:
    """Two maps over the upright picture's grid.

    Attributes:
        upright: The map at 0°.
        turned_back: The map at the subject's angle, turned back.
        correlation: Pearson's, between them.
    """

    upright: Map
    turned_back: Map
    correlation: float


def mixture(target: str, angle: float, oriented: bool) -> dict[str, float]:
    """Return the weights with which targets at an angle make up one target at 0°.

    `x` and `y` turn as a vector. An upright box's `w` and `h` mix by cos² and sin², and an oriented box's stay.
    """
    back = rotation(-angle)[:2, :2]
    for pair, matrix in (("xy", back), ("wh", np.eye(2) if oriented else back**2)):
        if target in tuple(pair):
            return {
                name: float(weight) for name, weight in zip(pair, matrix[pair.index(target)], strict=True) if weight
            }
    return {target: 1.0}


def rotation_consistency(subject: Subject, layer: str, target: str) -> Consistency:
    """Compare the map of one layer and target at the subject's angle with the one at 0°."""
    upright = subject.turned(0)
    reference = grad_cam(upright, layer, target)
    turned = replace(subject, class_name=upright.label) if target == "class" else subject  # one class at both angles
    weights = mixture(target, subject.canvas.angle, network_of(subject.model).oriented)
    mixed = np.sum([weight * grad_cam(turned, layer, name) for name, weight in weights.items()], axis=0)
    turned_back = resample(mixed[None], subject, upright)[0]
    return Consistency(reference, turned_back, correlation(turned_back, reference))
