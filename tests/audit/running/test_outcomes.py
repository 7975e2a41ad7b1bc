from dataclasses import replace

import numpy as np
import pytest

from eqyolo.audit.running.outcomes import Outcome, object_outcomes
from eqyolo.data.labels import Labels
from eqyolo.evaluation.matching import GroundTruth, match

OBJECT = [100, 100, 140, 140]
NEIGHBOUR = [110, 100, 150, 140]  # overlaps it by 0.6
SMALL = [108, 108, 132, 132]  # overlaps it by 0.36


@pytest.fixture
def judged(detections):
    def judge(labels, *candidates):
        before = detections(*zip(*candidates, strict=True)) if candidates else detections([], [], [])
        found = before.with_nms(0.5)
        strong = before.take(before.scores > 0.25)
        return object_outcomes(found, match(found, labels), strong, GroundTruth.of(labels), 0.25)[0]

    return judge


@pytest.mark.parametrize(
    ("candidates", "outcome", "score"),
    [
        ([(OBJECT, 0.9, 0)], Outcome.FOUND, 0.9),
        ([(OBJECT, 0.9, 1), (OBJECT, 0.3, 0)], Outcome.FOUND, 0.3),
        ([], Outcome.MISSED, 0),
        ([(OBJECT, 0.2, 0)], Outcome.MISSED, 0.2),
        ([(SMALL, 0.2, 0)], Outcome.MISSED, 0.2),
        ([([300, 300, 340, 340], 0.9, 0)], Outcome.MISSED, 0),
        ([(OBJECT, 0.9, 1), (OBJECT, 0.1, 0)], Outcome.WRONG_CLASS, 0.1),
        ([(SMALL, 0.8, 0)], Outcome.POOR_BOX, 0.8),
        ([(OBJECT, 0.9, 1), (SMALL, 0.8, 0)], Outcome.POOR_BOX, 0.8),
    ],
)
def test_one_object_gets_its_outcome_and_the_score_of_its_own_class(judged, candidates, outcome, score):
    (row,) = judged(Labels.of_boxes([OBJECT], [0]), *candidates)
    assert (row["outcome"], row["score"]) == (outcome, pytest.approx(score))


def test_a_right_box_that_loses_to_a_neighbours_is_suppressed(judged):
    result = judged(Labels.of_boxes([OBJECT, NEIGHBOUR], [0, 0]), (NEIGHBOUR, 0.9, 0), (OBJECT, 0.8, 0))
    assert list(result["outcome"]) == [Outcome.SUPPRESSED, Outcome.FOUND]


@pytest.mark.parametrize("neighbours_class", [0, 1])
def test_a_neighbours_own_box_explains_no_failure(judged, neighbours_class):
    result = judged(Labels.of_boxes([OBJECT, NEIGHBOUR], [0, neighbours_class]), (NEIGHBOUR, 0.9, neighbours_class))
    assert list(result["outcome"]) == [Outcome.MISSED, Outcome.FOUND]


def test_a_crowd_has_no_outcome(judged):
    labels = replace(Labels.of_boxes([[0, 0, 50, 50], OBJECT], [0, 0]), crowd=np.array([True, False]))
    assert list(judged(labels, ([0, 0, 50, 50], 0.9, 0))["outcome"]) == [Outcome.MISSED]
