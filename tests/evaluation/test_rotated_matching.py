"""Rotated AP against pycocotools, which is handed Shapely's IoUs in place of its own."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from oracles.detectors import bar
from oracles.geometry import made_up_rotated, polygon_iou
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from eqyolo.data.labels import Labels
from eqyolo.evaluation.evaluate import score_class
from eqyolo.evaluation.matching import GroundTruth, Matches, match, pair_iou
from eqyolo.inference.passes import stack_passes


def scene(random):
    shapes = random.uniform((0, 0, 20, 5, 0), (80, 80, 60, 20, 180), (14, 5))
    classes, picks = random.integers(2, size=14), random.integers(14, size=30)
    guesses = shapes[picks] + random.normal(0, (1, 1, 3, 1, 5), (30, 5))
    labels = replace(Labels.of_outlines([bar(*each) for each in shapes], classes), crowd=random.random(14) < 0.15)
    return made_up_rotated([bar(*each) for each in guesses], np.sort(random.random(30))[::-1], classes[picks]), labels


def coco(rows, pictures):
    result = COCO()
    images, categories = [{"id": index} for index in range(pictures)], [{"id": 0}, {"id": 1}]
    annotations = [row | {"id": index + 1, "area": 1} for index, row in enumerate(rows)]
    result.dataset = {"images": images, "categories": categories, "annotations": annotations}
    result.createIndex()
    return result


class RotatedEval(COCOeval):
    def computeIoU(self, picture, class_index):
        truths, found = self._gts[picture, class_index], self._dts[picture, class_index]
        if not truths or not found:
            return []
        boxes, labels = (np.array([row["corners"] for row in rows]) for rows in (found, truths))
        polygons = shapely.polygons(boxes)[:, None]
        inside = shapely.area(shapely.intersection(polygons, shapely.polygons(labels))) / shapely.area(polygons)
        return np.where([row["iscrowd"] for row in truths], inside, polygon_iou(boxes[:, None], labels))


def test_rotated_ap_is_pycocotools_with_shapelys_iou():
    random = np.random.default_rng(0)
    scenes, truths, guesses = [scene(random) for _ in range(6)], [], []
    for index, (found, labels) in enumerate(scenes):
        for corners, class_index, crowd in zip(labels.outlines, labels.classes, labels.crowd, strict=True):
            truths.append({"image_id": index, "category_id": class_index, "corners": corners, "iscrowd": int(crowd)})
        for corners, class_index, score in zip(found.corners, found.classes, found.scores, strict=True):
            guesses.append({"image_id": index, "category_id": class_index, "corners": corners, "score": score})
    oracle = RotatedEval(coco(truths, 6), coco(guesses, 6), "bbox")
    oracle.evaluate()
    oracle.accumulate()

    targets = [GroundTruth.of(labels, rotated=True) for _, labels in scenes]
    one_by_one = Matches.joined([match(found, truth) for (found, _), truth in zip(scenes, targets, strict=True)])
    stacked = match(stack_passes([found for found, _ in scenes]), GroundTruth.stack(targets))
    for class_index in (0, 1):
        count = sum(row["category_id"] == class_index and not row["iscrowd"] for row in truths)
        expected = oracle.eval["precision"][:, :, class_index, 0, -1]
        assert 0.1 < expected.mean() < expected[0].mean() < 0.95
        for matches in (one_by_one, stacked):
            scores = score_class(matches, class_index, "", count, 0.25)
            assert (scores.ap50, scores.ap50_95) == pytest.approx((expected[0].mean(), expected.mean()))


def test_a_bare_box_among_oriented_labels_is_matched_as_an_upright_box():
    corners = bar(50, 50, 60, 6, 45)
    outlined = Labels.of_outlines([corners, corners], [0, 0])
    targets = GroundTruth.of(replace(outlined, outlines=(corners, None)), rotated=True)
    assert pair_iou(made_up_rotated([corners]), targets, np.zeros(2, int), np.arange(2)) == pytest.approx(1, abs=1e-4)
