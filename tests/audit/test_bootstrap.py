import numpy as np
import pytest

from eqyolo.audit.bootstrap import MAX_UNITS, Bootstrap, Estimate, Swing
from eqyolo.audit.groups import Group, group_pictures, thumbnail


def means(values):
    """Return the resampled means of values by picture."""
    bootstrap = Bootstrap.over([Group(str(index), (index,)) for index in range(values.shape[-1])], seed=0)
    weights = bootstrap.weights[:, bootstrap.unit_of]
    return values @ weights.T / weights.sum(axis=1), bootstrap.units


@pytest.mark.parametrize("pictures", [4, 30, 3 * MAX_UNITS])
def test_intervals_hold_the_truth_19_times_in_20_with_few_pictures_or_many(pictures):
    draws, units = means(np.random.default_rng(0).normal(0.5, 0.05, (400, pictures)))
    intervals = [Estimate.of(one, units).interval for one in draws]
    assert 0.91 <= np.mean([low <= 0.5 <= high for low, high in intervals]) <= 0.99


def test_the_worst_of_many_angles_is_seldom_taken_for_a_real_swing():
    draws, units = means(np.random.default_rng(0).normal(0.5, 0.2, (100, 24, 20)))
    assert np.mean([Swing.of(range(24), one, units).real for one in draws]) <= 0.08


def test_a_small_swing_shows_through_large_differences_between_pictures():
    values = np.random.default_rng(0).uniform(0.1, 0.9, 20) - np.array([[0], [0.03]])
    assert Swing.of([0, 90], *means(values)).real


def grouped(pictures, rule="auto"):
    groups = group_pictures(list(pictures), [thumbnail(picture) for picture in pictures.values()], rule)
    return {group.name: len(group.members) for group in groups}


def test_numbered_frames_that_look_alike_are_one_sequence(aerial_photo):
    frames = {f"clip_{n}_jpg.rf.{n}a7f.jpg": aerial_photo[2 * n : 2 * n + 200, :200] for n in range(8, 12)}
    assert grouped(frames | {"other.jpg": aerial_photo}) == {"clip_*": 4, "other.jpg": 1}
    assert len(grouped(frames, "picture")) == 4


def test_numbered_pictures_that_differ_stay_apart_unless_asked(digits):
    pictures = {f"day/IMG_{n}.jpg": digits.items[n].read() for n in range(6)}
    assert len(grouped(pictures)) == 6
    assert grouped(pictures, "name") == {"day/IMG_*": 6}
    assert grouped(pictures, "folder") == {"day/*": 6}
