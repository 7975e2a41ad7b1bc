"""Detection Grad-CAM (Limberg et al., 2022): for one output of one cell, the channel mean of activation × gradient.

Plain Grad-CAM averages the gradient over the picture first, and so gives every cell the same map.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from eqyolo.errors import EqyoloError
from eqyolo.explain.activations import as_batch
from eqyolo.explain.cache import cached_arrays, weak_cache
from eqyolo.explain.cropping import RIMS, can_crop
from eqyolo.explain.layers import layer_of, network_of
from eqyolo.explain.names import ORIENTED_TARGETS, TARGETS, check_names
from eqyolo.explain.subject import Subject, window_round
from eqyolo.geometry.boxes import box_length
from eqyolo.geometry.decode import boxes_from_distances, place_rectangles
from eqyolo.inference.canvas import Canvas, Window
from eqyolo.inference.detections import Cell
from eqyolo.inference.model import Model
from eqyolo.models.decode import CellOutputs
from eqyolo.models.network import Network

MAX_POINTER_PIXELS = 600_000  # in a larger window, a map that follows the pointer sees only the cell's neighbourhood
POINTER_STEP = 4  # cells of the coarsest grid: that neighbourhood moves in such steps, so that cells share a pass
GRAPH_BYTES = 32  # that autograd keeps for each number in a layer's output

Map = Float[np.ndarray, "row col"]  # signed
Maps = Float[np.ndarray, "target row col"]  # in the order of `targets_of`


def targets_of(model: Model) -> tuple[str, ...]:
    """Return the outputs of a model's cells that can be explained."""
    return ORIENTED_TARGETS if network_of(model).oriented else TARGETS


def why_no_target(model: Model, target: str) -> str | None:
    """Return the line that says why a model's cells lack an output, or None if they have it."""
    check_names("target", [target], ORIENTED_TARGETS)
    return None if target in targets_of(model) else f"{model.name} gives upright boxes, which have no {target}."


def cell_targets(outputs: CellOutputs, index: int, cell: Cell, class_index: int) -> dict[str, Float[Tensor, " batch"]]:
    """Return one cell's outputs by name.

    Args:
        outputs: Those of some cells.
        index: Which of them.
        cell: Where that one lies.
        class_index: The class that `class` asks after.

    Returns:
        `x`, `y`, `w` and `h` in the canvas's pixels; for an oriented box `w` is its length and `h` its width, and
        `angle` the direction of its length in degrees. `score` is the best class's logit, and `class` the chosen one's
        less the mean of any others.
    """
    centre, logits = torch.tensor(cell.centre), outputs.class_logits[..., index]
    chosen, count = logits[:, class_index], logits.shape[1]
    others = (logits.sum(dim=1) - chosen) / (count - 1) if count > 1 else 0
    scores = {"score": logits.amax(dim=1), "class": chosen - others}
    if outputs.rectangles is None:
        x1, y1, x2, y2 = boxes_from_distances(outputs.distances[..., index], centre, cell.stride, torch).unbind(dim=1)
        return {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "w": x2 - x1, "h": y2 - y1} | scores
    x, y, along, across, radians = place_rectangles(outputs.rectangles[..., index], centre, cell.stride, torch).unbind(
        1
    )
    sides = {"w": torch.maximum(along, across), "h": torch.minimum(along, across)}
    return {"x": x, "y": y} | sides | scores | {"angle": radians.rad2deg() + 90 * (across > along)}


