"""Building a working module from each pickled module of an Ultralytics checkpoint, by the name of its class.

Nothing in the file is trusted. Whatever does not fit raises ValueError, or another ordinary error that the reader
reports as damage. To read a new kind of block, add it to `BLOCKS`.
"""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor, nn

from eqyolo.models.blocks import SPPF, Bottleneck, C2f
from eqyolo.models.pickles import StandIn
from eqyolo.models.ultralytics_blocks import ActivatedConv, Branches, Concat, Halves, Residual, SelfAttention

# A pickle can share its parts, and so hold billions of modules or weights in a few bytes.
MAX_MODULES = 5000  # YOLO26x-p6 has under 1,000
MAX_DEPTH = 20
MAX_WEIGHTS = 400_000_000  # YOLOv5x6u has 155 million
MAX_CHANNELS = 16_384
MAX_WINDOW = 31

State = dict[str, Any]  # a pickled module's attributes, with its tensors
Module = TypeVar("Module", bound=nn.Module)


class UnknownBlockError(ValueError):
    """The file holds a class that is not in `BLOCKS`, or one that was changed. Its argument is the class's name."""


def kind_of(pickled: object) -> str:
    """Return the name of the class that a pickled object had."""
    return type(pickled).__name__


def children_of(pickled: StandIn) -> dict[str, StandIn]:
    """Return a pickled module's submodules, without those that fusing has removed."""
    return {name: child for name, child in vars(pickled).get("_modules", {}).items() if child is not None}


class Builder:
    """Builds the modules of one file, and keeps their total size within the limits."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()  # of all that it has built
        self._modules = self._weights = 0

    def build(self, pickled: StandIn, depth: int = 0) -> Any:
        """Return a module that computes what the pickled one did."""
        kind = kind_of(pickled)
        if not isinstance(pickled, StandIn):
            raise ValueError(f"it has a {kind} in place of a module")
        if kind not in BLOCKS:
            raise UnknownBlockError(kind)
        self.kinds.add(kind)
        self._modules += 1
        if self._modules > MAX_MODULES or depth > MAX_DEPTH:
            raise ValueError(f"it has more than {MAX_MODULES:,} modules, or nests them more than {MAX_DEPTH} deep")
        parts = {name: self.build(child, depth + 1) for name, child in children_of(pickled).items()}
        parameters, tensors = vars(pickled).get("_parameters", {}), {}
        if kind in ("Conv2d", "BatchNorm2d"):
            stored = {**parameters, **vars(pickled).get("_buffers", {})}
            tensors = {name: self._checked(stored.get(name)) for name in TENSORS}
        elif any(each is not None for each in parameters.values()):
            raise UnknownBlockError(f"{kind} with weights of its own")
        make, expected = BLOCKS[kind]
        if expected is not None and set(parts) | ({"bn"} & set(expected)) != set(expected):  # fusing removes `bn`
            raise UnknownBlockError(f"{kind} made of {', '.join(map(str, list(parts)[:8])) or 'nothing'}")
        settings = {name: value for name, value in vars(pickled).items() if not isinstance(value, Tensor)}
        return make(settings | tensors, **parts)

    def _checked(self, tensor: Tensor | None) -> Tensor | None:
        if tensor is None:
            return None
        self._weights += tensor.numel()
        if self._weights > MAX_WEIGHTS or max(tensor.shape) > MAX_CHANNELS:
            raise ValueError(f"it has more than {MAX_WEIGHTS:,} weights, or more than {MAX_CHANNELS:,} channels")
        if not tensor.is_floating_point() or not tensor.numel():
            raise ValueError("some of its weights are empty, or not floating-point numbers")
        tensor = tensor.detach().float().contiguous()
        if not all(limit.isfinite() for limit in tensor.aminmax()):
            raise ValueError("some of its weights are not finite numbers")
        return tensor


def _pair(setting: Any) -> tuple[int, int]:
    first, second = (setting, setting) if isinstance(setting, int) else setting
    if type(first) is not int or type(second) is not int or not 0 <= min(first, second) <= max(first, second) <= 64:
        raise ValueError("one of its kernels has impossible settings")
    return first, second


def _window(state: State, size: Any) -> dict[str, Any]:
    """Return the settings of a convolution or a pool, which must divide a grid's sides exactly by its stride."""
    window = {"kernel_size": _pair(size)} | {name: _pair(state[name]) for name in ("stride", "padding", "dilation")}
    for taps, stride, padding, dilation in zip(*window.values(), strict=True):
        span = dilation * (taps - 1) + 1
        if (
            span > MAX_WINDOW
            or stride != window["stride"][0]
            or stride not in (1, 2, 4)
            or not 1 <= span - 2 * padding <= stride
        ):
            raise ValueError(f"a kernel with {window} does not keep its grid aligned")
    return window


