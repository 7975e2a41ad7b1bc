import math

import numpy as np
import pytest
import torch
from oracles.ultralytics_oracle import ask
from shapely import Polygon

from eqyolo.data.digits import od_mnist
from eqyolo.geometry.decode import boxes_from_distances, rectangle_corners
from eqyolo.models.architecture import Architecture
from eqyolo.models.decode import cell_table
from eqyolo.models.detector import Head, Logits
from eqyolo.models.kits import PlainKit
from eqyolo.training.assignment import Targets, _cells_within, assign, inside
from eqyolo.training.loss import _against_bounds, _distribution_focal_losses, detection_loss
from eqyolo.training.overlap import complete_iou, rectangle_iou

CELLS = cell_table(64, 64)


def head_of(**options):
    architecture = Architecture("yolo", 2, **options)
    return Head(architecture, PlainKit(architecture), 8)


HEAD = head_of()


def targets(
    boxes, classes, ignored=((0, 0, 0, 0),), rectangles=((0, 0, 0, 0, 0),), labelled=(True, True), estimated=False
):
    boxes, rectangles, ignored = (torch.tensor([each]).float() for each in (boxes, rectangles, ignored))
    estimated, labelled = torch.tensor([[estimated]]), torch.tensor([labelled])
    return Targets(boxes, torch.tensor([classes]), rectangles, estimated, ignored, labelled)


def undecided(classes=2):
    return Logits(torch.zeros(1, 4, 16, len(CELLS)), torch.zeros(1, classes, len(CELLS)))


def boxes_from(distances, cells):
    return boxes_from_distances(distances, cells[:, :2], cells[:, 2:], torch)


def test_loss_gradients_and_assignment_are_ultralytics(tmp_path):
    items = od_mnist("val").items[:6]
    boxes = torch.stack([torch.tensor(item.labels.boxes) for item in items])
    classes = torch.stack([torch.tensor(item.labels.classes) for item in items])
    # The two differ on purpose for thin boxes. Widening these also makes cells contested.
    middles, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, ((boxes[..., 2:] - boxes[..., :2]) / 2).clamp(min=8.3)
    boxes = torch.cat([middles - halves, middles + halves], dim=-1)
    boxes[0, 1], classes[1, 2:], classes[2] = boxes[0, 0] + 3, -1, -1
    random, count = torch.Generator().manual_seed(0), len(cell_table(128, 128))
    distances = torch.randn(6, 4, 16, count, generator=random) - (torch.arange(16)[:, None] - 1).square()
    class_logits = torch.randn(6, 10, count, generator=random) - 2
    theirs = ask("loss", tmp_path, distances=distances, classes=class_logits, size=128, boxes=boxes, labels=classes)

    logits, cells = Logits(distances.requires_grad_(), class_logits.requires_grad_()), cell_table(128, 128)
    every_class = torch.ones(6, 10, dtype=bool)
    wanted = Targets(boxes, classes, torch.zeros(6, 4, 5), classes > 99, 0 * boxes, every_class)
    loss = detection_loss(HEAD, logits, cells, wanted)
    parts = torch.stack([loss.overlap, loss.classes, loss.distribution])
    torch.testing.assert_close(parts, theirs["parts"], rtol=1e-4, atol=0)
    torch.testing.assert_close(torch.autograd.grad(parts.sum(), logits[:2]), theirs["gradients"], rtol=1e-3, atol=1e-6)

    matches = assign(class_logits.sigmoid(), boxes_from(HEAD.decode(logits).distances.mT, cells), None, cells, wanted)
    weighty = matches.scores > 1e-4
    places = matches.picture[weighty], matches.cell[weighty]
    assert weighty.sum() > 50 and theirs["assigned"][places].all()
    torch.testing.assert_close(matches.boxes[weighty], theirs["boxes"][places])


def test_complete_iou_by_hand():
    first, second = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2]]), torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]])
    assert complete_iou(first, second).tolist() == pytest.approx([1, 1 / 3 - 1 / 13])


def test_a_box_between_the_cells_centres_is_still_assigned():
    boxes = boxes_from(torch.ones(1, len(CELLS), 4), CELLS)
    matches = assign(torch.full((1, 2, len(CELLS)), 0.5), boxes, None, CELLS, targets([[13, 13, 15, 15]], [1]))
    assert CELLS[matches.cell].tolist() == [[12, 12, 8], [16, 16, 32]]


def test_a_picture_without_objects_costs_only_the_background():
    loss = detection_loss(HEAD, undecided(), CELLS, targets([[0, 0, 0, 0]], [-1]))
    assert (loss.overlap, loss.distribution) == (0, 0)
    assert loss.classes.item() == pytest.approx(2 * len(CELLS) * math.log(2))


def test_cells_in_an_ignored_region_cost_nothing():
    loss = detection_loss(HEAD, undecided(), CELLS, targets([[0, 0, 0, 0]], [-1], ignored=[[0, 0, 32, 64]]))
    assert loss.classes.item() == pytest.approx(len(CELLS) * math.log(2))


@pytest.mark.parametrize("seed", range(5))
def test_the_cells_listed_within_boxes_are_those_that_lie_inside_them(seed):
    random = torch.Generator().manual_seed(seed)
    corners = torch.randint(-40, 170, (60, 2), generator=random)  # on whole pixels, so that edges meet cells' centres
    boxes, cells = torch.cat([corners, corners + torch.randint(90, (60, 2), generator=random)], 1), cell_table(96, 160)
    listed = torch.stack(_cells_within(boxes.float(), cells), dim=1).tolist()
    assert listed and sorted(listed) == inside(boxes[None], cells[:, :2])[0].nonzero().tolist()


