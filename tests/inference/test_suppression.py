import numpy as np
import pytest

from eqyolo.inference import suppression


@pytest.mark.parametrize("iou", [0, 0.3, 0.5, 0.7, 1])
def test_comparing_neighbours_alone_leaves_what_opencv_leaves(iou, monkeypatch):
    random = np.random.default_rng(0)
    corners = random.uniform(-50, 400, (2500, 2))
    boxes = np.hstack([corners, corners + np.exp(random.uniform(1, 5, (2500, 2)))])
    classes = random.integers(3, size=2500)
    by_neighbours = suppression.survivors(boxes, classes, iou)
    monkeypatch.setattr(suppression, "FEW", len(boxes))
    assert np.array_equal(by_neighbours, suppression.survivors(boxes, classes, iou))
    assert (len(by_neighbours) < len(boxes)) == (iou < 1)
