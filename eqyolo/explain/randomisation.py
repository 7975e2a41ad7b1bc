"""The sanity check of Adebayo et al. (2018): a map that survives scrambled weights shows the picture, not the model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float

from eqyolo.explain.activations import correlation
from eqyolo.explain.cache import cached_arrays
from eqyolo.explain.layers import network_of
from eqyolo.explain.saliency import attribute, grad_cam
from eqyolo.explain.subject import Subject

STAGES = ("head", "neck", "backbone")  # scrambled from the output back, each on top of the last


@dataclass(frozen=True, eq=False)
class Randomisation:
    """The trained network's map, and then one for each of `STAGES`."""

    maps: Float[np.ndarray, "stage row col"]

    @property
    def correlations(self) -> list[float]:
        """Of each map with the trained one."""
        return [correlation(each, self.maps[0]) for each in self.maps]


@cached_arrays
def randomisation_check(
    subject: Subject, layer: str, target: str, *, partial: Callable[[Randomisation], None] | None = None
) -> Randomisation:
    """Shuffle the weights within each convolution of a copy, which keeps their sizes and destroys what they learnt.

    Args:
        subject: What is explained.
        layer: That of the maps.
        target: Likewise.
        partial: Gets the maps so far before each stage.
    """
    maps = [grad_cam(subject, layer, target)]
    scrambled = network_of(subject.model).copy()
    generator = torch.Generator().manual_seed(0)
    for stage in STAGES:
        if partial:
            partial(Randomisation(np.stack(maps)))
        for name, weight in scrambled.module.named_parameters():
            if name.startswith(stage) and weight.ndim == 4:
                weight.copy_(weight.flatten()[torch.randperm(weight.numel(), generator=generator)].view(weight.shape))
        maps.append(attribute(scrambled, subject, layer, target))
    return Randomisation(np.stack(maps))
