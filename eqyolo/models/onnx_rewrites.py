"""Equivalent forms of a few torch calls that ONNX Runtime runs faster on a CPU. Each is an `onnx_tracer.Rewrite`.

Where it applies, the band saves about 7% of a pass, and each of the others 2 to 3%.
"""

import torch
from torch import Tensor
from torch.nn import functional

from eqyolo.models.architecture import ORIENTATIONS
from eqyolo.models.onnx_tracer import Call, Origin, Rewrite
from eqyolo.models.steerable import band

LOGIT_LIMIT = 80  # keeps exponentials and their sums within float32; trained logits that matter lie within ±30
BAND_PAYS_FROM = 64  # channels; with fewer, its extra trips through memory cost what it saves
BLOCK = 16  # the runtime's fast kernels take channels in blocks of this many


def _is_plain_conv(call: Call, size: int) -> bool:
    """Whether this is an `nn.Conv2d` with a square kernel that keeps its grid and has a bias and one group."""
    padding = size // 2
    return (
        call.function == "conv2d"
        and call.args[3:] == ((1, 1), (padding, padding), (1, 1), 1)
        and call.args[1].shape[2:] == (size, size)
        and call.args[2] is not None
    )


def convolve_chunks_apart(call: Call, origin: Origin) -> tuple[Tensor, ...] | None:
    """Compute each chunk of channels by its own convolution: slicing makes the runtime leave its blocked layout."""
    if call.function != "chunk" or call.argument(2, "dim") != 1 or origin(call.args[0]).function != "silu":
        return None
    conv = origin(origin(call.args[0]).args[0])
    if not _is_plain_conv(conv, 1):
        return None
    features, weight, bias, *settings = conv.args
    parts = zip(weight.chunk(call.args[1]), bias.chunk(call.args[1]), strict=True)
    return tuple(functional.silu(functional.conv2d(features, *part, *settings)) for part in parts)


def convolve_before_upsampling(call: Call, origin: Origin) -> Tensor | None:
    """A 1×1 commutes with upsampling, so it runs on the coarse grid first, which has a quarter of the cells."""
    if not _is_plain_conv(call, 1):
        return None
    features, weight, bias = call.args[:3]
    joined = origin(features)
    if joined.function != "cat" or joined.argument(1, "dim") != 1 or len(joined.args[0]) != 2:
        return None
    doubled, fine = joined.args[0]
    upsampling = origin(doubled)
    if upsampling.function != "interpolate":
        return None
    of_coarse, of_fine = weight.tensor_split([doubled.shape[1]], dim=1)
    coarse = functional.conv2d(upsampling.args[0], of_coarse)
    return functional.conv2d(fine, of_fine, bias) + functional.interpolate(coarse, **upsampling.kwargs)


def convolve_within_band(call: Call, origin: Origin) -> Tensor | None:
    """A band-limited filter reads and writes only 5 waves of each field's 8 orientations, so it runs on those."""
    if not _is_plain_conv(call, 3):
        return None
    features, weight, bias = call.args[:3]
    samples = weight[:ORIENTATIONS], weight  # the first field is enough to turn most networks away
    if len(weight) < BAND_PAYS_FROM or not all(_in_band(each, dim) for each in samples for dim in (0, 1)):
        return None
    if weight.shape[1] >= BAND_PAYS_FROM:
        read = _waves(weight.shape[1])
        features = functional.conv2d(features, read[..., None, None])
        weight = torch.einsum("oiyx,wi->owyx", weight, read)
    written = _waves(len(weight))
    waves = functional.conv2d(features, torch.einsum("oiyx,wo->wiyx", weight, written), padding=1)
    return functional.conv2d(waves, written.T[..., None, None], bias)


def _in_band(weight: Tensor, dim: int) -> bool:
    if weight.shape[dim] % ORIENTATIONS:
        return False
    fields = weight.movedim(dim, -1).reshape(-1, ORIENTATIONS)
    waves = band(ORIENTATIONS)
    return bool((fields - fields @ waves.T @ waves).norm() <= 1e-5 * fields.norm())


def _waves(channels: int) -> Tensor:
    rows = band(channels)
    return functional.pad(rows, (0, 0, 0, -len(rows) % BLOCK))


def _exp(logits: Tensor) -> Tensor:
    return logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT).exp()


def expect_without_softmax(call: Call, origin: Origin) -> Tensor | None:
    """For `bins @ logits.softmax(-2)`, divide after the product. The runtime's Softmax would transpose twice."""
    if call.function != "matmul" or call.args[0].shape[:-1] != (1,):
        return None
    bins, softmax = call.args[0], origin(call.args[1])
    if softmax.function != "softmax" or softmax.argument(1, "dim") not in (-2, call.args[1].ndim - 2):
        return None
    sums = torch.cat([bins, torch.ones_like(bins)]) @ _exp(softmax.args[0])
    return sums[..., :1, :] / sums[..., 1:, :]


def logsumexp_by_parts(call: Call, origin: Origin) -> Tensor | None:
    """The runtime's ReduceLogSumExp works on one number at a time."""
    if call.function != "logsumexp":
        return None
    return _exp(call.args[0]).sum(*call.args[1:], **call.kwargs).log()


# Users convert an export to half precision, where a bare exponential overflows from a logit of 11.
PORTABLE_REWRITES: tuple[Rewrite, ...] = (convolve_chunks_apart, convolve_before_upsampling, convolve_within_band)
REWRITES = (*PORTABLE_REWRITES, expect_without_softmax, logsumexp_by_parts)
