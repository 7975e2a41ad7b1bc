import pytest
import torch

from eqyolo.explain.consistency import rotation_consistency
from eqyolo.explain.deletion import DeletionTest
from eqyolo.explain.names import TARGETS
from eqyolo.explain.randomisation import randomisation_check


def test_deletion_starts_at_the_cells_score_and_ends_with_the_digit_gone(eq):
    test = DeletionTest(eq, "backbone.stage4", "score")
    assert test.at(0).by_map == test.at(0).at_random == pytest.approx(eq.answer.scores[0], abs=1e-5)
    assert test.at(1).by_map == test.at(1).at_random < 0.05
    assert max(abs(test.at(share).by_map - test.at(share).at_random) for share in (0.04, 0.1, 0.2)) > 0.02


def test_deletion_of_a_box_output_is_the_change_in_pixels(eq):
    test = DeletionTest(eq, "backbone.stage4", "w")
    assert test.at(0).by_map == 0
    assert max(test.at(share).by_map for share in (0.3, 1)) > 0.5


def test_scrambled_weights_change_the_map_and_leave_the_model_alone(eq):
    before = [weight.clone() for weight in eq.model.network.module.parameters()]
    result = randomisation_check(eq, "backbone.stage4", "score")
    assert result.correlations[0] == pytest.approx(1)
    assert abs(result.correlations[-1]) < 0.9
    assert all(map(torch.equal, eq.model.network.module.parameters(), before))


@pytest.mark.parametrize("angle", [90, 180, 270])
@pytest.mark.parametrize("target", TARGETS)
def test_eq_yolo_is_consistent_over_quarter_turns(eq, angle, target):
    assert rotation_consistency(eq.turned(angle), "backbone.stage8", target).correlation > 0.9999


def test_yolov8_is_not(yolo):
    assert rotation_consistency(yolo.turned(90), "backbone.stage8", "score").correlation < 0.9
