"""Detection Grad-CAM (Limberg et al., 2022): for one output of one cell, the channel mean of activation × gradient.

Plain Grad-CAM averages the gradient over the picture first, and so gives every cell the same map.
"""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from eqyolo.explain.activations import as_batch, recording
from eqyolo.explain.names import LAYERS, TARGETS, check_names
from eqyolo.explain.subject import Subject, remembered
from eqyolo.inference.canvas import Window
from eqyolo.inference.detections import Cell
from eqyolo.models.architecture import STRIDES
from eqyolo.models.decode import expected_distances
from eqyolo.models.detector import Detector

HEAD_REACH = 2  # cells: two 3×3 convolutions

Maps = Float[np.ndarray, "target row col"]  # signed, in the order of TARGETS


def cell_targets(
    sides: Float[Tensor, " 4"], logits: Float[Tensor, " class"], cell: Cell, class_index: int
) -> list[Tensor]:
    """Return x, y, w and h in the canvas's pixels, then `score` and `class`.

    `score` is the best class's logit. `class` is the chosen one's less the mean of any others.
    """
    left, top, right, bottom = sides * cell.stride
    x, y = cell.centre
    chosen = logits[class_index]
    others = (logits.sum() - chosen) / (len(logits) - 1) if len(logits) > 1 else 0
    return [x + (right - left) / 2, y + (bottom - top) / 2, left + right, top + bottom, logits.max(), chosen - others]


class CellOutputs(nn.Module):
    """A detector cut down to one cell's six targets. Its head runs on that cell's neighbourhood alone."""

    def __init__(self, detector: Detector, window: Window, cell: Cell, class_index: int) -> None:
        super().__init__()
        self.detector, self.cell, self.class_index = detector, cell, class_index
        self.row, self.col = cell.row - window.top // cell.stride, cell.col - window.left // cell.stride

    def forward(self, pictures: Float[Tensor, "1 3 height width"]) -> list[Tensor]:
        features = self.detector.neck(self.detector.backbone(pictures))[STRIDES.index(self.cell.stride)]
        top, left = max(self.row - HEAD_REACH, 0), max(self.col - HEAD_REACH, 0)
        patch = features[..., top : self.row + HEAD_REACH + 1, left : self.col + HEAD_REACH + 1]
        logits = self.detector.get_submodule(f"head{self.cell.stride}")(patch)
        index = (self.row - top) * patch.shape[-1] + self.col - left
        sides = expected_distances(logits.distances[0, :4])[:, index]
        return cell_targets(sides, logits.classes[0, :, index], self.cell, self.class_index)


def _outputs_of(subject: Subject) -> CellOutputs:
    return CellOutputs(subject.model.frozen, subject.window, subject.cell, subject.class_index)


def attribute(outputs: CellOutputs, pixels: np.ndarray, layer: str, target: str) -> Float[np.ndarray, "row col"]:
    """Return one map, through Captum."""
    from captum.attr import LayerGradientXActivation  # a second to import, which the first screen should not wait for

    check_names("layer", [layer], LAYERS)
    check_names("target", [target], TARGETS)
    method = LayerGradientXActivation(
        lambda pictures: outputs(pictures)[TARGETS.index(target)][None], outputs.detector.get_submodule(layer)
    )
    with torch.enable_grad():
        products = method.attribute(as_batch(pixels).requires_grad_(), grad_kwargs={"materialize_grads": True})
    return products[0].mean(dim=0).detach().numpy()


@remembered
def grad_cam(subject: Subject, layer: str, target: str) -> Float[np.ndarray, "row col"]:
    """Return the signed map of one target of the selected cell, over the layer's grid."""
    outputs = _outputs_of(subject)
    with subject.model.hook_lock:
        return attribute(outputs, subject.pixels, layer, target)


def all_maps(outputs: CellOutputs, pixels: np.ndarray, layers: Sequence[str]) -> dict[str, Maps]:
    """Return what `attribute` gives for every target and layer, from one shared forward pass."""
    with torch.enable_grad():
        with recording(outputs.detector, layers) as activations:
            targets = outputs(as_batch(pixels).requires_grad_())
        features = [activations[layer] for layer in layers]
        maps = []
        for target in targets:
            gradients = torch.autograd.grad(target, features, retain_graph=True, materialize_grads=True)
            maps.append(
                [(one.detach() * gradient)[0].mean(dim=0) for one, gradient in zip(features, gradients, strict=True)]
            )
    return {
        layer: torch.stack(by_target).numpy() for layer, by_target in zip(layers, zip(*maps, strict=True), strict=True)
    }


@remembered
def saliency_sheet(subject: Subject, layers: tuple[str, ...]) -> dict[str, Maps]:
    outputs = _outputs_of(subject)
    with subject.model.hook_lock:
        return all_maps(outputs, subject.pixels, layers)
