"""The benchmark's method and output. No test here depends on how long anything takes."""

import json

import pytest

from eqyolo.bench import comparisons, survey, timing
from eqyolo.figures.views.catalogue import VIEWS


def test_the_sides_take_turns_at_going_first_and_the_ratio_is_the_rounds_median(monkeypatch):
    order, seconds = [], {"own": [9, 9, 1, 4, 6], "other": [1, 1, 2, 1, 2]}
    monkeypatch.setattr(timing, "seconds_of", lambda work: seconds[work()].pop(0))
    own, other = (lambda side=side: order.append(side) or side for side in seconds)
    assert timing.take_turns("a", own, "b", other, 3) == timing.Comparison("a", "b", 4000, 2000, 3)
    assert order[::2] == ["own", "other", "own", "other", "own"]


def test_every_part_runs_and_the_layers_add_up_to_the_model(cli, shipped, monkeypatch):
    for name, value in (("SIDE", 320), ("AUDITED_PHOTOS", 1), ("AUDITED_DIGIT_SCENES", 2), ("STEPS", ((64, 2),))):
        monkeypatch.setattr(comparisons, name, value)
    monkeypatch.setattr(survey, "SIZES", ((224, 192), (225, 193)))
    monkeypatch.setattr(survey, "PICTURES_IN_A_SET", 1)
    codes = {}

    def run_here(words):  # and once: a new process for each would take a minute
        if words[3] not in codes:
            codes[words[3]] = cli(*words[3:]).code

    monkeypatch.setattr(survey, "_run", run_here)
    result = cli("bench", "--rounds", 1, "--json")
    assert result.code == 0, result.err
    report = json.loads(result.out)
    assert len(report["comparisons"]) == 11
    for row in report["comparisons"][6:]:  # these have a single round
        assert row["ratio"] == pytest.approx(row["milliseconds"] / row["against_milliseconds"])
    assert list(report["layers"]) == ["aerial-yolo", "aerial-eq", "aerial-eq-fast"]
    for name, costs in report["layers"].items():
        assert [cost["layer"] for cost in costs] == [*shipped(name).network.layers, "head8", "head16", "head32"]
        assert sum(cost["parameters"] for cost in costs) == shipped(name).parameter_count
    timed = {row["what"] for row in report["timings"]}
    assert {f"view {name}" for name in VIEWS} | {"detect, aerial-eq.onnx", "upload and /detect, aerial-eq-fast"} < timed
    assert {f"explain {name}, aerial-eq" for name in VIEWS} < timed
    assert codes == dict.fromkeys(["--help", "detect", "explain", "eval", "audit", "export", "train", "reproduce"], 0)


def test_a_users_model_is_timed_in_the_commands_that_it_can_serve(cli, monkeypatch, tmp_path):
    (tmp_path / "own.py").write_text(
        "import eqyolo\nmodel = eqyolo.wrap(lambda rgb: ([[9, 9, 40, 30]], [0.9], [0]), ['grain'], 'mine')"
    )
    monkeypatch.setattr(survey, "SIZES", ((224, 192), (225, 193)))
    monkeypatch.setattr(survey, "PICTURES_IN_A_SET", 1)
    outcomes = {}

    def run_here(words):
        if words[-1].endswith(":model") and words[3] not in outcomes:
            outcomes[words[3]] = cli(*words[3:])

    monkeypatch.setattr(survey, "_run", run_here)
    result = cli("bench", "--only", "commands", "--model", f"{tmp_path / 'own.py'}:model", "--json")
    assert {name: each.code for name, each in outcomes.items()} == {"detect": 0, "explain": 0, "eval": 0, "audit": 0}
    timed = {row["what"] for row in json.loads(result.out)["timings"]}
    assert "explain circle, mine" in timed and "explain saliency, mine" not in timed

    refused = cli("bench", "--model", "nowhere.pt")
    assert refused.code and "nowhere.pt" in refused.err and "Timing" not in refused.err
