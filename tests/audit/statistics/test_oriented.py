import csv
import json
from dataclasses import replace

import pytest
from shapely import Polygon, affinity

from eqyolo import wrap
from eqyolo.audit.run import audit
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.settings import AuditSettings

QUICK = AuditSettings(step=45, remedies=False)


def every_way(number):
    return 15 * number % 180


@pytest.mark.parametrize("tilt", [5, 12, 20])
def test_ap_follows_shapelys_rotated_iou_at_every_angle(toy, tmp_path, tilt):
    truth = Polygon(toy.truth().outlines[0])
    tilted = affinity.rotate(truth, tilt)
    iou = truth.intersection(tilted).area / truth.union(tilted).area
    passed = sum(iou >= threshold / 100 for threshold in range(50, 100, 5)) / 10
    model = audit([toy.model(tilt=lambda seen: tilt)], toy.data(2, lying=30), tmp_path, QUICK).models[0]
    assert model.iou_type == "rotated" and model.upright_boxes is None
    assert [at.overall.ap50_95 for at in model.angles] == pytest.approx([passed] * 8)
    assert model.upright.outcomes[Outcome.FOUND if passed else Outcome.POOR_BOX] == 2
    assert [at.overall.axis_error.value for at in model.angles] == pytest.approx([tilt] * 8, abs=0.01)


def test_a_failure_at_one_heading_is_found_though_every_angle_fares_alike(toy, tmp_path):
    model = toy.model(lambda seen: 0 if seen.heading == 135 else 0.9, tilt=lambda seen: 0)
    result = audit([model], toy.data(12, lying=every_way), tmp_path, replace(QUICK, step=15))
    axes, judgement = result.models[0].axes, result.judgements[0]
    assert result.models[0].swing.size < 1e-9 and judgement.finding == "heading"
    assert [(one.heading, one.cases, one.recall.value) for one in axes.headings] == [
        (heading, 24, heading != 135) for heading in range(0, 180, 15)
    ]
    assert "0% of those at 135°" in judgement.headline


def test_the_axis_error_by_heading_is_in_the_verdict_the_json_and_the_csv(toy, tmp_path):
    model = toy.model(tilt=lambda seen: -9 if seen.heading == 45 else 1)
    result = audit([model], toy.data(6, lying=lambda number: 45 * (number % 4)), tmp_path, QUICK)
    assert result.judgements[0].finding == "heading" and "9.0° for objects that lie at 45°" in result.verdict[0]
    stored = json.loads(result.files[1].read_text())["models"][0]
    with result.files[2].open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["condition"] == "heading"]
    expected = pytest.approx({0: 1, 45: 9, 90: 1, 135: 1}, abs=0.01)
    assert {one["heading"]: one["axis_error"] for one in stored["axes"]["headings"]} == expected
    assert {float(row["angle"]): float(row["axis_error"]) for row in rows} == expected
    assert stored["angles"][0]["axis_error"] == pytest.approx((2 * 9 + 4 * 1) / 6, abs=0.01)
    assert stored["iou_type"] == rows[0]["iou_type"] == "rotated"


def test_a_near_square_object_has_no_axis(toy, tmp_path):
    result = audit([toy.model(tilt=lambda seen: 90, width=55)], toy.data(3, width=55), tmp_path, QUICK)
    axes = result.models[0].axes
    assert (axes.objects, axes.error, axes.headings, result.judgements[0].finding) == (0, None, (), "steady")


@pytest.mark.parametrize("order", [1, -1])
def test_an_oriented_and_an_upright_model_are_compared_by_upright_boxes(toy, tmp_path, order):
    models = [toy.model(tilt=lambda seen: 20, name="oriented"), toy.model(name="upright")][::order]
    result = audit(models, toy.data(3, lying=35), tmp_path, replace(QUICK, step=90))
    oriented, upright = result.models[::order]
    assert (oriented.mean_map50.value, oriented.upright_boxes.mean_map50.value, upright.mean_map50.value) == (0, 1, 1)
    assert result.models[1].lead.value == 0 and "both scored by upright boxes" in result.comparisons[0]


def test_on_upright_labels_an_oriented_model_is_scored_by_upright_boxes_and_told_so(toy, tmp_path):
    result = audit([toy.model(tilt=lambda seen: 0)], toy.data(2, polygons=False), tmp_path, AuditSettings(step=90))
    assert (result.models[0].iou_type, result.models[0].axes, result.models[0].swing.worst) == ("upright", None, 1)
    assert "labels are not oriented" in result.notes[-1]


def test_without_labels_an_oriented_model_is_held_to_its_own_rotated_boxes(toy, tmp_path):
    model, data = toy.model(tilt=lambda seen: 30 * (seen.angle == 90)), replace(toy.data(2, lying=30), labelled=False)
    result = audit([model], data, tmp_path, QUICK).models[0]
    assert [at.overall.ap50.value for at in result.angles[:3]] == [1, 1, 0] and result.box_only == 0
    assert result.at(90).axis_error.value == pytest.approx(30, abs=0.01) and result.unstable[0].worst_angle == 90


def test_test_time_rotation_keeps_boxes_oriented(toy, tmp_path):
    model = toy.model(lambda seen: 0 if seen.angle == 90 else 0.9, tilt=lambda seen: 0)
    result = audit([model], toy.data(2, lying=40), tmp_path, AuditSettings(step=90)).models[0]
    assert [remedy.map50.value for remedy in result.remedies] == [0.75, 1, 1]
    assert result.trials[-1].overall.axis_error.value < 0.1


def test_a_function_that_first_shows_its_corners_in_a_turned_picture_is_still_audited(toy, tmp_path):
    def predict(rgb):
        return ([[[30, 40], [70, 40], [70, 55], [30, 55]]], [0.9], [0]) if 96 < len(rgb) < 200 else ([], [], [])

    result = audit([wrap(predict, ["bus"])], toy.data(2), tmp_path, AuditSettings(step=45))
    assert result.models[0].iou_type == "rotated" and result.models[0].at(45).false_alarms == 2
