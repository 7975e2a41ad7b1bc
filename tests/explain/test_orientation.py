import numpy as np
import pytest
import torch

from eqyolo.errors import EqyoloError
from eqyolo.explain.equivariance import Equivariance
from eqyolo.explain.filters import eight_filters
from eqyolo.explain.orientation import measured_shift, orientations
from eqyolo.explain.resampling import between_windows, resample
from eqyolo.explain.subject import Subject
from eqyolo.inference.affine import transform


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
    exact, plain = Equivariance(eq).at(270), Equivariance(yolo).at(270)
    assert exact.measured.shape == (len(eq.model.network.layers),)
    assert max(exact.measured.max(), exact.floor.max(), plain.floor.max()) < 1e-3
    assert np.median(plain.measured) > 0.3


def test_at_45_degrees_the_floor_is_above_zero_and_below_the_error(eq, yolo):
    for subject in (eq, yolo):
        errors = Equivariance(subject).at(45)
        assert 0.01 < np.median(errors.floor) < np.median(errors.measured)


def test_on_a_large_picture_quarter_turns_are_still_exact(eq, picture):
    large = Subject.of(eq.model, np.pad(picture, ((300, 67), (500, 31), (0, 0))))
    assert Equivariance(large).at(90).measured.max() < 1e-3


@pytest.mark.parametrize("angle", [0, 33, 90, 200])
def test_resampling_equals_pytorchs_bicubic_grid_sample(eq, angle):
    turned = eq.turned(angle)
    maps = np.random.default_rng(0).random((3, turned.window.size[1] // 8, turned.window.size[0] // 8), np.float32)
    centres = (np.dstack(np.meshgrid(*(np.arange(side // 8) for side in eq.window.size))) + 0.5) * 8
    grid = torch.tensor(2 * transform(between_windows(eq, turned), centres) / turned.window.size - 1).float()
    expected = torch.nn.functional.grid_sample(torch.tensor(maps)[None], grid[None], "bicubic", "border", False)[0]
    np.testing.assert_allclose(resample(maps, turned, eq), expected, atol=1e-4)
