import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.geometry import greedy_nms, polygon_iou

from eqyolo.geometry import nms as module
from eqyolo.geometry.boxes import box_iou
from eqyolo.geometry.decode import rectangle_corners
from eqyolo.geometry.nms import fast_nms_probiou, nms, rotated_nms
from eqyolo.geometry.rotated import boxes_to_corners, corners_to_boxes, rotated_iou

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
thresholds = st.sampled_from([0.3, 0.5, 0.7]) | st.floats(0.01, 0.99)


def clusters(seed, count, extent=80):
    """Return rectangles as a detector gives them, several on each object, with their classes."""
    random = np.random.default_rng(seed)
    objects = random.uniform((0, 0, 8, 4, 0), (extent, extent, 60, 20, np.pi), (count // 8 + 1, 5))
    shapes = objects[random.integers(len(objects), size=count)] + random.normal(0, (2, 2, 1, 0.5, 0.1), (count, 5))
    return rectangle_corners(shapes), random.integers(2, size=count)


crowds = st.builds(clusters, st.integers(0, 10**6), st.integers(0, 150))


@seeded
@given(crowds, thresholds)
def test_nms_is_the_greedy_rule_within_each_class(crowd, threshold):
    corners, classes = crowd
    boxes = corners_to_boxes(corners)
    expected = greedy_nms(box_iou(boxes[:, None], boxes), classes, threshold)
    assert nms(boxes, classes, threshold).tolist() == expected
    assert rotated_nms(boxes_to_corners(boxes), classes, threshold).tolist() == expected
    kept = rotated_nms(corners, classes, threshold)
    assert kept.tolist() == greedy_nms(rotated_iou(corners[:, None], corners), classes, threshold)
    assert len(rotated_nms(corners[kept], classes[kept], threshold)) == len(kept)


@pytest.mark.parametrize("iou", [0.1, 0.5, 0.7])
def test_lazy_rounds_leave_what_shapely_leaves(iou, monkeypatch):
    monkeypatch.setattr(module, "FEW_PAIRS", 0)
    corners, classes = clusters(0, 100)
    expected = greedy_nms(polygon_iou(corners[:, None], corners), classes, iou)
    assert rotated_nms(corners, classes, iou).tolist() == expected and len(expected) < 90


@pytest.mark.parametrize("iou", [0, 0.3, 0.5, 0.7, 1])
def test_comparing_neighbours_alone_leaves_what_opencv_leaves(iou, monkeypatch):
    corners, classes = clusters(0, 2500, 400)
    boxes = corners_to_boxes(corners)
    by_neighbours = nms(boxes, classes, iou)
    monkeypatch.setattr(module, "FEW", len(boxes))
    assert np.array_equal(by_neighbours, nms(boxes, classes, iou))
    assert (len(by_neighbours) < len(boxes)) == (iou < 1)


def test_the_ious_computed_grow_with_the_number_of_boxes(monkeypatch):
    counts = []
    monkeypatch.setattr(module, "rotated_iou", lambda *pairs: counts.append(len(pairs[0])) or rotated_iou(*pairs))
    rotated_nms(*clusters(0, 20_000, 2000), 0.5)
    assert sum(counts) < 3 * 20_000


@seeded
@given(crowds, thresholds)
def test_fast_nms_follows_probious_definition_and_leaves_nothing_for_exact_nms(crowd, threshold):
    corners, classes = crowd
    means = corners.mean(axis=1)
    spokes = corners - means[:, None]
    covariances = spokes.transpose(0, 2, 1) @ spokes / 12  # of a uniform rectangle
    apart, mixed, own = means[:, None] - means, (covariances[:, None] + covariances) / 2, np.linalg.det(covariances)
    distance = np.einsum("abi,abij,abj->ab", apart, np.linalg.inv(mixed), apart) / 8
    distance += np.log(np.linalg.det(mixed) / np.sqrt(own[:, None] * own)) / 2
    over = (1 - np.sqrt(np.abs(1 - np.exp(-distance))) > threshold) & (classes[:, None] == classes)
    kept = fast_nms_probiou(corners, classes, threshold)
    assert kept.tolist() == np.flatnonzero(~np.triu(over, 1).any(axis=0)).tolist()
    if threshold >= 0.3:
        assert len(rotated_nms(corners[kept], classes[kept], threshold)) == len(kept)
