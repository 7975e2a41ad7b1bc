"""Everything that needs escnn: solving the bases, and rebuilding a trained Eq-YOLO from escnn's own layers."""

import copy
import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import ORIENTATIONS
from eqyolo.models.bases import BODY_RINGS, STEM_RINGS, Bases, Basis, Rings
from eqyolo.models.detector import Detector
from eqyolo.models.field_norm import FieldNorm
from eqyolo.models.readouts import FieldReadout, OrientationMax
from eqyolo.models.steerable import SteerableConv

POINT_RINGS = Rings(1, (0.0,), (0.005,))
MAX_RESIDUAL = 1e-4  # of a filter's norm


def _escnn() -> tuple[Any, Any]:
    """Return escnn's `nn` module, and the plane on which C8 acts."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it misses py3nj, which only 3-D groups use
            from escnn import gspaces
            from escnn import nn as layers
    except (ImportError, ValueError) as error:  # a ValueError is lie-learn meeting a NumPy that it was not built for
        raise EqyoloError(
            "This needs escnn, on Python 3.11 or 3.12. In a clone of eqyolo, install it with: "
            'pip install ".[escnn]" && pip install --no-deps escnn==1.0.11'
        ) from error
    return layers, gspaces.rot2dOnR2(ORIENTATIONS)


def _field_type(channels: int) -> Any:
    """Fewer than 8 channels are colours, which do not turn."""
    layers, plane = _escnn()
    fields, colours = divmod(channels, ORIENTATIONS)
    return layers.FieldType(plane, [plane.regular_repr] * fields + [plane.trivial_repr] * colours)


def _r2conv(in_channels: int, out_channels: int, rings: Rings, **options: Any) -> Any:
    band = {"rings": list(rings.radii), "sigma": list(rings.widths), "frequencies_cutoff": rings.cutoff}
    types = _field_type(in_channels), _field_type(out_channels)
    return _escnn()[0].R2Conv(*types, rings.size, initialize=False, **band, **options)


@cache
@torch.no_grad()
def _filters_of_one_field(in_channels: int, rings: Rings) -> Tensor:
    """Return, as rows, escnn's basis for the filters from one colour or one field to one field."""
    conv = _r2conv(in_channels, ORIENTATIONS, rings)
    return torch.stack([conv.basisexpansion(one).flatten() for one in torch.eye(len(conv.weights))])


def solve_bases() -> Bases:
    """Have escnn solve the bases that the package ships."""

    def solve(rings: Rings) -> Basis:
        # escnn gives each element norm 1 over all 8 copies; here one copy has norm 1 on average.
        return _filters_of_one_field(1, rings).reshape(-1, ORIENTATIONS, rings.size, rings.size) * ORIENTATIONS**0.5

    return Bases(solve(STEM_RINGS), solve(BODY_RINGS))


class OnTensors(nn.Module):
    """Holds an escnn layer, as `layer`, where plain tensors flow."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(self.layer.in_type(features)).tensor


class _ReadFields(nn.Module):
    """The fixed linear map at the end of a `FieldReadout`."""

    matrix: Tensor

    def __init__(self, readout: FieldReadout) -> None:
        super().__init__()
        self.register_buffer("matrix", readout.read(torch.eye(len(readout.coefficients) * ORIENTATIONS)))

    def forward(self, fields: Tensor) -> Tensor:
        return nn.functional.conv2d(fields, self.matrix[..., None, None])


class _PoolOrientations(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return OnTensors(_escnn()[0].GroupPooling(_field_type(features.shape[1])))(features)


@torch.no_grad()
def _as_r2conv(ours: SteerableConv) -> Any:
    """escnn's weights are the coordinates of our filters in its basis."""
    weight, bias = SteerableConv.filters(ours)
    out_channels, in_channels, size, _ = weight.shape
    rings = {each.size: each for each in (POINT_RINGS, BODY_RINGS, STEM_RINGS)}.get(
        size, replace(POINT_RINGS, size=size)
    )
    group = 1 if in_channels < ORIENTATIONS else ORIENTATIONS
    blocks = weight.unflatten(1, (-1, group)).unflatten(0, (-1, ORIENTATIONS)).transpose(1, 2).flatten(2)
    conv = _r2conv(in_channels, out_channels, rings, padding=ours.padding, stride=ours.stride, bias=bias is not None)
    conv.weights.copy_((blocks.double() @ torch.linalg.pinv(_filters_of_one_field(group, rings).double())).flatten())
    if bias is not None:
        conv.bias.copy_(torch.linalg.lstsq(conv.bias_expansion, bias[:, None]).solution[:, 0])
    if (conv.expand_parameters()[0] - weight).norm() > MAX_RESIDUAL * weight.norm():
        raise EqyoloError("This model's filters lie outside escnn's steerable basis.")
    return conv


def in_escnn_layers(module: nn.Module) -> nn.Module:
    """Return a copy of a module in which escnn does each convolution, norm and maximum over orientations."""

    def converted(part: nn.Module) -> nn.Module:
        if isinstance(part, SteerableConv):
            conv = OnTensors(_as_r2conv(part))
            return nn.Sequential(conv, _ReadFields(part)) if isinstance(part, FieldReadout) else conv
        if isinstance(part, FieldNorm):
            norm = _escnn()[0].InnerBatchNorm(_field_type(ORIENTATIONS * part.num_features), part.eps, part.momentum)
            next(norm.children()).load_state_dict(part.state_dict())
            return OnTensors(norm)
        if isinstance(part, OrientationMax):
            return _PoolOrientations()
        for name, child in list(part.named_children()):
            setattr(part, name, converted(child))
        return part

    return converted(copy.deepcopy(module)).train(module.training)


def to_escnn(model: Any) -> Detector:
    """Rebuild an Eq-YOLO from escnn's `R2Conv` and `InnerBatchNorm`, with its weights.

    Args:
        model: An Eq-YOLO from `eqyolo.load`.

    Returns:
        A trainable torch module, in evaluation mode, with the same layer names. It takes RGB in 0–1 with sides that
        are multiples of 32, and its `predict` gives every cell's outputs. Each escnn layer is the `layer` of a thin
        wrapper, as in `backbone.stem.conv.layer`.

    Raises:
        EqyoloError: The model is no Eq-YOLO, or escnn is not installed.
    """
    if not hasattr(model, "checkpoint"):
        raise EqyoloError("to_escnn takes a loaded model, as in to_escnn(eqyolo.load('aerial-eq')).")
    if model.checkpoint is None or not model.checkpoint.detector.architecture.has_orientations:
        raise EqyoloError(f"{model.name} is not an Eq-YOLO checkpoint, so it has no steerable filters to give escnn.")
    detector = in_escnn_layers(model.checkpoint.detector)
    assert isinstance(detector, Detector)
    return detector
