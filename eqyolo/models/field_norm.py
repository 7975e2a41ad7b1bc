"""Batch normalisation whose statistics and weights are shared by the 8 orientations of a field."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eqyolo.models.architecture import ORIENTATIONS


class FieldNorm(nn.BatchNorm2d):
    def __init__(self, channels: int, eps: float, momentum: float) -> None:
        super().__init__(channels // ORIENTATIONS, eps, momentum)

    def forward(self, features: Tensor) -> Tensor:
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        if not self.training:
            return _apply_norm(features, self.running_mean, self.running_var, self.weight, self.bias, self.eps)
        normalised, mean, variance = _Normalise.apply(features, self.weight, self.bias, self.eps)
        count = features.numel() // len(mean)
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * (count / (count - 1)), self.momentum)
        return normalised


def _per_channel(per_field: Tensor) -> Tensor:
    return per_field[:, None].expand(-1, ORIENTATIONS).contiguous().flatten()  # the backward kernel ignores strides


def _apply_norm(features: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    mean, variance, weight, bias = map(_per_channel, (mean, variance, weight, bias))
    return functional.batch_norm(features, mean, variance, weight, bias, eps=eps)


def _by_field(per_channel: Tensor) -> Tensor:
    return per_channel.view(-1, ORIENTATIONS)


class _Normalise(torch.autograd.Function):
    """BatchNorm3d over (batch, field, 8, height, width), from the per-channel kernels.

    The reshape that BatchNorm3d needs leaves the channels-last layout, and takes five to nine times as long.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, ...]:
        unused = [weight.new_zeros(features.shape[1]) for _ in range(2)]  # their type makes the statistics float32
        means, variances = map(_by_field, torch.batch_norm_update_stats(features, unused[0], unused[1], 0.0))
        mean = means.mean(dim=1)
        variance = (variances + (means - mean[:, None]).square()).mean(dim=1)
        context.save_for_backward(features, *map(_per_channel, (mean, variance, weight)))
        context.eps = eps
        context.mark_non_differentiable(mean, variance)
        return _apply_norm(features, mean, variance, weight, bias, eps), mean, variance

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        features, mean, variance, weight = context.saved_tensors
        inverse = (variance + context.eps).rsqrt()
        direct, by_weight, by_bias = torch.ops.aten.native_batch_norm_backward(
            gradients[0], features, weight, mean, variance, mean, inverse, False, context.eps, [True, True, True]
        )
        by_weight, by_bias = _by_field(by_weight).sum(dim=1), _by_field(by_bias).sum(dim=1)
        # What flows through the mean and the variance is an affine map of the input, so batch_norm can apply it.
        share = weight * inverse * (len(by_bias) / features.numel())
        slope, offset = share * _per_channel(by_weight), share * _per_channel(by_bias)
        through_statistics = functional.batch_norm(features, mean, variance, slope, offset, eps=context.eps)
        return direct.sub_(through_statistics), by_weight, by_bias, None
