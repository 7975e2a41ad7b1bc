from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from oracles.geometry import largest_gaps

from eqyolo.audit.running import trials
from eqyolo.audit.running.models import distinct_names, prepare_models
from eqyolo.audit.running.passes import start_passes
from eqyolo.audit.running.trials import RESAMPLED, SHIFTED, Plan, Trial
from eqyolo.audit.settings import AuditSettings
from eqyolo.inference.canvas import Resized


def answers(model, data, settings):
    audited, picture = prepare_models([model], data, settings)[0], data.items[0].read()
    with ThreadPoolExecutor(2) as pool:
        passes = start_passes(audited, picture, Plan.of(settings), settings, pool, lambda: None)
        return {answer.trial: answer for answer in passes.outputs}


@pytest.mark.parametrize(("step", "angles", "extra"), [(15, 24, 0), (45, 8, 0), (90, 4, 4), (30, 12, 12), (50, 8, 22)])
def test_test_time_rotation_reuses_the_passes_of_other_angles(step, angles, extra):
    plan = Plan.of(AuditSettings(step=step))
    assert len(plan.turned) == angles
    assert len(plan.passes) - angles - 3 <= extra


def test_every_angle_is_a_real_pass_and_none_is_run_twice(toy):
    seen, settings, data = [], AuditSettings(step=45), toy.data(1)
    model = toy.model(lambda one: seen.append((one.angle, one.shifted, one.blurred and not one.angle % 90)) or 0.9)
    model.detect(data.items[0].read())
    seen.clear()
    answers(model, data, settings)
    turns = [(angle, False, False) for angle in range(0, 360, 45)]
    assert sorted(seen) == sorted([*turns, (0, True, False), (0, True, False), (0, False, True)])


def test_the_remedies_equal_detect_with_turns_and_pay_for_all_their_passes(shipped, digits):
    model, picture, settings = shipped("digits-yolo"), digits.items[0].read(), AuditSettings(step=90)
    by_trial = answers(model, digits, settings)
    for turns in (4, 8):
        answer, expected = by_trial[Trial(270, turns=turns)], model.detect(picture, 270, conf=0.05, turns=turns)
        found = answer.found.take(answer.found.scores > 0.05)
        assert len(expected) and list(found) == list(expected)
        assert answer.seconds > sum(by_trial[Trial(angle)].seconds for angle in (0, 90, 180, 270))


@pytest.mark.parametrize(("size", "scale"), [((134, 134), None), ((133, 90), None), ((101, 134), 1.3)])
def test_batches_and_shared_drawings_give_what_detect_gives_at_each_angle(shipped, digits, size, scale):
    model, picture = shipped("digits-yolo"), digits.items[0].read()[: size[1], : size[0]].copy()
    data = replace(digits, items=[replace(digits.items[0], read=lambda: picture)])
    for trial, answer in answers(model, data, AuditSettings(step=30, scale=scale)).items():
        if trial.condition not in ("turn", "8 turns"):
            continue
        expected = model.detect(picture, trial.angle, scale, conf=0.03, turns=trial.turns)
        found = answer.found.take(answer.found.scores > 0.03)
        assert len(expected) and found.size == expected.size
        assert max(largest_gaps(found, expected.boxes, expected.scores, expected.classes)) < 1e-3


def test_the_shift_control_resamples_nothing_and_cuts_nothing_off():
    picture = np.random.default_rng(0).integers(1, 256, (64, 96, 3), np.uint8)
    for trial in SHIFTED:
        canvas = trial.canvas(Resized.of(picture, 1, fill=0))
        pixels = np.round(canvas.render(canvas.whole) * 255)
        assert np.array_equal(pixels[pixels > 0], picture.ravel())


def test_the_resampling_control_blurs_but_moves_nothing_and_has_no_seams(monkeypatch):
    monkeypatch.setattr(trials, "RESAMPLING_BLOCK", 40)
    picture = cv2.GaussianBlur(np.random.default_rng(0).integers(256, size=(70, 101, 3), dtype=np.uint8), (0, 0), 1.5)
    change = np.abs(RESAMPLED.canvas(Resized.of(picture, 1, fill=128)).resized.pixels.astype(int) - picture)
    assert 0 < change[3:-3, 3:-3].max() <= 8
    assert change.mean() < np.abs(np.diff(picture.astype(int), axis=1)).mean() / 3


def test_models_of_one_name_are_told_apart():
    sources = ["runs/a/weights/best.pt", "runs/b/weights/best.pt", "digits-eq", "digits-eq", "hf://me/cars/last.pt"]
    assert distinct_names(sources) == [
        "a/weights/best.pt",
        "b/weights/best.pt",
        "digits-eq",
        "digits-eq (2)",
        "last.pt",
    ]
