import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from eqyolo.audit.run import sampled
from eqyolo.audit.running.records import match_rows
from eqyolo.audit.statistics.bootstrap import Bootstrap
from eqyolo.audit.statistics.groups import Group
from eqyolo.audit.statistics.precision import rank
from eqyolo.data.labels import Labels
from eqyolo.evaluation.evaluate import AP_FLOOR
from eqyolo.evaluation.matching import match
from eqyolo.evaluation.precision import average_precision
from eqyolo.inference.affine import turning


def coco_ap(scenes, class_count):
    """Return pycocotools' AP by IoU threshold and class, for pairs of labels and detections."""

    def entry(image, box, class_index):
        x, y, width, height = map(float, (*box[:2], *(box[2:] - box[:2])))
        return {"image_id": image, "category_id": int(class_index), "bbox": [x, y, width, height], "area": 1}

    truths, answers = [], []
    for image, (labels, found) in enumerate(scenes):
        for box, class_index, crowd in zip(labels.boxes, labels.classes, labels.crowd, strict=True):
            truths.append(entry(image, box, class_index) | {"id": len(truths) + 1, "iscrowd": int(crowd)})
        for box, class_index, score in zip(found.boxes, found.classes, found.scores, strict=True):
            answers.append(entry(image, box, class_index) | {"score": float(score)})
    coco = COCO()
    images, categories = ([{"id": index} for index in range(count)] for count in (len(scenes), class_count))
    coco.dataset = {"info": {}, "images": images, "categories": categories, "annotations": truths}
    coco.createIndex()
    scoring = COCOeval(coco, coco.loadRes(answers), "bbox")
    scoring.params.maxDets, scoring.params.areaRng = [10**6], [[0, 1e12]]
    scoring.evaluate()
    scoring.accumulate()
    return scoring.eval["precision"][..., 0, 0].mean(axis=1)


def random_scenes(detections, objects):
    random = np.random.default_rng(0)
    for _ in range(8):
        corners = random.uniform(0, 300, (objects, 2))
        boxes, classes = np.hstack([corners, corners + random.uniform(15, 40, (objects, 2))]), np.arange(objects) % 2
        guesses = np.tile(boxes, (3, 1)) + random.normal(0, 3, (3 * objects, 4))
        scores = np.sort(random.random(3 * objects))[::-1]
        said = np.tile(classes, 3) ^ (random.random(3 * objects) < 0.2)
        yield Labels(boxes, classes, (None,) * objects, random.random(objects) < 0.1), detections(guesses, scores, said)


def ranked(scenes):
    bootstrap = Bootstrap.over([Group(str(index), (index,)) for index in range(len(scenes))], seed=0)
    counts, chunks = np.zeros((2, len(scenes)), int), []
    for unit, (labels, found) in zip(bootstrap.unit_of, scenes, strict=True):
        counts[:, unit] = np.bincount(labels.classes[~labels.crowd], minlength=2)
        chunks.append(match_rows(match(found, labels)))
        chunks[-1]["unit"] = unit
    return rank(lambda: chunks, counts, bootstrap, 0.25), np.concatenate(chunks), counts, bootstrap


@pytest.mark.parametrize("objects", [6, 60])
def test_ap_counted_in_chunks_is_pycocotools_with_crowds_too(detections, objects):
    scenes = list(random_scenes(detections, objects))
    ranking, expected = ranked(scenes)[0], coco_ap(scenes, 2)
    assert ranking.ap50[:, 0] == pytest.approx(expected[0], abs=1e-9)
    assert ranking.ap50_95 == pytest.approx(expected.mean(axis=0), abs=1e-9)


@pytest.mark.parametrize("objects", [6, 60])
def test_each_resample_is_the_ap_of_its_weighted_pictures(detections, objects):
    ranking, rows, counts, bootstrap = ranked(list(random_scenes(detections, objects)))
    rows = np.sort(rows[rows["class"] == 1], order="score")[::-1]
    for draw, weights in enumerate(bootstrap.weights[:30]):
        counted = weights[rows["unit"]] * (rows["excused"] & 1 == 0)
        slow = average_precision(rows["right"] & 1 > 0, weights @ counts[1], counted)
        assert ranking.ap50[1, draw] == pytest.approx(slow, abs=0.015)


def test_the_audit_gives_pycocotools_ap_of_what_detect_finds(digit_audit, digits, shipped):
    turn = turning((digits.items[0].width, digits.items[0].height), 45)
    scenes = [
        (item.labels.moved(turn), shipped("digits-yolo").detect(item.read(), 45, conf=AP_FLOOR))
        for item in sampled(digits, digit_audit.settings).items
    ]
    expected = coco_ap(scenes, 10)
    expected = expected[:, expected[0] >= 0]
    figures = digit_audit.models[0].at(45)
    assert (figures.ap50.value, figures.ap50_95) == pytest.approx((expected[0].mean(), expected.mean()), abs=1e-6)
