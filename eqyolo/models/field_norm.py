"""Batch normalisation whose statistics and weights are shared by the 8 orientations of a field."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eqyolo.models.architecture import ORIENTATIONS


class FieldNorm(nn.BatchNorm2d):
    """escnn's `InnerBatchNorm` on plain tensors: one mean, variance, weight and bias for every 8 of `channels`."""

    def __init__(self, channels: int, eps: float, momentum: float) -> None:
        super().__init__(channels // ORIENTATIONS, eps, momentum)

    def forward(self, features: Tensor) -> Tensor:
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        if not self.training:
            mean, variance = _per_channel(self.running_mean, self.running_var)
            weight, bias = _per_channel(self.weight, self.bias)
            return functional.batch_norm(features, mean, variance, weight, bias, eps=self.eps)
        normalised, mean, variance = _Normalise.apply(features, self.weight, self.bias, self.eps)
        count = features.numel() // len(mean)
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * (count / (count - 1)), self.momentum)
        return normalised


def _per_channel(*per_field: Tensor) -> tuple[Tensor, ...]:
    """All in one call, since on tensors this small the calls are what takes time."""
    return torch.stack(per_field).repeat_interleave(ORIENTATIONS, dim=1).unbind()


class _Normalise(torch.autograd.Function):
    """BatchNorm3d over (batch, field, 8, height, width), from the per-channel kernels.

    The reshape that BatchNorm3d needs leaves the channels-last layout, and takes five to nine times as long.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, ...]:
        unused = weight.new_zeros(2, features.shape[1])  # its type makes the statistics float32
        means, variances = torch.batch_norm_update_stats(features, unused[0], unused[1], 0.0)
        spread, mean = torch.var_mean(means.view(-1, ORIENTATIONS), dim=1, correction=0)
        variance = variances.view(-1, ORIENTATIONS).mean(dim=1).add_(spread)
        means, variances, weight, bias = _per_channel(mean, variance, weight, bias)
        context.save_for_backward(features, means, variances, weight)
        context.eps = eps
        context.mark_non_differentiable(mean, variance)
        context.set_materialize_grads(False)
        return functional.batch_norm(features, means, variances, weight, bias, eps=eps), mean, variance

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        features, mean, variance, weight = context.saved_tensors
        inverse = (variance + context.eps).rsqrt_()
        direct, *by_channel = torch.ops.aten.native_batch_norm_backward(
            gradients[0], features, weight, mean, variance, mean, inverse, False, context.eps, [True, True, True]
        )
        by_field = torch.stack(by_channel).view(2, -1, ORIENTATIONS).sum(dim=2, keepdim=True)
        # What flows through the mean and the variance is an affine map of the input, so batch_norm can apply it.
        share = (weight * inverse).mul_(by_field.shape[1] / features.numel())
        slope, offset = (by_field * share.view(-1, ORIENTATIONS)).view(2, -1)
        through_statistics = functional.batch_norm(features, mean, variance, slope, offset, eps=context.eps)
        by_weight, by_bias = by_field.view(2, -1)
        return direct.sub_(through_statistics), by_weight, by_bias, None
