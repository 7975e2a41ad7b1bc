import numpy as np
import pytest

from eqyolo.errors import EqyoloError
from eqyolo.explain.equivariance import layer_errors
from eqyolo.explain.filters import eight_filters
from eqyolo.explain.names import LAYERS
from eqyolo.explain.orientation import measured_shift, orientations


@pytest.mark.parametrize("layer", ["backbone.stem", "backbone.sppf", "neck.out8"])
def test_a_quarter_turn_moves_the_channels_on_by_two_and_stabilised_they_stand_still(eq, layer):
    result = orientations(eq.turned(90), layer, field=1)
    np.testing.assert_allclose(result.raw, np.roll(np.rot90(result.upright, axes=(1, 2)), 2, axis=0), atol=1e-3)
    np.testing.assert_allclose(result.stabilised, result.upright, atol=1e-3)
    np.testing.assert_allclose(result.rose, np.roll(result.upright_rose, 2), atol=1e-3)
    assert result.expected_shift == result.measured_shift == 2


@pytest.mark.parametrize("angle", [20, 45, 200])
def test_the_measured_shift_follows_any_angle(eq, angle):
    assert orientations(eq.turned(angle), "backbone.stage4").measured_shift == pytest.approx(angle / 45, abs=0.2)


def test_a_fraction_of_a_shift_is_found():
    phases = np.random.default_rng(0).uniform(0, 7, 50)

    def wave(shift):
        return np.cos((np.arange(8)[:, None] - shift) * np.pi / 4 + phases)

    assert measured_shift(wave(5.3), wave(0)) == pytest.approx(5.3)


def test_a_model_without_orientations_and_a_missing_field_are_named(eq, yolo):
    with pytest.raises(EqyoloError, match="digits-yolo has no orientations"):
        orientations(yolo, "backbone.stem")
    with pytest.raises(EqyoloError, match="fields are 0 to 1"):
        orientations(eq, "backbone.stem", 2)


@pytest.mark.parametrize("layer", ["backbone.stem", "backbone.down8", "neck.out16"])
def test_only_eq_yolos_eight_filters_are_turned_copies(eq, yolo, layer):
    def is_turned(model):
        filters = eight_filters(model, layer, 1)
        return np.allclose(
            np.roll(filters, -2, axis=0), np.rot90(filters, axes=(2, 3)), atol=1e-4 * np.abs(filters).max()
        )

    assert is_turned(eq.model)
    assert not is_turned(yolo.model)


def test_at_a_quarter_turn_every_layer_of_eq_yolo_is_exact_and_resampling_costs_nothing(eq, yolo):
    exact, plain = layer_errors(eq.turned(270)), layer_errors(yolo.turned(270))
    assert exact.measured.shape == (len(LAYERS),)
    assert max(exact.measured.max(), exact.floor.max(), plain.floor.max()) < 1e-3
    assert np.median(plain.measured) > 0.3


def test_at_45_degrees_the_floor_is_above_zero_and_below_the_error(eq, yolo):
    for subject in (eq, yolo):
        errors = layer_errors(subject.turned(45))
        assert 0.01 < np.median(errors.floor) < np.median(errors.measured)
