import numpy as np
import pytest

from eqyolo.explain.consistency import rotation_consistency
from eqyolo.explain.deletion import deletion_curve
from eqyolo.explain.names import TARGETS
from eqyolo.explain.randomisation import randomisation_check


def test_deletion_starts_at_the_cells_score_and_ends_with_the_digit_gone(eq):
    result = deletion_curve(eq, "backbone.stage4", "score")
    for curve in (result.by_map, result.at_random):
        assert curve[0] == pytest.approx(eq.answer.scores[0], abs=1e-5)
        assert curve[-1] < 0.05
    assert not np.allclose(result.by_map, result.at_random, atol=0.02)


def test_deletion_of_a_box_output_is_the_change_in_pixels(eq):
    result = deletion_curve(eq, "backbone.stage4", "w")
    assert result.by_map[0] == 0
    assert result.by_map.max() > 1


def test_scrambled_weights_change_the_map_and_leave_the_model_alone(eq, picture):
    before = eq.model.frozen.head8.box_readout.weight.clone()
    result = randomisation_check(eq, "backbone.stage4", "score")
    assert result.correlations[0] == pytest.approx(1)
    assert abs(result.correlations[-1]) < 0.7
    assert eq.model.frozen.head8.box_readout.weight.equal(before)


@pytest.mark.parametrize("angle", [90, 180, 270])
@pytest.mark.parametrize("target", TARGETS)
def test_eq_yolo_is_consistent_over_quarter_turns(eq, angle, target):
    assert rotation_consistency(eq.turned(angle), "backbone.stage8", target).correlation > 0.9999


def test_yolov8_is_not(yolo):
    assert rotation_consistency(yolo.turned(90), "backbone.stage8", "score").correlation < 0.9
