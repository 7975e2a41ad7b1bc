import math

import pytest
import torch
from oracles.ultralytics_oracle import ask

from eqyolo.data.digits import od_mnist
from eqyolo.models.decode import boxes_from, cell_table, expected_distances
from eqyolo.models.detector import Logits
from eqyolo.training.assignment import Targets, _cells_within, assign, complete_iou, inside
from eqyolo.training.loss import detection_loss

CELLS = cell_table(64, 64)


def targets(boxes, classes, ignored=((0, 0, 0, 0),)):
    return Targets(torch.tensor([boxes]).float(), torch.tensor([classes]), torch.tensor([ignored]).float())


def undecided(classes=2):
    return Logits(torch.zeros(1, 4, 16, len(CELLS)), torch.zeros(1, classes, len(CELLS)))


def test_loss_gradients_and_assignment_are_ultralytics(tmp_path, shipped):
    items = od_mnist("val").items[:6]
    pictures = torch.stack([torch.tensor(item.read()[:128, :128]) for item in items]).permute(0, 3, 1, 2) / 255
    boxes = torch.stack([torch.tensor(item.labels.boxes) for item in items])
    classes = torch.stack([torch.tensor(item.labels.classes) for item in items])
    # The two differ on purpose for thin boxes. Widening these also makes cells contested.
    middles, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, ((boxes[..., 2:] - boxes[..., :2]) / 2).clamp(min=8.3)
    boxes = torch.cat([middles - halves, middles + halves], dim=-1)
    boxes[0, 1], classes[1, 2:], classes[2] = boxes[0, 0] + 3, -1, -1
    with torch.no_grad():
        distances, class_logits = shipped("digits-yolo").checkpoint.detector(pictures)
    theirs = ask("loss", tmp_path, distances=distances, classes=class_logits, size=128, boxes=boxes, labels=classes)

    logits, cells = Logits(distances.requires_grad_(), class_logits.requires_grad_()), cell_table(128, 128)
    wanted = Targets(boxes, classes, torch.zeros_like(boxes))
    loss = detection_loss(logits, cells, wanted)
    parts = torch.stack([loss.overlap, loss.classes, loss.distribution])
    torch.testing.assert_close(parts, theirs["parts"], rtol=1e-4, atol=0)
    torch.testing.assert_close(torch.autograd.grad(parts.sum(), logits), theirs["gradients"], rtol=1e-3, atol=1e-6)

    matches = assign(class_logits.sigmoid(), boxes_from(expected_distances(distances).mT, cells), cells, wanted)
    weighty = matches.scores > 1e-4
    places = matches.picture[weighty], matches.cell[weighty]
    assert weighty.sum() > 50 and theirs["assigned"][places].all()
    torch.testing.assert_close(matches.boxes[weighty], theirs["boxes"][places])


def test_complete_iou_by_hand():
    first, second = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2]]), torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]])
    assert complete_iou(first, second).tolist() == pytest.approx([1, 1 / 3 - 1 / 13])


def test_a_box_between_the_cells_centres_is_still_assigned():
    boxes = boxes_from(torch.ones(1, len(CELLS), 4), CELLS)
    matches = assign(torch.full((1, 2, len(CELLS)), 0.5), boxes, CELLS, targets([[13, 13, 15, 15]], [1]))
    assert CELLS[matches.cell].tolist() == [[12, 12, 8], [16, 16, 32]]


def test_a_picture_without_objects_costs_only_the_background():
    loss = detection_loss(undecided(), CELLS, targets([[0, 0, 0, 0]], [-1]))
    assert (loss.overlap, loss.distribution) == (0, 0)
    assert loss.classes.item() == pytest.approx(2 * len(CELLS) * math.log(2))


def test_cells_in_an_ignored_region_cost_nothing():
    loss = detection_loss(undecided(), CELLS, targets([[0, 0, 0, 0]], [-1], ignored=[[0, 0, 32, 64]]))
    assert loss.classes.item() == pytest.approx(len(CELLS) * math.log(2))


@pytest.mark.parametrize("seed", range(5))
def test_the_cells_listed_within_boxes_are_those_that_lie_inside_them(seed):
    random = torch.Generator().manual_seed(seed)
    corners = torch.randint(-40, 170, (60, 2), generator=random)  # on whole pixels, so that edges meet cells' centres
    boxes, cells = torch.cat([corners, corners + torch.randint(90, (60, 2), generator=random)], 1), cell_table(96, 160)
    listed = torch.stack(_cells_within(boxes.float(), cells), dim=1).tolist()
    assert listed and sorted(listed) == inside(boxes[None], cells[:, :2])[0].nonzero().tolist()
