import numpy as np
import pytest

from eqyolo.audit.statistics.bootstrap import MAX_UNITS, AxisSwing, Bootstrap, Estimate, SampleSize, Swing
from eqyolo.audit.statistics.groups import Group


def means(values):
    """Return the resampled means of values by picture."""
    bootstrap = Bootstrap.over([Group(str(index), (index,)) for index in range(values.shape[-1])], seed=0)
    weights = bootstrap.weights[:, bootstrap.unit_of]
    return values @ weights.T / weights.sum(axis=1), SampleSize(bootstrap.units, values.shape[-1])


@pytest.mark.parametrize("pictures", [4, 30, 3 * MAX_UNITS])
def test_intervals_hold_the_truth_19_times_in_20_with_few_pictures_or_many(pictures):
    draws, size = means(np.random.default_rng(0).normal(0.5, 0.05, (400, pictures)))
    intervals = [Estimate.of(one, size).interval for one in draws]
    assert 0.91 <= np.mean([low <= 0.5 <= high for low, high in intervals]) <= 0.99


def test_the_worst_of_many_angles_is_seldom_taken_for_a_real_swing():
    draws, size = means(np.random.default_rng(0).normal(0.5, 0.2, (100, 24, 20)))
    assert np.mean([Swing.of(range(24), one, size).real for one in draws]) <= 0.08


def test_a_small_swing_shows_through_large_differences_between_pictures():
    random = np.random.default_rng(0)
    values = random.uniform(0.1, 0.9, 20) - random.normal([[0], [0.03]], 0.005, (2, 20))
    assert Swing.of([0, 90], *means(values)).real


def test_finding_all_of_a_few_objects_gets_the_exact_binomial_bound():
    draws, size = means(np.ones((2, 10)))
    assert Estimate.of(draws[0], size).interval == pytest.approx((0.7411, 1), abs=1e-4)  # 0.7411¹⁰ = 0.05
    assert Swing.of([0, 90], draws, size).noise == pytest.approx(0.2589, abs=1e-4)


def test_the_best_angle_of_an_axis_error_has_the_least():
    swing = AxisSwing.of([0, 45, 90], *means(np.random.default_rng(0).normal([[3], [12], [2]], 0.5, (3, 20))))
    assert (swing.best_angle, swing.worst_angle, round(swing.size), swing.real) == (90, 45, 10, True)
