"""From an Ultralytics model's numbered layers to a `Network`, with layer names in the style of our own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from eqyolo.luma import LUMA
from eqyolo.models.network import Network
from eqyolo.models.pickles import StandIn
from eqyolo.models.ultralytics_blocks import Concat, GridHead, SelfAttention
from eqyolo.models.ultralytics_builder import Builder, UnknownBlockError, children_of, kind_of

TASKS = {
    "Detect": "detect",
    "OBB": "obb",
    "OBB26": "obb",
    "Segment": "segment",
    "Segment26": "segment",
    "Pose": "pose",
    "Pose26": "pose",
}
HEAD_PARTS = re.compile(r"(one2one_)?cv[234](_kpts|_sigma)?|dfl|proto|flow_model")
BLOCK_NAMES = {"SPPF": "sppf", "SPP": "spp", "C2PSA": "attention"}
MAX_STRIDE = 64
MAX_SOURCES = 16
# For each pixel of the input. The largest standard model, YOLO26x-p2, takes under a quarter of either.
MAX_VALUES = 16_000  # that modules read
MAX_MULTIPLICATIONS = 3_000_000


@dataclass(frozen=True)
class Step:
    """One of the model's numbered layers. Among its `sources`, 0 is the picture and `i + 1` is layer `i`."""

    kind: str
    module: nn.Module
    sources: tuple[int, ...]


class Stage(nn.Module):
    """Layers that each read earlier outputs, and add their own to the list.

    Args:
        steps: The layers by name.
        returned: The outputs to return. All of them by default.
    """

    def __init__(self, steps: dict[str, Step], returned: Sequence[int] | None = None) -> None:
        super().__init__()
        for name, step in steps.items():
            self.add_module(name, step.module)
        self.sources = {name: step.sources for name, step in steps.items()}
        self.returned = returned

    def forward(self, earlier: Tensor | list[Tensor]) -> list[Tensor]:
        outputs = list(earlier) if isinstance(earlier, list) else [earlier]
        for name, sources in self.sources.items():
            outputs.append(getattr(self, name)(*(outputs[source] for source in sources)))
        return outputs if self.returned is None else [outputs[index] for index in self.returned]


@dataclass(frozen=True, eq=False)
class Tree:
    """An Ultralytics model, rebuilt.

    Attributes:
        learnt: Laid out as `Network.module`, with its norms not yet folded.
        network: The same, frozen.
        family: Such as `YOLO11`.
        task: `detect`, `obb`, `segment` or `pose`.
        classes: How many it scores.
    """

    learnt: nn.Module
    network: Network
    family: str
    task: str
    classes: int


def build_tree(layers: Sequence[StandIn], backbone_length: int | None) -> Tree:
    """Rebuild a model, and run it once on a small input to check it and to find its strides.

    Args:
        layers: The pickled layers, of which the last is the head.
        backbone_length: How many layers its configuration calls the backbone, if it says.
    """
    *body, head = layers
    task = _task_of(head)
    builder = Builder()
    steps = [Step(kind_of(layer), builder.build(layer), _sources(layer, index)) for index, layer in enumerate(body)]
    grids = _sources(head, len(body))
    end_to_end = "cv2" not in children_of(head)  # `predict` takes the one-to-many head wherever fusing has left it
    heads = _grid_heads(builder, head, "one2one_" if end_to_end else "")
    if len(heads) != len(grids):
        raise ValueError(f"its head reads {len(grids)} layers, and has branches for {len(heads)}")
    _take_rgb(steps[0].module)
    strides, classes = _trial_run(steps, grids, heads)

    upsamplings = (index for index, step in enumerate(steps) if step.kind == "Upsample")
    split = backbone_length or next(upsamplings, len(steps))
    learnt = nn.Module()
    learnt.backbone = Stage(_named(steps, strides, grids, range(min(split, len(steps))), in_neck=False))
    learnt.neck = Stage(_named(steps, strides, grids, range(split, len(steps)), in_neck=True), grids)
    for grid, grid_head in zip(grids, heads, strict=True):
        learnt.add_module(f"head{strides[grid]}", grid_head)
    traits = {"oriented": task == "obb", "has_attention": "Attention" in builder.kinds, "end_to_end": end_to_end}
    return Tree(learnt.eval(), Network.from_module(learnt, **traits), _family(builder.kinds), task, classes)


def _task_of(head: StandIn) -> str:
    kind, parts = kind_of(head), children_of(head)
    if kind not in TASKS:
        raise UnknownBlockError(kind)
    if "anchors" in vars(head).get("_buffers", {}):
        raise UnknownBlockError(f"{kind} with anchors")
    if unknown := [name for name in parts if not HEAD_PARTS.fullmatch(name)]:
        raise UnknownBlockError(f"{kind} with a part named {unknown[0]}")
    return TASKS[kind]


def _family(kinds: set[str]) -> str:
    if "C3k2" in kinds:
        return "YOLO11" if "DFL" in kinds else "YOLO26"
    return "YOLOv8" if "C2f" in kinds else "YOLOv5u" if "C3" in kinds else "YOLO"


def _sources(layer: StandIn, index: int) -> tuple[int, ...]:
    """Read a layer's `f`: the numbers of the layers that feed it, counted back from itself where negative."""
    given = vars(layer)["f"]
    numbers = given if isinstance(given, list | tuple) else [given]
    if not 0 < len(numbers) <= MAX_SOURCES or not all(
        type(number) is int and -max(index, 1) <= number < index for number in numbers
    ):
        raise ValueError(f"its layer {index} is wired to layers that do not come before it")
    return tuple(number + 1 if number >= 0 else index + number + 1 for number in numbers)


