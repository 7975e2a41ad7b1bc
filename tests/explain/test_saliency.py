from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from oracles.detectors import oriented_checkpoint
from torch import nn

from eqyolo import Cell
from eqyolo.data.digits import od_mnist
from eqyolo.errors import EqyoloError
from eqyolo.explain.activations import as_batch, correlation
from eqyolo.explain.averaging import average_saliency
from eqyolo.explain.layers import sheet_layers
from eqyolo.explain.names import TARGETS
from eqyolo.explain.saliency import ForwardPass, cell_targets, grad_cam, saliency_sheet, stacked
from eqyolo.explain.subject import SelectedCell, Subject
from eqyolo.geometry.rotated import axis_angle, rectangle_sides
from eqyolo.inference.canvas import Window
from eqyolo.inference.loading import model_of
from eqyolo.models.decode import CellOutputs
from eqyolo.models.network import Network


def assert_same_map(found, expected, tolerance=1e-3):
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


class Neck(nn.Module):
    def forward(self, pyramid):
        return pyramid


class TwoChannelBackbone(nn.Module):
    """Its one layer holds the red and green of each 8×8 block."""

    def __init__(self):
        super().__init__()
        self.stage8 = nn.Conv2d(3, 2, 8, stride=8, bias=False)
        self.stage8.weight.data = torch.eye(2, 3)[..., None, None].repeat(1, 1, 8, 8) / 64

    def forward(self, pictures):
        return (self.stage8(pictures),)


class HandHead(nn.Module):
    """Class 0 is 3·red − green of the cell, plus 2·red of its right-hand neighbour. Class 1 is the cell's green."""

    def predict(self, features):
        red, green = features[:, 0], features[:, 1]
        classes = torch.stack([3 * red - green + 2 * nn.functional.pad(red, (-1, 1)), green], dim=1).flatten(2)
        return CellOutputs(0 * classes[:, :1].expand(-1, 4, -1), classes, None)


def test_maps_equal_values_worked_out_by_hand():
    detector = nn.Module()
    detector.backbone, detector.neck, detector.head8 = TwoChannelBackbone(), Neck(), HandHead()
    pixels = np.full((32, 32, 3), 0.9, np.float32)
    pixels[8:16, 8:16, :2], pixels[8:16, 16:24, 0] = (0.5, 0.2), 0.25
    network = Network(detector.requires_grad_(False), (8,), {"backbone.stage8": 1})
    vars(network)["head_reach"] = 1
    forward = ForwardPass(network, pixels, Window(0, 0, 32, 32), ["backbone.stage8"], [8])
    shared = stacked(list(forward.maps_by_target(Cell(8, 1, 1), class_index=1)))["backbone.stage8"]

    score, margin = np.zeros((2, 4, 4))
    score[1, 1], score[1, 2] = (3 * 0.5 - 0.2) / 2, 2 * 0.25 / 2  # class 0 is the best
    margin[1, 1], margin[1, 2] = (2 * 0.2 - 3 * 0.5) / 2, -2 * 0.25 / 2  # class 1 less class 0
    for target, expected in (("score", score), ("class", margin)):
        assert_same_map(forward.attribute(Cell(8, 1, 1), 1, target), expected, 1e-5)
        assert_same_map(shared[TARGETS.index(target)], expected, 1e-5)


def test_with_one_class_the_class_target_is_the_score():
    outputs = CellOutputs(torch.tensor([[[1.0], [2], [3], [0.5]]]), torch.tensor([[[0.75]]]), None)
    targets = {name: float(value) for name, value in cell_targets(outputs, 0, Cell(8, 0, 1), 0).items()}
    assert targets == {"x": 12 + 8, "y": 4 - 6, "w": 32, "h": 20, "score": 0.75, "class": 0.75}


def test_an_oriented_models_targets_are_those_of_its_rotated_box(picture):
    subject = Subject.of(model_of("oriented", oriented_checkpoint()), picture)
    forward = ForwardPass(subject.model.network, subject.pixels, subject.window, ["backbone.stage8"], [8, 16, 32])
    targets = {name: float(value.detach()) for name, value in forward.targets(subject.cell, 0).items()}
    corners = subject.canvas_corners
    found = [targets[name] for name in "xywh"] + [targets["angle"] % 180]
    np.testing.assert_allclose(
        found, [*corners.mean(axis=0), *rectangle_sides(corners), axis_angle(corners)], atol=0.05
    )

    # A map is the target's rate of change as one place's activations grow.
    values = grad_cam(subject, "backbone.stage8", "angle")
    row, col = np.unravel_index(np.abs(values).argmax(), values.shape)
    network, features = subject.model.network, forward.outputs["backbone.stage8"].detach().clone()
    features[..., row, col] *= 1.01
    (grid,) = network.run(None, [network.grid_layers[subject.cell.stride]], {"backbone.stage8": features}).values()
    index = subject.cell.row * grid.shape[-1] + subject.cell.col
    nudged = float(cell_targets(network.head(subject.cell.stride, grid), index, subject.cell, 0)["angle"])
    assert nudged - targets["angle"] == pytest.approx(0.01 * features.shape[1] * values[row, col], rel=0.1)


