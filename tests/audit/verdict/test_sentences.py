"""Whatever was measured, the verdict agrees with the numbers and with itself."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from eqyolo.audit.results import AuditedData, AxisResult, ModelResult
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.statistics.bootstrap import AxisSwing, Estimate, Swing
from eqyolo.audit.statistics.counts import Scores
from eqyolo.audit.statistics.table import ScoreTable
from eqyolo.audit.verdict.overall import caveats, comparisons
from eqyolo.audit.verdict.sentences import judge

FALLS = re.compile(r"(?:falls|take it) from (\d\.\d\d) at ([\d.]+)° to (\d\.\d\d) at ([\d.]+)°")
CHANGE = re.compile(r"by ([+−]?\d\.\d\d)")
OBJECTS = 100  # of each class
DEPTHS = (0, 0, 0, 0.01, 0.03, 0.08, 0.2, 0.6)


def measured(seed):
    """Return a model's results, from made-up scores with every kind of dip and noise."""
    random = np.random.default_rng(seed)
    plan = Plan.of(AuditSettings(step=random.choice([30, 45, 45, 60, 90, 120, 180]), remedies=random.random() < 0.5))
    units, classes, spread = random.choice([1, 3, 12]), random.choice([1, 2, 5]), random.choice([0, 0.003, 0.03, 0.1])
    weak = random.choice([trial.angle for trial in plan.turned])

    def metric():
        level, (at_one, oblique, shift, blur, in_class) = random.choice([0.05, 0.6, 1, 1]), random.choice(DEPTHS, 5)
        gain, values = random.choice([0, 0.5, 1]), {}
        for trial in plan.trials:
            dip = (at_one + in_class * (np.arange(classes) == 0)) * (trial.angle == weak) + oblique * trial.oblique
            dip = dip * (1 - gain * (trial.turns > 1)) + shift * any(trial.shift) + blur * trial.resampled
            noise = spread * random.normal(size=40) * (np.arange(40) > 0)
            values[trial] = (level - dip).clip(0, 1)[:, None] + noise
        return values

    ap50, loose, poor = metric(), metric(), random.choice([0, 0.2])
    scores = {}
    for trial in plan.trials:
        seen = (OBJECTS * loose[trial][:, 0]).round().astype(int)
        boxed = (seen * poor * trial.oblique).astype(int)
        outcomes = np.stack([seen - boxed, OBJECTS - seen, 0 * seen, boxed, 0 * seen], axis=1)
        draws = ap50[trial], loose[trial], loose[trial], loose[trial], None, ap50[trial][:, 0]
        scores[trial] = Scores(*draws, outcomes, random.integers(50, size=classes), 0, Counter(), 0.01)
    labels = np.full((classes, units), OBJECTS / units)
    table = ScoreTable(plan, scores, [f"class {n}" for n in range(classes)], range(classes), labels)
    quarters, turned = [trial for trial in plan.turned if not trial.oblique], plan.turned
    errors = [AxisSwing(0, 2, 45, 2 + random.choice([0, 2, 12]), 1) for _ in range(2)]
    recall = Swing(0, 0.9, 135, 0.9 - random.choice(DEPTHS), 0.05)
    axes = AxisResult(OBJECTS, Estimate(random.choice([3, 11]), None), errors[0], (), errors[1], recall)
    rotated = random.random() < 0.3
    return ModelResult(
        *("m", "m", "", "", "It finds cars.", None, 0.5, "rotated" if rotated else "upright"),
        box_only=0 if rotated else random.choice([0, 1]),
        units=units,
        trials=tuple(map(table.trial_result, plan.trials)),
        mean_map50=table.map50(turned),
        lead=None,
        swing=table.swing("ap50", turned),
        quarter_swing=table.swing("ap50", quarters) if len(quarters) > 1 else None,
        loose_swing=table.swing("loose_recall", turned),
        class_swings=table.class_swings(),
        poor_box_share=table.poor_box_share(),
        controls=table.controls(),
        remedies=table.remedies(),
        axes=axes if rotated else None,
    )


