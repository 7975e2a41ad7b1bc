"""The sanity check of Adebayo et al. (2018): a map that survives scrambled weights shows the picture, not the model."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float

from eqyolo.explain.activations import correlation
from eqyolo.explain.saliency import CellOutputs, attribute, grad_cam
from eqyolo.explain.subject import Subject, remembered
from eqyolo.progress import Progress, silent

STAGES = ("head", "neck", "backbone")  # scrambled from the output back, each on top of the last


@dataclass(frozen=True, eq=False)
class Randomisation:
    maps: Float[np.ndarray, "stage row col"]  # the trained map, then one for each of STAGES
    correlations: list[float]  # of each with the trained map


@remembered
def randomisation_check(subject: Subject, layer: str, target: str, *, progress: Progress = silent) -> Randomisation:
    """Shuffle the weights within each convolution, which keeps their sizes and destroys what they learnt."""
    maps = [grad_cam(subject, layer, target)]
    with subject.model.hook_lock:
        scrambled = copy.deepcopy(subject.model.frozen)
    outputs = CellOutputs(scrambled, subject.window, subject.cell, subject.class_index)
    generator = torch.Generator().manual_seed(0)
    for stage in STAGES:
        for name, weight in scrambled.named_parameters():
            if name.startswith(stage) and weight.ndim == 4:
                weight.copy_(weight.flatten()[torch.randperm(weight.numel(), generator=generator)].view(weight.shape))
        maps.append(attribute(outputs, subject.pixels, layer, target))
        progress(len(maps) - 1, len(STAGES))
    return Randomisation(np.stack(maps), [correlation(each, maps[0]) for each in maps])