def _conv2d(state: State) -> nn.Module:
    weight, bias, groups = state["weight"], state["bias"], int(state["groups"])
    if state.get("padding_mode", "zeros") != "zeros":
        raise UnknownBlockError("Conv2d that does not pad with zeros")
    conv = nn.Conv2d(groups, groups, **_window(state, weight.shape[2:]), groups=groups, bias=False, device="meta")
    conv.out_channels, conv.in_channels = len(weight), weight.shape[1] * groups
    conv.weight = nn.Parameter(weight)
    conv.bias = None if bias is None else nn.Parameter(bias)
    return conv


def _batch_norm(state: State) -> nn.Module:
    norm = nn.BatchNorm2d(len(state["weight"]), float(state["eps"]))
    norm.load_state_dict({name: state[name] for name in TENSORS}, strict=False)
    if not (state["running_var"] + norm.eps > 0).all():
        raise ValueError("one of its norms has a variance that is not positive")
    return norm


def _max_pool(state: State) -> nn.Module:
    if state.get("ceil_mode"):
        raise UnknownBlockError("MaxPool2d with ceil_mode")
    return nn.MaxPool2d(**_window(state, state["kernel_size"]))


def _upsample(state: State) -> nn.Module:
    factor, mode = state["scale_factor"], state["mode"]
    if factor not in (2, 4) or mode not in ("nearest", "bilinear"):
        raise UnknownBlockError("Upsample that is not nearest or bilinear, by 2 or 4")
    return nn.Upsample(scale_factor=float(factor), mode=mode, align_corners=state.get("align_corners") is True or None)


def _concat(state: State) -> nn.Module:
    if state["d"] != 1:
        raise UnknownBlockError("Concat that does not join channels")
    return Concat()


def _conv(state: State, conv: nn.Module, act: nn.Module, bn: nn.Module | None = None) -> nn.Module:
    if not isinstance(conv, nn.Conv2d) or not isinstance(bn, nn.BatchNorm2d | None):
        raise UnknownBlockError("Conv that is not a convolution and a batch norm")
    return ActivatedConv(conv, bn or nn.Identity(), act)


def _unset(*sizes: int) -> nn.Module:
    return nn.Identity()


def _with_parts(block: Module, **parts: nn.Module) -> Module:
    """Fill one of our own blocks, which was made with `_unset` for its convolutions."""
    for name, part in parts.items():
        block.add_module(name, part)
    return block


def _chain(**parts: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(parts))


def _bottleneck(state: State, cv1: nn.Module, cv2: nn.Module) -> nn.Module:
    return _with_parts(Bottleneck(_unset, 0, bool(state["add"])), first=cv1, second=cv2)


def _c2f(state: State, cv1: nn.Module, m: nn.Sequential, cv2: nn.Module) -> nn.Module:
    return _with_parts(C2f(_unset, 0, 0, 0, False), enter=cv1, steps=nn.ModuleList(m), mix=cv2)


def _c3(state: State, cv1: nn.Module, m: nn.Module, cv2: nn.Module, cv3: nn.Module) -> nn.Module:
    return _chain(branches=Branches([_chain(enter=cv1, steps=m), cv2]), mix=cv3)


