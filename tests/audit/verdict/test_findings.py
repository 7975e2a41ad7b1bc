from dataclasses import replace

import numpy as np
import pytest

from eqyolo.audit.run import audit
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.verdict.findings import worst_under

QUICK = AuditSettings(step=45, remedies=False)


def test_it_finds_the_blindness_of_digits_yolo_and_blames_rotation(digit_audit):
    model, judgement = digit_audit.models[0], digit_audit.judgements[0]
    assert model.upright.ap50.value > 0.8 and model.at(90).ap50.value < 0.5
    assert judgement.finding == "rotation" and judgement.headline.startswith("digits-yolo fails under rotation")
    assert all(abs(model.controls[kind].map50_change.value) < 0.2 for kind in ("shift", "resampling"))
    assert model.unstable and all(one.worst_angle != 0 for one in model.unstable)


def test_digits_eq_has_no_swing_over_quarter_turns_and_leads(digit_audit):
    model = digit_audit.models[1]
    assert model.quarter_swing.size < 0.005 and model.controls["quarter turns"].flipped == 0
    assert model.lead.interval[0] > 0.1
    assert "digits-eq is ahead of digits-yolo" in digit_audit.comparisons[0]


def test_a_perfect_model_is_steady_on_polygons(toy, tmp_path):
    result = audit([toy.model()], toy.data(lying=45), tmp_path, QUICK)
    assert result.judgements[0].finding == "steady" and result.models[0].swing.worst == 1


def test_a_perfect_model_is_not_blamed_for_the_guess_at_a_diagonal_box(toy, tmp_path):
    result = audit([toy.model()], toy.data(lying=45, polygons=False), tmp_path, QUICK)
    model = result.models[0]
    assert model.at(45).ap50.value == 0 and model.at(45).loose_recall.value == 1 and model.poor_box_share == 1
    assert result.judgements[0].finding == "label-rule" and not model.unstable


def test_a_true_loss_is_quoted_where_labels_are_exact(toy, tmp_path):
    model = toy.model(lambda seen: 0 if seen.angle == 180 and seen.number % 3 else 0.9)
    judgement = audit([model], toy.data(lying=45, polygons=False), tmp_path, QUICK).judgements[0]
    assert judgement.finding == "rotation" and "at 180°" in judgement.headline


@pytest.mark.parametrize(
    ("fails", "finding"),
    [
        (lambda seen: seen.angle == 135, "rotation"),
        (lambda seen: seen.angle == 135 and seen.number == 0, "noise"),
        (lambda seen: seen.angle != 0 or seen.shifted, "side-effect"),
        (lambda seen: seen.blurred or seen.angle % 90, "side-effect"),
        (lambda seen: True, "finds-little"),
    ],
)
def test_the_verdict_tells_rotation_from_noise_and_side_effects(toy, tmp_path, fails, finding):
    model = toy.model(lambda seen: 0 if fails(seen) else 0.9)
    assert audit([model], toy.data(), tmp_path, QUICK).judgements[0].finding == finding


def test_scores_that_sink_under_the_threshold_are_found_though_ap_is_steady(toy, tmp_path):
    result = audit([toy.model(lambda seen: 0.1 if seen.angle == 90 else 0.9)], toy.data(), tmp_path, QUICK)
    assert result.models[0].swing.size == 0 and result.judgements[0].finding == "threshold"


def test_test_time_rotation_is_advised_where_it_helps(toy, tmp_path):
    model = toy.model(lambda seen: 0 if seen.angle == 90 else 0.9)
    result = audit([model], toy.data(20), tmp_path, AuditSettings(step=90))
    assert [remedy.map50.value for remedy in result.models[0].remedies[:2]] == [0.75, 1]
    assert "with 4 turns" in result.judgements[0].advice


def test_frames_of_one_video_give_no_interval(toy, tmp_path):
    result = audit([toy.model()], toy.data(4), tmp_path, replace(QUICK, group="name"))
    assert result.models[0].upright.ap50.interval is None and result.models[0].sequences[0].pictures == 4
    assert any("one sequence" in sentence for sentence in result.verdict)


def test_classes_are_matched_by_name_and_one_that_the_data_lacks_is_a_wrong_class(toy, tmp_path):
    model = toy.model(names=("phone", "coach", "van"), said=lambda seen: 0 if seen.angle == 90 else 1)
    result = audit([model], toy.data(2, ("bus", "van", "boat")), tmp_path, replace(QUICK, renames={"coach": "bus"}))
    figures = result.models[0]
    assert figures.upright.ap50.value == 1 and list(figures.class_swings) == ["bus"]
    assert figures.at(90).outcomes[Outcome.WRONG_CLASS] == 2 and figures.confusions[0].predicted == "phone"
    assert "phone" in result.notes[-2] and "boat" in result.notes[-1]


@pytest.mark.parametrize(("weak_at", "advice"), [(90, "at 90°, not upright"), (0, "as few upright as at any angle")])
def test_the_threshold_is_chosen_at_the_worst_angle_which_may_be_upright(toy, tmp_path, weak_at, advice):
    model = toy.model(lambda seen: 0.1 if seen.angle == weak_at else 0.9)
    judgement = audit([model], toy.data(), tmp_path, QUICK).judgements[0]
    assert judgement.finding == "threshold" and advice in judgement.advice


@pytest.mark.parametrize(("group", "finding"), [("auto", "noise"), ("picture", "rotation")])
def test_near_duplicates_with_unnumbered_names_do_not_turn_noise_into_rotation(toy, tmp_path, group, finding):
    def frame(item, seed):
        return np.clip(item.read() + np.random.default_rng(seed).integers(-9, 10, (96, 96, 3)) * (1, 1, 0), 0, 255)

    data, names = toy.data(4), iter(np.random.default_rng(0).permutation(list("abcdefghijklmnopqrstuvwxyzABCDEF")))
    frames = [
        replace(item, name=next(names), read=lambda item=item, seed=seed: frame(item, seed).astype(np.uint8))
        for item in data.items
        for seed in range(8)
    ]
    model = toy.model(lambda seen: 0 if (seen.angle, seen.number) == (90, 0) else 0.9)
    result = audit([model], replace(data, items=frames), tmp_path, replace(QUICK, step=90, group=group))
    assert result.judgements[0].finding == finding and result.data.groups == (4 if group == "auto" else 32)


@pytest.mark.parametrize(("misses_at", "fails_at"), [(None, None), (135, 135), (180, 180)])
def test_a_bar_excuses_the_guess_at_a_diagonal_box_but_no_true_loss(toy, tmp_path, misses_at, fails_at):
    model = toy.model(lambda seen: 0 if seen.angle == misses_at else 0.9)
    result = audit([model], toy.data(2, lying=45, polygons=False), tmp_path, QUICK).models[0]
    worst = worst_under(result, 0.9)
    assert result.at(45).ap50.value == 0 and (worst and worst.trial.angle) == fails_at
