import json
import shlex

import pytest

from eqyolo.audit import commands

QUICK = ("--step", 180, "--limit", 2, "--no-remedies")


def printed(cli, out, *arguments):
    assert cli("audit", "--model", "digits-eq", *arguments, *QUICK, "--out", out).code == 0
    return json.loads((out / "audit.json").read_text())["commands"]


def test_the_closing_commands_work_as_printed_without_escnn(cli, digit_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "find_spec", lambda name: None)
    choice = ("--class-map", "1=1", "--class-map", "7=it's 7", "--map", "7=it's 7")
    found = printed(cli, tmp_path / "my audit", "--data", digit_folder(pictures=6), *choice)
    for name in ("train_yolo", "train_eq"):
        assert "--turns quarter" in found[name] and "--init" in found[name]
        outcome = cli(*shlex.split(found[name])[1:], "--steps", 2, "--batch", 2)
        assert outcome.code == 0, outcome.err
    outcome = cli(*shlex.split(found["audit_again"])[1:])
    assert outcome.code == 0 and "eq-augmented.safetensors" in outcome.out


def test_the_closing_commands_train_from_nothing_with_escnn(cli, escnn, digit_folder, tmp_path):
    found = printed(cli, tmp_path, "--data", digit_folder())
    for name in ("train_yolo", "train_eq"):
        outcome = cli(*shlex.split(found[name])[1:], "--steps", 2, "--batch", 2)
        assert "--init" not in found[name] and outcome.code == 0, outcome.err


def test_outlines_allow_the_full_circle_and_both_models_get_the_same(digit_audit):
    yolo, eq = digit_audit.commands.train_yolo, digit_audit.commands.train_eq
    assert "--turns full" in yolo
    assert [word.replace("yolo", "eq") for word in yolo.split()[1:-1]] == eq.split()[1:-1]


@pytest.mark.parametrize(("splits", "chosen"), [(["train"], []), (["train", "test"], ["--split", "train"])])
def test_training_on_the_audited_pictures_is_warned_of(cli, digit_folder, tmp_path, splits, chosen):
    found = printed(cli, tmp_path, "--data", digit_folder(splits), *chosen)
    assert found["train_eq"] and found["audit_again"] is None and "very pictures" in found["notes"][-1]
