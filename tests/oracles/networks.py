"""Small helpers for tests that need a network but no training."""

import torch
from torch import nn

from eqyolo.models.bases import shipped_bases
from eqyolo.models.detector import Detector


@torch.no_grad()
def lively(architecture, seed=0):
    """Return a random detector whose answers depend on its input.

    A new network's signal dies away layer by layer, and any two then agree. So the norms are fitted to some noise.
    """
    torch.manual_seed(seed)
    detector = Detector(architecture, shipped_bases() if architecture.has_orientations else None)
    norms = [module for module in detector.modules() if isinstance(module, nn.BatchNorm2d)]
    for name, parameter in detector.named_parameters():
        if parameter.ndim == 1:
            parameter.normal_(0.6 if name.endswith("weight") else 0.2, 0.15)
    momentum = norms[0].momentum
    for norm in norms:
        norm.momentum = 1.0
    detector.train()(blotches(3, 96, 96))
    for norm in norms:
        norm.momentum = momentum
    return detector.eval()


def blotches(batch, height, width):
    """Return noise with structure at several scales, which a blur does not flatten."""
    layers = [torch.rand(batch, 3, -(-height // side), -(-width // side)) for side in (1, 4, 16, 32)]
    return sum(nn.functional.interpolate(layer, (height, width)) for layer in layers) / len(layers)


def relative_error(actual, expected):
    actual, expected = torch.as_tensor(actual).detach(), torch.as_tensor(expected).detach()
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm())