def _grid_heads(builder: Builder, head: StandIn, prefix: str) -> list[GridHead]:
    parts = children_of(head)
    boxes, classes = builder.build(parts[f"{prefix}cv2"]), builder.build(parts[f"{prefix}cv3"])
    angles = builder.build(parts[f"{prefix}cv4"]) if TASKS[kind_of(head)] == "obb" else [None] * len(boxes)
    dfl = builder.build(parts["dfl"])
    bin_values = None if isinstance(dfl, nn.Identity) else dfl.weight.detach().reshape(1, -1)
    return [
        GridHead(box, scores, bin_values, angle, angle_is_logit=kind_of(head) == "OBB")
        for box, scores, angle in zip(boxes, classes, angles, strict=True)
    ]


def _take_rgb(stem: nn.Module) -> None:
    """Make a model for greyscale pictures convert them itself, with OpenCV's weights as `predict` does."""
    conv = getattr(stem, "conv", None)
    if not isinstance(conv, nn.Conv2d):
        raise ValueError("its first layer is not a convolution")
    if conv.in_channels == 1:
        conv.weight, conv.in_channels = nn.Parameter(conv.weight.detach() * torch.tensor(LUMA)[:, None, None]), 3
    if conv.in_channels != 3:
        raise ValueError(f"it takes {conv.in_channels} channels, not RGB or grey")


@torch.no_grad()
def _trial_run(steps: Sequence[Step], grids: Sequence[int], heads: Sequence[GridHead]) -> tuple[list[int], int]:
    """Return the stride of the picture and of each layer, and the number of classes."""
    stage = Stage({str(index): step for index, step in enumerate(steps)})
    pictures = torch.full((1, 3, MAX_STRIDE, 2 * MAX_STRIDE), 0.5)
    with _work_limit(nn.ModuleList([stage, *heads]).eval(), pictures[0, 0].numel()):
        outputs = stage(pictures)
        answers = [head.predict(outputs[grid]) for grid, head in zip(grids, heads, strict=True)]
    strides = [2 * MAX_STRIDE // output.shape[-1] for output in outputs]
    grid_strides = [strides[grid] for grid in grids]
    if min(strides) < 1 or max(strides) > min(max(32, *grid_strides), MAX_STRIDE):
        raise ValueError(f"its layers' strides are not within 1 to {MAX_STRIDE} and that of its coarsest grid")
    if len(set(grid_strides)) < len(grids) or not all(list(steps[grid - 1].module.parameters()) for grid in grids):
        raise ValueError("its heads do not each read a layer with weights and a stride of its own")
    classes = answers[0].class_logits.shape[1]
    for grid, answer in zip(grids, answers, strict=True):
        cells = outputs[grid][0, 0].numel()
        expected = zip(answer, (4, classes, 5), strict=True)
        if any(each is not None and each.shape != (1, count, cells) for each, count in expected):
            raise ValueError("its heads do not give one box and the same classes for each cell")
        if not all(each.isfinite().all() for each in answer if each is not None):
            raise ValueError("its answers are not finite numbers")
    return strides, classes


@contextmanager
def _work_limit(modules: nn.Module, pixels: int) -> Iterator[None]:
    """Stop a pass before any module that would take it past the limits."""
    values = multiplications = 0

    def count(module: nn.Module, inputs: tuple[Any, ...]) -> None:
        nonlocal values, multiplications
        values += sum(each.numel() for each in inputs)
        cells = inputs[0][0, 0].numel()
        if isinstance(module, nn.Conv2d):
            multiplications += module.weight.numel() * cells // module.stride[0] ** 2
        elif isinstance(module, nn.MaxPool2d):
            multiplications += inputs[0].numel() * int(torch.tensor(module.kernel_size).prod())
        elif isinstance(module, SelfAttention):  # which grows with the square of the area, so count it as at 640 px
            values += module.heads * cells**2 * 640**2 // pixels
        if values > MAX_VALUES * pixels or multiplications > MAX_MULTIPLICATIONS * pixels:
            raise ValueError("it would take several times the memory or the arithmetic of the largest YOLO")

    with ExitStack() as hooks:
        for module in modules.modules():
            hooks.enter_context(module.register_forward_pre_hook(count))
        yield


def _named(
    steps: Sequence[Step], strides: Sequence[int], grids: Sequence[int], indices: range, in_neck: bool
) -> dict[str, Step]:
    named: dict[str, Step] = {}
    for index in indices:
        step, stride = steps[index], strides[index + 1]
        if index == 0:
            name = "stem"
        elif isinstance(step.module, nn.Upsample | Concat):
            name = f"{step.kind.lower()}{stride}"
        elif in_neck and index + 1 in grids:
            name = f"out{stride}"
        elif stride > strides[step.sources[0]]:
            name = f"down{stride}"
        elif in_neck:
            name = f"{'reduce' if step.kind == 'Conv' else 'merge'}{stride}"
        else:
            name = BLOCK_NAMES.get(step.kind, f"stage{stride}")
        repeats = sum(other.partition("_")[0] == name for other in named)
        named[f"{name}_{repeats + 1}" if repeats else name] = step
    return named
