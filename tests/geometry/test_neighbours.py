import numpy as np
import pytest

from eqyolo.geometry import neighbours as module
from eqyolo.geometry.neighbours import neighbours, neighbours_between


def scattered(random, count):
    """On whole pixels, so that many edges meet; from dots to boxes that span the picture."""
    corners = random.integers(-40, 300, (count, 2))
    sizes = np.exp(random.uniform(0, 6, (count, 2)) * random.random((count, 1))).round()
    return np.hstack([corners, corners + sizes]), random.integers(3, size=count)


def every_pair(first, first_groups, second, second_groups):
    touch = ((first[:, None, :2] < second[:, 2:]) & (second[:, :2] < first[:, None, 2:])).all(axis=-1)
    return np.argwhere(touch & (first_groups[:, None] == second_groups)).tolist()


@pytest.mark.parametrize("counts", [(0, 0), (0, 5), (1, 0), (1, 1), (2, 300), (400, 250)])
@pytest.mark.parametrize("seed", range(3))
def test_each_touching_pair_of_one_group_is_found_once(counts, seed, monkeypatch):
    monkeypatch.setattr(module, "CHUNK", 97)
    random = np.random.default_rng(seed)
    first, second = (scattered(random, count) for count in counts)

    def test(one, other):
        return (one + other) % 5 > 0

    between = np.column_stack(neighbours_between(*first, *second, test)).tolist()
    assert sorted(between) == [pair for pair in every_pair(*first, *second) if test(*pair)]
    among = np.sort(np.column_stack(neighbours(*first, test))).tolist()
    assert sorted(among) == [pair for pair in every_pair(*first, *first) if pair[0] < pair[1] and test(*pair)]