class ForwardPass:
    """A pass that keeps its autograd graph, so that any output of any cell can be traced back to some layers.

    Args:
        network: What runs.
        pixels: The window's pixels, or a stack of such pictures.
        window: Where they lie on the canvas.
        layers: The layers that maps will be asked for.
        strides: The grids whose cells will be asked for.
    """

    def __init__(
        self, network: Network, pixels: np.ndarray, window: Window, layers: Sequence[str], strides: Sequence[int]
    ) -> None:
        self.network, self.window, self.layers = network, window, layers
        names, pictures = list(network.layers), as_batch(pixels)
        wanted = {*(layer_of(network, name).name for name in layers), *(network.grid_layers[each] for each in strides)}
        # No gradient goes back past the earliest of the layers, so what comes before it needs no graph.
        start = min(map(names.index, layers)) + 1
        read_later = wanted.union(*(network.layers[name].inputs for name in names[start:]))
        per_pixel = sum(network.layers[name].channels / network.layers[name].stride ** 2 for name in names[start:])
        self.size = round(GRAPH_BYTES * per_pixel * pixels.size / 3)  # about how many bytes it holds
        with torch.no_grad():
            known = network.run(pictures, read_later.intersection(names[:start]))
        with torch.enable_grad():
            self.outputs = network.run(pictures, wanted, {name: each.requires_grad_() for name, each in known.items()})

    def targets(self, cell: Cell, class_index: int) -> dict[str, Tensor]:
        """Return `cell_targets`. The head runs on the cell's neighbourhood alone, which gives the same values."""
        reach, features = self.network.head_reach, self.outputs[self.network.grid_layers[cell.stride]]
        row, col = cell.row - self.window.top // cell.stride, cell.col - self.window.left // cell.stride
        top, left = max(row - reach, 0), max(col - reach, 0)
        with torch.enable_grad():
            patch = features[..., top : row + reach + 1, left : col + reach + 1]
            index = (row - top) * patch.shape[-1] + col - left
            return cell_targets(self.network.head(cell.stride, patch), index, cell, class_index)

    def attribute(self, cell: Cell, class_index: int, target: str) -> Map:
        """Return the map of one target at the first of the layers, from Captum."""
        from captum.attr import LayerGradientXActivation  # a second to import, which the first screen need not wait for

        tap = nn.Identity()  # the layer that Captum hooks: it stands for the real one, whose output is already there

        def forward(activation: Tensor) -> Tensor:
            tap(activation)
            return self.targets(cell, class_index)[target]

        keep_graph = {"retain_graph": True, "materialize_grads": True}
        with torch.enable_grad():
            products = LayerGradientXActivation(forward, tap).attribute(
                self.outputs[self.layers[0]], grad_kwargs=keep_graph
            )
        return products[0].detach().mean(dim=0).numpy()

    def maps_by_target(self, cell: Cell, class_index: int) -> Iterator[dict[str, Map]]:
        """Yield what `attribute` gives at every layer, summed over the pictures, for one target after another."""
        features = [self.outputs[layer] for layer in self.layers]
        with torch.enable_grad():
            totals = [target.sum() for target in self.targets(cell, class_index).values()]
        for total in totals:
            gradients = torch.autograd.grad(total, features, retain_graph=True, materialize_grads=True)
            yield {
                layer: (activation.detach() * gradient).mean(dim=1).sum(dim=0).numpy()
                for layer, activation, gradient in zip(self.layers, features, gradients, strict=True)
            }


def stacked(by_target: Sequence[dict[str, Map]]) -> dict[str, Maps]:
    """Return what `maps_by_target` yields as one array for each layer."""
    return {layer: np.stack([maps[layer] for maps in by_target]) for layer in by_target[0]}


def _check_target(subject: Subject, target: str) -> None:
    if reason := why_no_target(subject.model, target):
        raise EqyoloError(reason)


def attribute(network: Network, subject: Subject, layer: str, target: str) -> Map:
    """Return a subject's map as another network of the same shape gives it."""
    _check_target(subject, target)
    forward = ForwardPass(network, subject.pixels, subject.window, [layer], [subject.cell.stride])
    return forward.attribute(subject.cell, subject.class_index, target)


@cached_arrays
def grad_cam(subject: Subject, layer: str, target: str) -> Map:
    """Return the signed map of one target of the selected cell, over the layer's grid in the subject's window."""
    return attribute(network_of(subject.model), subject, layer, target)


@cached_arrays
def saliency_sheet(
    subject: Subject, layers: tuple[str, ...], *, partial: Callable[[dict[str, Maps]], None] | None = None
) -> dict[str, Maps]:
    """Return what `grad_cam` gives for every target at several layers, from one forward pass.

    Args:
        subject: What is explained.
        layers: Their names.
        partial: Gets the maps so far after each target.
    """
    forward = ForwardPass(network_of(subject.model), subject.pixels, subject.window, layers, [subject.cell.stride])
    by_target = []
    for maps in forward.maps_by_target(subject.cell, subject.class_index):
        by_target.append(maps)
        if partial:
            partial(stacked(by_target))
    return stacked(by_target)


@weak_cache(max_bytes=300_000_000, max_entries=2, size_of=lambda forward: forward.size)
def _kept_pass(model: Model, canvas: Canvas, window: Window, layer: str) -> ForwardPass:
    return ForwardPass(network_of(model), canvas.render(window), window, [layer], model.strides)


def quick_grad_cam(subject: Subject, layer: str, target: str) -> tuple[Map, Window]:
    """Return `grad_cam` and the window that it covers, fast enough to follow a pointer.

    The forward pass is kept, so another cell takes only a backward pass.
    """
    _check_target(subject, target)
    window, lattice = subject.window, subject.model.lattice
    if can_crop(subject) and math.prod(window.size) > MAX_POINTER_PIXELS:
        reach = RIMS[0] * lattice + box_length(subject.canvas_box) / 2
        window = window_round(np.array(subject.cell.centre), reach, window, POINTER_STEP * lattice)
    forward = _kept_pass(subject.model, subject.canvas, window, layer)
    return forward.attribute(subject.cell, subject.class_index, target), window