def test_an_upright_model_has_no_angle(eq):
    with pytest.raises(EqyoloError, match="digits-eq gives upright boxes, which have no angle"):
        grad_cam(eq, "backbone.stage4", "angle")


def plain_autograd_maps(subject, layer):
    """The whole network as it was trained, with nothing folded, cut out or shared."""
    detector, seen = subject.model.checkpoint.detector, []
    with detector.get_submodule(layer).register_forward_hook(lambda _, __, output: seen.append(output)):
        outputs = detector.predict(as_batch(subject.pixels))
    left, top, right, bottom = outputs.distances[0, :4, subject.index] * subject.cell.stride
    classes = outputs.class_logits[0, :, subject.index]
    others = torch.cat([classes[: subject.class_index], classes[subject.class_index + 1 :]])
    margin = classes[subject.class_index] - others.mean()
    targets = [(right - left) / 2, (bottom - top) / 2, left + right, top + bottom, classes.max(), margin]
    return [
        (seen[0] * torch.autograd.grad(target, seen[0], retain_graph=True)[0])[0].mean(0).detach().numpy()
        for target in targets
    ]


@pytest.mark.parametrize("name", ["digits-yolo", "digits-eq"])
@pytest.mark.parametrize("cell", [None, Cell(8, 0, 19), Cell(16, 5, 1), Cell(32, 4, 2)])
def test_captum_and_the_shared_pass_equal_plain_autograd(shipped, picture, name, cell):
    subject = Subject.of(shipped(name), picture, cell=cell, class_name="3")
    layers = sheet_layers(subject.model.network, subject.cell.stride)[1::2]
    for layer in layers:
        for target, expected, shared in zip(
            TARGETS, plain_autograd_maps(subject, layer), saliency_sheet(subject, layers)[layer], strict=True
        ):
            assert_same_map(shared, expected, 5e-3)
            assert_same_map(grad_cam(subject, layer, target), shared)


def turned_maps(subject, picture):
    """Return the maps of a picture whose pixels are turned anticlockwise, and what equivariance expects of them."""
    cell, cols = subject.cell, subject.canvas.size[0] // subject.cell.stride
    turned = Subject.of(subject.model, np.rot90(picture), cell=Cell(cell.stride, cols - 1 - cell.col, cell.row))
    layers = sheet_layers(subject.model.network, cell.stride)
    for layer in layers:
        x, y, w, h, score, margin = np.rot90(saliency_sheet(subject, layers)[layer], axes=(1, 2))
        yield from zip(saliency_sheet(turned, layers)[layer], (y, -x, h, w, score, margin), strict=True)


def test_eq_yolos_maps_turn_with_the_picture_and_w_and_h_swap(eq, picture):
    for found, expected in turned_maps(eq, picture):
        assert_same_map(found, expected)


def test_yolov8s_maps_do_not(yolo, picture):
    assert np.median([correlation(found, expected) for found, expected in turned_maps(yolo, picture)]) < 0.7


def test_distant_cells_get_maps_round_their_own_places(shipped, digit_scene, picture):
    for found in shipped("digits-eq").detect(picture, conf=0.5):
        values = grad_cam(Subject.of(shipped("digits-eq"), picture, cell=found.cell), "backbone.stage4", "score")
        row, col = np.unravel_index(np.abs(values).argmax(), values.shape)
        assert np.hypot(*((np.array([col, row]) + 0.5) * 4 - found.cell.centre)) < 24


def test_a_layer_after_the_cells_grid_has_a_blank_map(eq):
    assert not grad_cam(replace(eq, selection=SelectedCell(60, 60, 8)), "neck.out32", "score").any()


def test_an_unknown_layer_lists_the_valid_ones(eq):
    with pytest.raises(EqyoloError, match=", ".join(eq.model.network.layers)):
        grad_cam(eq, "head", "score")


def test_threads_that_explain_and_detect_at_once_get_their_own_answers(shipped, picture):
    model = shipped("digits-eq")

    def work(angle):
        subject = Subject.of(model, picture, angle)  # a new subject, so nothing is remembered
        return model.detect(picture, angle).boxes, grad_cam(subject, "backbone.stage8", "w")

    angles = range(0, 120, 15)
    with ThreadPoolExecutor(4) as threads:
        for (boxes, values), (own_boxes, own_values) in zip(
            threads.map(work, angles), [work(angle) for angle in angles], strict=True
        ):
            np.testing.assert_allclose(boxes, own_boxes, atol=1e-3)
            assert_same_map(values, own_values)


def test_the_average_puts_15_digits_of_the_class_under_the_cell(eq):
    subject = replace(eq, selection=SelectedCell(31, 95, 8))
    ones, zeros = (average_saliency(subject, ("backbone.stage4",), name, od_mnist("test")) for name in "10")
    x, y = map(int, subject.cell.centre)
    assert ones.count == 15
    assert ones.pixels[y, x, 0] > 0.6 > 0.2 > zeros.pixels[y, x, 0]  # a 1 has ink in its middle, and a 0 a hole
    peak = np.unravel_index(np.abs(ones.maps["backbone.stage4"][TARGETS.index("score")]).argmax(), (40, 40))
    assert np.hypot(*(np.array(peak) * 4 - (y, x))) < 16
