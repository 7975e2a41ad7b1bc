import numpy as np
import pytest

from eqyolo import EqyoloError
from eqyolo.data.digits import INK_THRESHOLD, glyphs, od_mnist
from eqyolo.inference.affine import transform, turning


def test_no_digit_is_in_two_splits():
    splits = [{digit.tobytes() for digit in glyphs(split).reshape(-1, 28, 28)} for split in ("train", "val", "test")]
    assert [len(split) for split in splits] == [3600, 400, 1000]
    assert len(set.union(*splits)) == 5000


def test_the_test_scenes_show_each_class_a_hundred_times():
    items = od_mnist("test").items
    assert {item.read().shape for item in items} == {(134, 134, 3)}
    assert np.bincount(np.concatenate([item.labels.classes for item in items])).tolist() == [100] * 10


def test_scenes_follow_their_seed():
    first, again, other = (od_mnist("val", seed).items[3].read() for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("angle", [0, 90, 45, 200])
def test_boxes_hold_all_the_ink_and_are_tight_on_it(angle):
    matrix = turning((134, 134), angle)
    for item in od_mnist("val").items[:20]:
        ink = np.argwhere(item.read()[..., 0] >= INK_THRESHOLD)[:, ::-1]
        owned = [((ink >= box[:2]) & (ink < box[2:])).all(axis=1) for box in item.labels.boxes]
        assert (np.sum(owned, axis=0) == 1).all()
        for own, box in zip(owned, item.labels.moved(matrix).boxes, strict=True):
            corners = transform(matrix, (ink[own, None] + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).reshape(-1, 2))
            np.testing.assert_allclose([*corners.min(axis=0), *corners.max(axis=0)], box, atol=1e-3)


def test_an_unknown_split_is_refused():
    with pytest.raises(EqyoloError, match="train, val, test"):
        od_mnist("valid")
