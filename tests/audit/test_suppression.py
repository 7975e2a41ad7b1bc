import numpy as np
import pytest

from eqyolo.audit.suppression import ManyDetections


@pytest.mark.parametrize("iou", [0, 0.3, 0.5, 0.7, 1])
def test_comparing_neighbours_keeps_what_comparing_all_pairs_does(detections, iou):
    random = np.random.default_rng(0)
    corners, sizes = random.uniform(-50, 300, (2000, 2)), random.lognormal(3.3, 0.6, (2000, 2))
    found = detections(np.hstack([corners, corners + sizes]), np.linspace(1, 0, 2000), random.integers(2, size=2000))
    assert np.array_equal(ManyDetections(**vars(found)).survivors(iou), found.survivors(iou))
