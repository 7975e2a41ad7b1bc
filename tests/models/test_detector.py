import numpy as np
import pytest
import torch
from oracles.geometry import quarter_turned
from oracles.networks import blotches, lively, relative_error, shipped_bases

from eqyolo.inference.runtime import OnnxRuntime, TorchRuntime
from eqyolo.models.architecture import Architecture
from eqyolo.models.decode import boxes_from, cell_table, expected_distances
from eqyolo.models.detector import Detector
from eqyolo.models.freeze import freeze

FIXED_DFL_WEIGHTS = 16  # which Ultralytics counts as parameters
VARIANTS = {
    "yolo": Architecture("yolo", 3),
    "smooth": Architecture("smooth", 1),
    "smooth-band-limited": Architecture("smooth", 3, band_limited=True),
    "eq": Architecture("eq", 3),
    "eq-last-average": Architecture("eq", 2, class_pooling="last", box_readout="average"),
    "eq-first-first": Architecture("eq", 3, class_pooling="first", box_readout="first-orientation"),
    "eq-band-limited": Architecture("eq", 70, band_limited=True),
}


def parameter_count(detector):
    return sum(parameter.numel() for parameter in detector.parameters())


@pytest.mark.parametrize(
    ("size", "classes", "published"),
    [
        ("n", 10, 3_012_798),
        ("n", 80, 3_157_200),
        ("s", 80, 11_166_560),
        ("m", 80, 25_902_640),
        ("l", 80, 43_691_520),
        ("x", 80, 68_229_648),
    ],
)
def test_yolov8_has_its_published_parameter_count(size, classes, published):
    with torch.device("meta"):
        assert parameter_count(Detector(Architecture("yolo", classes, size))) + FIXED_DFL_WEIGHTS == published


@pytest.mark.parametrize("size", "nsm")
@torch.no_grad()
def test_eq_yolo_has_yolov8s_channels_and_under_a_sixth_of_its_parameters(size):
    eq, plain = (Detector(Architecture(kind, 10, size), shipped_bases()).eval() for kind in ("eq", "yolo"))
    pictures = torch.rand(1, 3, 32, 64)
    assert [each.shape for each in eq.backbone(pictures)] == [each.shape for each in plain.backbone(pictures)]
    assert [each.shape for each in eq(pictures)] == [(1, 8, 16, 42), (1, 10, 42)]
    assert parameter_count(eq) < parameter_count(plain) / 6


@pytest.mark.parametrize("name", VARIANTS)
@torch.no_grad()
def test_the_frozen_network_and_both_runtimes_agree_with_the_trained_one(name):
    detector = lively(VARIANTS[name])
    frozen = freeze(detector)
    runtimes = OnnxRuntime(frozen), TorchRuntime(frozen, torch.device("cpu"))
    for height, width in ((32, 32), (64, 160)):
        pictures = blotches(2, height, width)
        logits = detector(pictures)
        assert logits.classes.std(dim=-1).mean() > 0.02
        for runtime in runtimes:
            distances, scores = runtime(pictures.permute(0, 2, 3, 1).numpy())
            np.testing.assert_allclose(distances, expected_distances(logits.distances), atol=2e-3)
            np.testing.assert_allclose(scores, logits.classes.sigmoid(), atol=2e-4)


def test_freezing_leaves_the_original_as_it_was():
    detector = lively(VARIANTS["eq"]).train()
    before = {name: tensor.clone() for name, tensor in detector.state_dict().items()}
    freeze(detector)
    torch.testing.assert_close(dict(detector.state_dict()), before, atol=0, rtol=0)
    assert detector.training and all(parameter.requires_grad for parameter in detector.parameters())


@torch.no_grad()
def errors_under_a_quarter_turn(detector, height=64, width=96):
    """Return the largest error of a class logit and of a box's side, over all cells."""
    pictures = blotches(1, height, width)
    answers = []
    for each in (pictures, pictures.rot90(1, (2, 3))):
        logits, cells = detector(each), cell_table(*each.shape[2:])
        answers.append((logits.classes[0], boxes_from(expected_distances(logits.distances[0, :4]).T, cells), cells))
    (classes, boxes, cells), (turned_classes, turned_boxes, turned_cells) = answers
    successors = [turned_cells.tolist().index([y, width - x, stride]) for x, y, stride in cells.tolist()]
    expected = quarter_turned(boxes.numpy(), (width, height), 1)
    return (turned_classes[:, successors] - classes).abs().max(), np.abs(
        turned_boxes[successors].numpy() - expected
    ).max()


@pytest.mark.parametrize(
    ("name", "invariant_classes", "equivariant_boxes"),
    [
        ("eq", True, True),
        ("eq-last-average", True, True),
        ("eq-band-limited", True, True),
        ("eq-first-first", True, False),
        ("smooth", False, False),
        ("yolo", False, False),
    ],
)
def test_which_heads_follow_a_quarter_turn(name, invariant_classes, equivariant_boxes):
    class_error, box_error = errors_under_a_quarter_turn(lively(VARIANTS[name]))
    assert class_error < 1e-3 if invariant_classes else class_error > 0.1
    assert box_error < 1e-2 if equivariant_boxes else box_error > 1


def test_a_box_is_decoded_from_the_mean_of_each_sides_bins():
    logits = torch.full((4, 16, 1), -50.0)
    logits[0, 1] = logits[1, 2] = logits[2, 3] = logits[2, 4] = logits[3, 0] = 0
    cell = cell_table(32, 64)[32 + 5][None]  # after 32 cells of stride 8: row 1, column 1 of stride 16
    assert relative_error(boxes_from(expected_distances(logits).T, cell), [[8.0, -8, 80, 24]]) < 1e-6