def test_a_class_that_a_data_set_does_not_label_is_not_taught_as_background():
    loss = detection_loss(HEAD, undecided(), CELLS, targets([[0, 0, 0, 0]], [-1], labelled=(True, False)))
    assert loss.classes.item() == pytest.approx(len(CELLS) * math.log(2))


def test_an_upright_label_that_was_turned_obliquely_teaches_its_class_but_no_box():
    logits = Logits(*(each.requires_grad_() for each in undecided()[:2]))
    detection_loss(HEAD, logits, CELLS, targets([[0, 0, 64, 64]], [1], estimated=True)).total.backward()
    assert not logits.distances.grad.any() and (logits.classes.grad[0, 1] < logits.classes.grad[0, 0]).sum() == 10


def test_both_cells_beside_a_thin_box_learn_it():
    distances = torch.tensor([0.5, 1, 0.5, 1]).expand(1, len(CELLS), 4)
    scores = torch.full((1, 2, len(CELLS)), 0.5)
    matches = assign(scores, boxes_from(distances, CELLS), None, CELLS, targets([[14.5, 10, 18.5, 30]], [1]))
    assert {12, 20} <= {x for x, _, stride in CELLS[matches.cell].tolist() if stride == 8}


def test_a_distance_below_zero_is_shared_between_its_two_bins():
    values, logits = torch.tensor([-1, -0.5, 0, 2.0]), torch.tensor([0.1, 0.2, 0.3, 0.4]).log().expand(4, 4)[..., None]
    (loss,) = _distribution_focal_losses(logits, values, torch.full((4, 1), -0.6))
    assert loss.item() == pytest.approx(-0.2 * math.log(0.1) - 0.8 * math.log(0.2))


def test_the_iou_of_rectangles_is_shapelys():
    random = np.random.default_rng(0)
    first, second = random.uniform((0, 0, 1, 1, -4), (20, 20, 40, 15, 4), (2, 400, 5))
    second[:20], second[20:40, 4] = first[:20], first[20:40, 4]  # the same, and parallel
    pairs = [[Polygon(rectangle_corners(each)) for each in pair] for pair in zip(first, second, strict=True)]
    expected = [one.intersection(other).area / one.union(other).area for one, other in pairs]
    np.testing.assert_allclose(rectangle_iou(torch.tensor(first), torch.tensor(second)), expected, atol=1e-5)


def test_only_cells_on_a_diagonal_rectangle_answer_for_it():
    bar = [32, 32, 70, 4, math.pi / 4]
    wanted = targets([[6, 6, 58, 58]], [0], rectangles=[bar])
    found = torch.tensor(bar).expand(1, len(CELLS), 5)
    matches = assign(torch.full((1, 2, len(CELLS)), 0.5), wanted.boxes.expand(1, len(CELLS), 4), found, CELLS, wanted)
    assert len(matches.cell) == 10 and ((CELLS[matches.cell, :2].sum(dim=1) - 64).abs() <= 8).all()


@pytest.mark.parametrize("label", [[28, 20, 30, 10, 0.6], [0, 0, 0, 0, 0]], ids=["oriented", "upright"])
def test_descending_the_loss_finds_a_rectangle_or_stays_within_an_upright_label(label):
    head, box = head_of(oriented=True, bins="none"), [13, 7, 43, 33]
    start = torch.zeros(1, 4, 1, len(CELLS)), torch.zeros(1, 2, len(CELLS)), torch.full((1, 6, len(CELLS)), 0.1)
    logits = Logits(*(each.requires_grad_() for each in start))
    optimiser = torch.optim.Adam(logits, 0.1)
    for step in range(150):
        optimiser.zero_grad()
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 150)
        detection_loss(head, logits, CELLS, targets([box], [0], rectangles=[label])).total.backward()
        optimiser.step()
    best = logits.classes[0, 0].argmax()
    found = head.decode(logits).rectangles[0, :, best].detach() * torch.tensor([*[CELLS[best, 2]] * 4, 1])
    found[:2] += CELLS[best, :2]
    assert found[:2].tolist() == pytest.approx([28, 20], abs=0.5)
    if label[2]:
        assert rectangle_iou(found[None], torch.tensor([label])) > 0.95
    else:
        assert (np.ptp(rectangle_corners(found.numpy()), axis=0) > (26.5, 22.5)).all()


def test_an_upright_label_bounds_a_rectangle_alike_at_any_turn():
    def loss(length, width, tilt, turn):
        return _against_bounds(torch.tensor([[9, 7, length, width, tilt + turn]]), torch.tensor([[9, 7, 20, 10, turn]]))

    for turn in (0.0, 0.7, 2.0):
        assert loss(20, 10, 0, turn) == pytest.approx(0, abs=1e-5)
        assert loss(10, 10, 0, turn) == pytest.approx(math.log(20 / 10) / 2, abs=1e-5)
        assert loss(20, 15, 0, turn) == pytest.approx(math.log(15 / 10) / 2, abs=1e-5)
        assert loss(20, 10, math.pi / 2, turn) == pytest.approx(math.log(20 / 10), abs=1e-5)
    diagonal, square = torch.tensor([[0, 0, 22, 9, math.pi / 4]]), torch.tensor([[0, 0, 18, 18, 0.0]])
    assert _against_bounds(diagonal, square) == pytest.approx(0, abs=1e-5)  # though its corners span 22
