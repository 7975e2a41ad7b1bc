from dataclasses import replace

import pytest

from eqyolo.audit.outcomes import Outcome
from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings

QUICK = AuditSettings(step=45, remedies=False)


def test_it_finds_the_blindness_of_digits_yolo_and_blames_rotation(digit_audit):
    model, judgement = digit_audit.models[0], digit_audit.judgements[0]
    assert model.upright.ap50.value > 0.8 and model.at(90).ap50.value < 0.5
    assert judgement.finding == "rotation" and judgement.headline.startswith("digits-yolo fails under rotation")
    assert all(abs(model.controls[kind].map50_change.value) < 0.15 for kind in ("shift", "resampling"))
    assert model.unstable and all(one.worst_angle != 0 for one in model.unstable)


def test_digits_eq_has_no_swing_over_quarter_turns_and_leads(digit_audit):
    model = digit_audit.models[1]
    assert model.quarter_swing.size < 0.005 and model.controls["quarter turns"].flipped == 0
    assert model.lead.interval[0] > 0.1
    assert "digits-eq is ahead of digits-yolo" in digit_audit.comparisons[0]


def test_a_perfect_model_is_steady_on_polygons(toy, tmp_path):
    result = audit([toy.model(lying=45)], toy.data(lying=45), tmp_path, QUICK)
    assert result.judgements[0].finding == "steady" and result.models[0].swing.worst == 1


def test_a_perfect_model_is_not_blamed_for_the_guess_at_a_diagonal_box(toy, tmp_path):
    result = audit([toy.model(lying=45)], toy.data(lying=45, polygons=False), tmp_path, QUICK)
    model = result.models[0]
    assert model.at(45).ap50.value == 0 and model.at(45).loose_recall.value == 1 and model.poor_box_share == 1
    assert result.judgements[0].finding == "label-rule" and not model.unstable


def test_a_true_loss_is_quoted_where_labels_are_exact(toy, tmp_path):
    model = toy.model(lambda canvas, number: 0 if canvas.angle == 180 and number % 3 else 0.9, lying=45)
    judgement = audit([model], toy.data(lying=45, polygons=False), tmp_path, QUICK).judgements[0]
    assert judgement.finding == "rotation" and "at 180°" in judgement.headline


@pytest.mark.parametrize(
    ("fails", "finding"),
    [
        (lambda canvas, number: canvas.angle == 135, "rotation"),
        (lambda canvas, number: canvas.angle == 135 and number == 0, "noise"),
        (lambda canvas, number: canvas.angle != 0 or any(canvas.shift), "side-effect"),
        (lambda canvas, number: canvas.angle % 90 or canvas.resized.pixels.std() < 70, "side-effect"),  # blurred
        (lambda canvas, number: True, "finds-little"),
    ],
)
def test_the_verdict_tells_rotation_from_noise_and_side_effects(toy, tmp_path, fails, finding):
    model = toy.model(lambda canvas, number: 0 if fails(canvas, number) else 0.9)
    assert audit([model], toy.data(), tmp_path, QUICK).judgements[0].finding == finding


def test_scores_that_sink_under_the_threshold_are_found_though_ap_is_steady(toy, tmp_path):
    result = audit([toy.model(lambda canvas, _: 0.1 if canvas.angle == 90 else 0.9)], toy.data(4), tmp_path, QUICK)
    assert result.models[0].swing.size == 0 and result.judgements[0].finding == "threshold"


def test_test_time_rotation_is_advised_where_it_helps(toy, tmp_path):
    model = toy.model(lambda canvas, _: 0 if canvas.angle == 90 else 0.9)
    result = audit([model], toy.data(4), tmp_path, AuditSettings(step=90))
    assert [remedy.map50.value for remedy in result.models[0].remedies[:2]] == [0.75, 1]
    assert "with 4 turns" in result.judgements[0].advice


def test_frames_of_one_video_give_no_interval(toy, tmp_path):
    result = audit([toy.model()], toy.data(4), tmp_path, replace(QUICK, group="name"))
    assert result.models[0].upright.ap50.interval is None and result.models[0].sequences[0].pictures == 4
    assert any("one sequence" in sentence for sentence in result.verdict)


def test_classes_are_matched_by_name_and_one_that_the_data_lacks_is_a_wrong_class(toy, tmp_path):
    model = toy.model(names=("phone", "coach", "van"), said=lambda canvas: 0 if canvas.angle == 90 else 1)
    result = audit([model], toy.data(2, ("bus", "van", "boat")), tmp_path, replace(QUICK, renames={"coach": "bus"}))
    figures = result.models[0]
    assert figures.upright.ap50.value == 1 and list(figures.class_swings) == ["bus"]
    assert figures.at(90).outcomes[Outcome.WRONG_CLASS] == 2 and figures.confusions[0].said == "phone"
    assert "phone" in result.notes[0] and "boat" in result.notes[1]
