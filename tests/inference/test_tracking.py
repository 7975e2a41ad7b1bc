import numpy as np
from oracles.detectors import bar
from oracles.geometry import made_up, made_up_rotated

from eqyolo.inference.affine import transform, turning
from eqyolo.inference.tracking import changes


def test_objects_are_kept_relabelled_lost_or_gained():
    before = made_up([[10, 10, 30, 20], [50, 10, 70, 30], [10, 60, 30, 80]], size=(100, 100))
    now = made_up([[10, 30, 30, 50], [10, 70, 20, 90], [70, 5, 90, 25], [10, 31, 30, 50]], classes=[1, 0, 0, 2])
    result = changes(before, now, turning((100, 100), 90))
    assert result.changes == ["relabelled", "kept", "gained", "second guess"]
    assert result.former_labels == ["a", "a", None, None]
    np.testing.assert_allclose(result.lost.boxes, [[60, 70, 80, 90]])


def test_a_long_object_is_kept_though_its_box_changes_shape():
    before, now = made_up([[20, 45, 80, 55]], size=(100, 100)), made_up([[46, 46, 96, 96]])
    assert changes(before, now, turning((100, 100), 45)).changes == ["kept"]


def test_an_object_has_one_successor_the_nearest():
    now = made_up([[15, 10, 35, 30], [9, 10, 29, 30]])
    assert changes(made_up([[10, 10, 30, 30]]), now, np.eye(3)).changes == ["gained", "kept"]


def test_either_side_may_be_empty():
    one, none = made_up([[10, 10, 30, 30]]), made_up([])
    assert changes(none, one, np.eye(3)).changes == ["gained"]
    assert len(changes(one, none, np.eye(3)).lost) == 1


def test_eq_yolo_keeps_every_digit_through_a_quarter_turn(shipped, digit_scene):
    before, now = (shipped("digits-eq").detect(digit_scene.read(), angle) for angle in (0, 90))
    result = changes(before, now, turning((134, 134), 90))
    assert result.changes.count("kept") >= 4 and not len(result.lost) and "gained" not in result.changes


def test_rotated_neighbours_on_a_diagonal_are_told_apart():
    """Their upright boxes nearly coincide."""
    first, second, turn = bar(50, 50, 60, 4, 45), bar(54, 54, 60, 4, 45), turning((100, 100), 90)
    result = changes(made_up_rotated([first]), made_up_rotated([transform(turn, second)]), turn)
    assert result.changes == ["gained"]
    np.testing.assert_allclose(result.lost.corners, [transform(turn, first)])
    both = made_up_rotated(transform(turn, np.stack([second, first])), classes=[1, 0])
    assert changes(made_up_rotated([first]), both, turn).changes == ["gained", "kept"]