def _c2(state: State, cv1: nn.Module, m: nn.Module, cv2: nn.Module) -> nn.Module:
    return _chain(enter=cv1, halves=Halves([m, nn.Identity()]), mix=cv2)


def _c2psa(state: State, cv1: nn.Module, m: nn.Module, cv2: nn.Module) -> nn.Module:
    return _chain(enter=cv1, halves=Halves([nn.Identity(), m]), mix=cv2)


def _spp(state: State, cv1: nn.Module, m: nn.Sequential, cv2: nn.Module) -> nn.Module:
    return _chain(enter=cv1, pools=Branches([nn.Identity(), *m]), mix=cv2)


def _sppf(state: State, cv1: nn.Module, m: nn.Module, cv2: nn.Module) -> nn.Module:
    if state.get("n", 3) != 3:  # files from before YOLO26 have neither `n` nor `add`
        raise UnknownBlockError("SPPF that does not pool three times")
    block = _with_parts(SPPF(_unset, 0, m), enter=cv1, mix=cv2)
    return Residual(block) if state.get("add") else block


def _attention(state: State, qkv: nn.Module, pe: nn.Module, proj: nn.Module) -> nn.Module:
    heads, key_channels, scale = int(state["num_heads"]), int(state["key_dim"]), float(state["scale"])
    if min(heads, key_channels) < 1 or not math.isfinite(scale):
        raise ValueError("its attention has impossible settings")
    return SelfAttention(qkv, pe, proj, heads, key_channels, scale)


def _psa_block(state: State, attn: nn.Module, ffn: nn.Module) -> nn.Module:
    if state["add"]:
        attn, ffn = Residual(attn), Residual(ffn)
    return _chain(attention=attn, feed_forward=ffn)


def _sequence(state: State, /, **parts: nn.Module) -> nn.Module:
    return nn.Sequential(*parts.values())


def _dfl(state: State, conv: nn.Module) -> nn.Module:
    return conv  # whose weights are the distances that the bins stand for


TENSORS = ("weight", "bias", "running_mean", "running_var")
# By class name: the function that builds it, and the submodules that it has (None: any).
BLOCKS: dict[str, tuple[Callable[..., nn.Module], tuple[str, ...] | None]] = {
    "Conv2d": (_conv2d, ()),
    "BatchNorm2d": (_batch_norm, ()),
    "MaxPool2d": (_max_pool, ()),
    "Upsample": (_upsample, ()),
    "Identity": (lambda _: nn.Identity(), ()),
    "SiLU": (lambda _: nn.SiLU(), ()),
    "ReLU": (lambda _: nn.ReLU(), ()),
    "ReLU6": (lambda _: nn.ReLU6(), ()),
    "Hardswish": (lambda _: nn.Hardswish(), ()),
    "LeakyReLU": (lambda state: nn.LeakyReLU(float(state["negative_slope"])), ()),
    "Sequential": (_sequence, None),
    "ModuleList": (_sequence, None),
    "Concat": (_concat, ()),
    "Conv": (_conv, ("conv", "bn", "act")),
    "DWConv": (_conv, ("conv", "bn", "act")),
    "Bottleneck": (_bottleneck, ("cv1", "cv2")),
    "C2f": (_c2f, ("cv1", "m", "cv2")),
    "C3k2": (_c2f, ("cv1", "m", "cv2")),
    "C3": (_c3, ("cv1", "m", "cv2", "cv3")),
    "C3k": (_c3, ("cv1", "m", "cv2", "cv3")),
    "C2": (_c2, ("cv1", "m", "cv2")),
    "C2PSA": (_c2psa, ("cv1", "m", "cv2")),
    "SPP": (_spp, ("cv1", "m", "cv2")),
    "SPPF": (_sppf, ("cv1", "m", "cv2")),
    "Attention": (_attention, ("qkv", "pe", "proj")),
    "PSABlock": (_psa_block, ("attn", "ffn")),
    "DFL": (_dfl, ("conv",)),
}
