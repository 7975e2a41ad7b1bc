import numpy as np
import pytest
import torch
from oracles.geometry import quarter_turned
from oracles.networks import blotches, lively, relative_error

from eqyolo.geometry.decode import boxes_from_distances
from eqyolo.inference.runtime import OnnxRuntime, TorchRuntime
from eqyolo.models.architecture import Architecture
from eqyolo.models.bases import shipped_bases
from eqyolo.models.decode import cell_table
from eqyolo.models.detector import Detector, Logits
from eqyolo.models.freeze import freeze
from eqyolo.models.network import Network

FIXED_DFL_WEIGHTS = 16  # which Ultralytics counts as parameters
VARIANTS = {
    "yolo": Architecture("yolo", 3),
    "smooth": Architecture("smooth", 1),
    "smooth-band-limited": Architecture("smooth", 3, band_limited=True),
    "eq": Architecture("eq", 3),
    "eq-last-average": Architecture("eq", 2, class_pooling="last", box_readout="average"),
    "eq-first-first": Architecture("eq", 3, class_pooling="first", box_readout="first-orientation"),
    "eq-band-limited": Architecture("eq", 70, band_limited=True),
    "eq-oriented": Architecture("eq", 2, oriented=True, bins="signed"),
    "eq-lean": Architecture("eq", 2, "lean", oriented=True, bins="none"),
    "yolo-oriented": Architecture("yolo", 2, "lean", oriented=True, bins="signed"),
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
    assert [each.shape for each in eq(pictures)[:2]] == [(1, 8, 16, 42), (1, 10, 42)]
    assert parameter_count(eq) < parameter_count(plain) / 6


@pytest.mark.parametrize("name", VARIANTS)
@torch.no_grad()
def test_the_frozen_network_and_both_runtimes_agree_with_the_trained_one(name):
    detector = lively(VARIANTS[name])
    frozen = Network.from_detector(detector)
    runtimes = OnnxRuntime(frozen), TorchRuntime(frozen, torch.device("cpu"))
    for height, width in ((32, 32), (64, 160)):
        pictures = blotches(2, height, width)
        outputs = detector.predict(pictures)
        assert outputs.class_logits.std(dim=-1).mean() > 0.02
        for runtime in runtimes:
            distances, scores, rectangles = runtime(pictures.numpy())
            np.testing.assert_allclose(distances, outputs.distances, atol=2e-3)
            np.testing.assert_allclose(scores, outputs.class_logits.sigmoid(), atol=2e-4)
            if detector.architecture.oriented:
                np.testing.assert_allclose(rectangles[:, :4], outputs.rectangles[:, :4], atol=2e-3, rtol=1e-3)
                assert np.abs(np.sin(rectangles[:, 4] - outputs.rectangles[:, 4].numpy())).max() < 0.01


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
        outputs, cells = detector.predict(each), cell_table(*each.shape[2:])
        boxes = boxes_from_distances(outputs.distances[0].T, cells[:, :2], cells[:, 2:], torch)
        answers.append((outputs.class_logits[0], boxes, cells))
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
        ("eq-oriented", True, True),
        ("eq-lean", True, True),
        ("eq-first-first", True, False),
        ("smooth", False, False),
        ("yolo", False, False),
    ],
)
def test_which_heads_follow_a_quarter_turn(name, invariant_classes, equivariant_boxes):
    class_error, box_error = errors_under_a_quarter_turn(lively(VARIANTS[name]))
    assert class_error < 1e-3 if invariant_classes else class_error > 0.1
    assert box_error < 1e-2 if equivariant_boxes else box_error > 1


@pytest.mark.parametrize(("bins", "expected"), [("whole", [1, 2, 3.5, 0]), ("signed", [-0.5, 0, 0.75, -1])])
def test_a_distance_is_the_mean_of_its_bins(bins, expected):
    logits = torch.full((1, 4, 16, 1), -50.0)
    logits[0, 0, 1] = logits[0, 1, 2] = logits[0, 2, 3] = logits[0, 2, 4] = logits[0, 3, 0] = 0
    outputs = Detector(Architecture("yolo", 1, "lean", bins=bins)).head8.decode(Logits(logits, torch.zeros(1, 1, 1)))
    assert relative_error(outputs.distances.flatten(), expected) < 1e-6
