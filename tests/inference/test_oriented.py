import cv2
import numpy as np
import pytest
from oracles.geometry import made_up

from eqyolo import EqyoloError, oriented_corners
from eqyolo.inference import oriented
from eqyolo.inference.oriented import obb_label_text, octagon_corners, within_picture

DIRECTIONS = np.array([[np.cos(angle), -np.sin(angle)] for angle in np.radians(45 * np.arange(8))])


def rectangle(centre, length, width, angle):
    return cv2.boxPoints((centre, (length, width), -angle)).astype(float)


def vehicle(centre, length, width, angle, size=(100, 100)):
    """Return the detection of a rectangle with rounded corners, by how far it extends in each direction."""
    radius = oriented.ROUNDING * width
    core = rectangle(centre, length - 2 * radius, width - 2 * radius, angle)
    return made_up([[0, 0, 1, 1]], size=size, octagons=(core @ DIRECTIONS.T).max(axis=0)[None] + radius)


def rotated_iou(first, second):
    first, second = np.float32(first), np.float32(second)
    shared = cv2.intersectConvexConvex(first, second)[0]
    return shared / (cv2.contourArea(first) + cv2.contourArea(second) - shared)


def test_the_fit_finds_a_made_up_vehicle_at_any_angle():
    random = np.random.default_rng(0)
    for angle in [0, 45, 90, 135, *random.uniform(0, 180, 40)]:
        shape = tuple(random.uniform(0, 500, 2)), random.uniform(22, 60), random.uniform(8, 14), angle
        (corners,) = oriented_corners(vehicle(*shape))
        assert rotated_iou(corners, rectangle(*shape)) > 0.9


def test_the_octagon_of_a_disc_is_regular():
    (corners,) = octagon_corners(made_up([[0, 0, 1, 1]], octagons=DIRECTIONS[None] @ [30, 20] + 10))
    np.testing.assert_allclose(np.linalg.norm(corners - [30, 20], axis=1), 10 / np.cos(np.pi / 8))


def test_a_rectangle_over_the_edge_keeps_its_axis_and_right_angles():
    random = np.random.default_rng(0)
    for angle in [0, 90, *random.uniform(0, 180, 200)]:
        whole = rectangle(tuple(random.uniform(1, (49, 39))), 26, 11, angle)
        kept = within_picture(whole, (50, 40))
        assert (kept > -1e-6).all() and (kept < np.array([50, 40]) + 1e-6).all()
        sides, former = (np.roll(each, -1, axis=0) - each for each in (kept, whole))
        shares = np.linalg.norm(sides, axis=1) / np.linalg.norm(former, axis=1)
        np.testing.assert_allclose(sides, former * shares[:, None], atol=1e-4)
        assert (shares > 0).all() and all(
            cv2.pointPolygonTest(np.float32(whole), point, True) > -1e-3 for point in kept
        )


def test_a_rectangle_loses_no_more_than_it_must():
    inside = rectangle((25, 20), 26, 11, 30)
    assert np.array_equal(within_picture(inside, (50, 40)), inside)
    assert cv2.contourArea(np.float32(within_picture(rectangle((3, 20), 26, 10, 0), (50, 40)))) == pytest.approx(160)
    poking = inside - [inside[:, 0].min() + 1, 0]
    assert rotated_iou(within_picture(poking, (50, 40)), poking) > 0.95
    assert within_picture(inside - [60, 0], (50, 40)) is None


def test_labels_found_at_an_angle_are_those_of_the_stored_picture():
    turned = vehicle((20, 70), 30, 10, 90, size=(50, 100))  # (30, 20) in a 100×50 picture, a quarter turn on
    class_index, *fractions = obb_label_text(turned, (100, 50), 90).split()
    corners = np.array(fractions, float).reshape(4, 2) * (100, 50)
    assert class_index == "0" and rotated_iou(corners, rectangle((30, 20), 30, 10, 0)) > 0.99


@pytest.mark.parametrize("scale", [1, 1.2])
def test_a_real_octagon_holds_the_upright_box_and_its_fit_turns_with_the_picture(shipped, digit_scene, scale):
    picture = np.pad(digit_scene.read(), [(8, 8), (8, 8), (0, 0)])
    found, turned = (shipped("digits-eq").detect(picture, angle, scale).take(slice(3)) for angle in (0, 90))
    np.testing.assert_allclose(found.octagons[:, [4, 2, 0, 6]] * [-1, -1, 1, 1], found.boxes, atol=1e-3)
    for corners, turned_corners in zip(oriented_corners(found), oriented_corners(turned), strict=True):
        assert rotated_iou(np.stack([corners[:, 1], 150 - corners[:, 0]], axis=1), turned_corners) > 0.99


def test_a_model_without_orientations_says_why(shipped, digit_scene):
    with pytest.raises(EqyoloError, match="eight distances"):
        oriented_corners(shipped("digits-yolo").detect(digit_scene.read()))
