"""Our equivariant layers rebuilt from escnn's own, with the same weights."""

import copy
from functools import cache

import torch
from escnn import gspaces
from escnn import nn as enn
from torch import nn

from eqyolo.models.field_norm import FieldNorm
from eqyolo.models.readouts import DistanceConv, OrientationMax
from eqyolo.models.steerable import SteerableConv

PLANE = gspaces.rot2dOnR2(8)
RINGS = {  # by kernel size
    1: {},
    3: {"rings": [0.0, 1.0], "sigma": [0.005, 0.35], "frequencies_cutoff": 2.0},
    6: {"rings": [0.0, 1.0, 2.0], "sigma": [0.8, 0.7, 0.6], "frequencies_cutoff": 2.0},
}


def field_type(channels):
    return enn.FieldType(PLANE, [PLANE.trivial_repr] * 3 if channels == 3 else [PLANE.regular_repr] * (channels // 8))


class OnTensors(nn.Module):
    """Lets an escnn layer stand where plain tensors flow."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, features):
        return self.layer(enn.GeometricTensor(features, self.layer.in_type)).tensor


@cache
def _one_field_basis(size, lifting):
    """Return, as columns, every filter that escnn allows from one input field to one regular field."""
    source = enn.FieldType(PLANE, [PLANE.trivial_repr if lifting else PLANE.regular_repr])
    conv = enn.R2Conv(source, field_type(8), size, initialize=False, **RINGS[size])
    with torch.no_grad():
        return torch.stack([conv.basisexpansion(one).flatten() for one in torch.eye(len(conv.weights))], dim=1).double()


@torch.no_grad()
def fitted_conv(weight, bias=None, stride=1, padding=0):
    """Return the R2Conv that is nearest to a plain filter, and the share of the filter that it cannot express."""
    out_channels, in_channels, size, _ = weight.shape
    lifting = in_channels == 3
    blocks = weight.unflatten(1, (-1, 1 if lifting else 8)).unflatten(0, (-1, 8)).transpose(1, 2).flatten(2)
    solution = blocks.double() @ torch.linalg.pinv(_one_field_basis(size, lifting)).T
    types = field_type(in_channels), field_type(out_channels)
    conv = enn.R2Conv(*types, size, padding, stride, bias=bias is not None, initialize=False, **RINGS[size])
    conv.weights.copy_(solution.flatten())
    if bias is not None:
        conv.bias.copy_(torch.linalg.lstsq(conv.bias_expansion, bias[:, None]).solution[:, 0])
    return conv, float((conv.expand_parameters()[0] - weight).norm() / weight.norm())


class Distances(nn.Module):
    """The paper's read-outs, spelt out on the fields that escnn gives."""

    def __init__(self, conv, readout):
        super().__init__()
        self.conv, self.readout = conv, readout

    def forward(self, features):
        fields = self.conv(features).unflatten(1, (-1, 16, 8))  # batch, estimate, bin, orientation
        if self.readout == "first-orientation":
            return torch.cat([fields[:, side, :, 0] for side in range(4)], dim=1)
        estimates = range(fields.shape[1])
        sides = (180, 90, 0, 270, 225, 135, 45, 315)  # left, top, right, bottom, and those turned by 45°
        means = [sum(fields[:, k, :, (side // 45 + 2 * k) % 8] for k in estimates) / len(estimates) for side in sides]
        return torch.cat(means, dim=1)


def _conv_twin(ours):
    conv, residual = fitted_conv(*SteerableConv.filters(ours), ours.stride, ours.padding)
    assert residual < 1e-5
    return Distances(OnTensors(conv), ours.readout) if isinstance(ours, DistanceConv) else OnTensors(conv)


def _norm_twin(ours):
    norm = enn.InnerBatchNorm(field_type(8 * ours.num_features), ours.eps, ours.momentum)
    next(norm.children()).load_state_dict(ours.state_dict())
    return OnTensors(norm)


class _GroupPooling(nn.Module):
    def forward(self, features):
        return OnTensors(enn.GroupPooling(field_type(features.shape[1])))(features)


def twin(ours):
    """Return a copy of a module in which escnn does each convolution, norm and pooling over orientations."""

    def converted(module):
        if isinstance(module, SteerableConv):
            return _conv_twin(module)
        if isinstance(module, FieldNorm):
            return _norm_twin(module)
        if isinstance(module, OrientationMax):
            return _GroupPooling()
        for name, child in list(module.named_children()):
            setattr(module, name, converted(child))
        return module

    return converted(copy.deepcopy(ours)).train(ours.training)


def turned(features, quarter_turns):
    """Return what escnn says that a picture, or regular fields, become under anticlockwise quarter turns."""
    element = PLANE.fibergroup.element(2 * quarter_turns)
    return field_type(features.shape[1]).transform_fibers(features.rot90(quarter_turns, (2, 3)), element)