def check(model):
    judgement = judge(model, labelled=True)
    text, angles = " ".join(judgement.sentences), [at.trial.angle for at in model.angles]
    assert "--" not in text and "nan" not in text and "None" not in text
    for best, best_angle, worst, worst_angle in FALLS.findall(text):
        assert float(best) > float(worst) and best_angle != worst_angle
    assert not re.search(r"from (\S+) at \S+ to \1 ", text) or judgement.finding == "noise"
    if "quarter turns" in text.lower():
        assert 90 in angles or 270 in angles
    if "no remedy" in text or "Nothing here calls for" in text:
        assert not re.search(r"falls|loses|but by|rain with|goes from", text) and angles[1] <= 45
    if "needs no remedy" in text:
        assert "unseen" not in text
    if "before you act" in text:
        assert not re.search(r"falls|beyond noise", text)
    if "no clear swing" in text or "cannot tell from noise" in text:
        assert not model.swing.real and "mAP50 falls" not in text
    if "is steady" in text:
        assert model.swing.size < 0.02 and ("falls most" in text) == ("not in every class" in text)
    if "no swing over" in text:
        assert not re.search(r"take it from|over \w+ turns (rotated )?mAP50 falls", text)
    if not (quoted := FALLS.search(judgement.headline)):
        return judgement.finding

    best, best_angle, worst, worst_angle = map(float, quoted.groups())
    metric = "loose_recall" if "share" in judgement.headline else "ap50"
    for value, angle in ((best, best_angle), (worst, worst_angle)):
        assert abs(getattr(model.at(angle), metric).value - value) < 0.0051
    if "not upright" in text or "fails under rotation" in text:
        assert worst_angle != 0
    if "not upright" in text:
        assert f"threshold at {worst_angle:g}°" in text
    if "no swing over" in text:
        assert best_angle % 90 or worst_angle % 90
    if "loses at oblique angles, but" in text:
        assert worst_angle % 90 and "that guess, falls" not in text
    if judgement.finding in ("rotation", "side-effect"):
        strongest = max(abs(float(one.replace("−", "-"))) for one in CHANGE.findall(judgement.reasons[0]))
        gap = 2 * strongest - (best - worst)
        assert gap < 0.021 if "the turn itself" in text else gap > -0.021
    if holds := re.search(r"within 0.05 of its best only at (.*?)\. ", text):
        assert f" {worst_angle:g}°" not in f" {holds[1]}" and f"{best_angle:g}°" in holds[1]
    if lifts := re.search(r"lifts .*? from (\S+) to (\S+),", text):
        assert float(lifts[2]) > float(lifts[1])
        short = re.search(r"short of its best, (\S+):", text)
        assert not short or float(short[1]) > float(lifts[2])
    return judgement.finding


def test_the_verdict_never_contradicts_itself():
    findings = set()

    @settings(max_examples=250, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, 2**32))
    def holds(seed):
        findings.add(check(measured(seed)))

    holds()
    assert len(findings) >= 7  # of 8: the made-up results reach nearly every branch


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.floats(-0.5, 0.5), st.none() | st.floats(0, 0.3))
def test_a_comparison_agrees_with_its_interval(lead, margin):
    first = measured(0)
    other = replace(first, lead=Estimate(lead, None if margin is None else (lead - margin, lead + margin)))
    (sentence,) = comparisons([first, other], labelled=True)
    if "ahead of" in sentence or "behind" in sentence:
        assert (lead > 0) == ("ahead of" in sentence) and abs(lead) > (margin or 0)
    elif "not clearly apart" in sentence:
        assert margin is None or abs(lead) <= margin
    else:
        assert abs(lead) < 0.02


def test_the_caveats_say_which_model_has_no_intervals():
    models = [replace(measured(0), name=name, units=units) for name, units in (("a", 1), ("b", 3))]
    lines = caveats(models, AuditedData("data", "all", True, 40, 40, 40, 0, ()))
    assert "no intervals for a," in lines[0] and "other intervals rest on only 3 independent pictures" in lines[1]
