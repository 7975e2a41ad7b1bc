import numpy as np
import pytest
from oracles.geometry import made_up
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from eqyolo.data.labels import Labels
from eqyolo.evaluation.evaluate import score_class
from eqyolo.evaluation.matching import Matches, match
from eqyolo.geometry import neighbours


def random_picture(random, objects, guesses):
    """Whole pixels and scores in twentieths make for ties, in IoU and in score."""
    corners = random.integers(0, 90, (objects, 2))
    boxes = np.hstack([corners, corners + random.integers(6, 12, (objects, 2))])
    crowd = random.random(objects) < 0.05
    boxes[crowd, 2:] += 25
    labels = Labels(boxes.astype(np.float32), random.integers(2, size=objects), (None,) * objects, crowd)
    aims = random.integers(max(objects, 1), size=guesses)
    guessed = (boxes[aims] if objects else np.array([0, 0, 9, 9])) + random.choice([0, 0, 0, 1, -1, 2], (guesses, 4))
    classes = np.where(random.random(guesses) < 0.8, labels.classes[aims] if objects else 0, 1)
    return labels, made_up(guessed, np.sort(random.integers(1, 20, guesses))[::-1] / 20, classes)


def pycocotools_precision(pictures):
    def coco(rows):
        data = COCO()
        annotations = [
            {"id": number, "image_id": image, "category_id": int(class_index), "iscrowd": int(crowd), "score": score}
            | {"bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()], "area": 1}
            for number, (image, box, class_index, crowd, score) in enumerate(rows, start=1)
        ]
        images = [{"id": image} for image in range(len(pictures))]
        data.dataset = {"images": images, "categories": [{"id": 0}, {"id": 1}], "annotations": annotations}
        data.createIndex()
        return data

    truths, guesses = [], []
    for image, (labels, found) in enumerate(pictures):
        truths += [(image, *row, 1) for row in zip(labels.boxes, labels.classes, labels.crowd, strict=True)]
        guesses += [(image, found.boxes[i], found.classes[i], False, found.scores[i]) for i in range(len(found))]
    evaluation = COCOeval(coco(truths), coco(guesses), "bbox")
    evaluation.params.maxDets, evaluation.params.areaRng = [10_000], [[0, 1e10]]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][:, :, :, 0, 0]  # threshold, recall, class


@pytest.mark.parametrize("seed", range(4))
def test_ap_is_pycocotools_with_crowds_ties_and_hundreds_of_detections(seed, monkeypatch):
    monkeypatch.setattr(neighbours, "CHUNK", 37)
    random = np.random.default_rng(seed)
    pictures = [random_picture(random, *counts) for counts in ((150, 300), (5, 0), (0, 5), (0, 0), (20, 25))]
    theirs = pycocotools_precision(pictures)
    matches = Matches.joined([match(found, labels) for labels, found in pictures])
    assert matches.excused.any()
    for index in range(2):
        count = sum(int(((labels.classes == index) & ~labels.crowd).sum()) for labels, _ in pictures)
        ours = score_class(matches, index, "", count, 0.25)
        assert (ours.ap50, ours.ap50_95) == pytest.approx((theirs[0, :, index].mean(), theirs[..., index].mean()))


def test_precision_and_recall_count_what_scores_above_the_threshold():
    labels = Labels.of_boxes([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], [0] * 4)
    found = made_up([[0, 0, 10, 10], [1, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]], [0.9, 0.8, 0.7, 0.1])
    scores = score_class(match(found, labels), 0, "a", 4, 0.25)
    assert (scores.precision, scores.recall) == pytest.approx((2 / 3, 1 / 2))
    assert scores.ap50 == pytest.approx((26 + 50 * 3 / 4) / 101)
