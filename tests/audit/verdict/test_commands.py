import json
import shlex
from dataclasses import replace

import pytest
from oracles import ultralytics_files

import eqyolo
from eqyolo import wrap
from eqyolo.audit.running.models import prepare_models
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.verdict.commands import app_command, training_commands
from eqyolo.data.digits import CLASS_NAMES


def commands_for(model, dataset, out):
    return training_commands(prepare_models([model], dataset, AuditSettings()), dataset, AuditSettings(), out)


@pytest.fixture(scope="module")
def best_pt(tmp_path_factory):
    tree = ultralytics_files.yolov8(CLASS_NAMES)
    path = tmp_path_factory.mktemp("my runs") / "best.pt"
    return ultralytics_files.save({"model": tree, "train_args": {"imgsz": 160}}, path)


def test_the_closing_commands_work_as_printed(cli, digit_folder, tmp_path):
    choice = ("--class-map", "1=1", "--class-map", "7=it's 7", "--map", "7=it's 7", "--step", 180, "--limit", 2)
    data, out = digit_folder(pictures=6), tmp_path / "my audit"
    assert cli("audit", "--model", "digits-eq", "--data", data, *choice, "--no-remedies", "--out", out).code == 0
    found = json.loads((out / "audit.json").read_text())["commands"]
    for command in (found["retraining"][0]["command"], found["train_yolo"], found["train_eq"]):
        outcome = cli(*shlex.split(command)[1:], "--steps", 1, "--batch", 2)
        assert outcome.code == 0, outcome.err
    outcome = cli(*shlex.split(found["audit_again"])[1:])
    assert outcome.code == 0 and "eq-augmented.safetensors" in outcome.out


def test_our_own_model_is_fine_tuned_and_the_twins_get_the_same(digit_audit):
    commands = digit_audit.commands
    assert [shlex.split(one.command)[2:4] for one in commands.retraining] == [
        ["--init", "digits-yolo"],
        ["--init", "digits-eq"],
    ]
    yolo, eq = commands.train_yolo, commands.train_eq
    assert [word.replace("yolo", "eq") for word in yolo.split()[1:-1]] == eq.split()[1:-1] and "--init" not in eq
    assert "--turns full" in eq and "--turns full" in commands.retraining[0].command  # or digits would stay upright


@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_an_ultralytics_model_gets_its_own_command_and_the_comparison_beside_it(best_pt, digit_folder, tmp_path, given):
    root = digit_folder()
    commands = commands_for(eqyolo.load(best_pt), eqyolo.open_dataset(root / given), tmp_path)
    assert shlex.split(commands.retraining[0].command) == [
        *("yolo", "detect", "train", f"model={best_pt}", f"data={root / 'data.yaml'}", "imgsz=160"),
        *("degrees=180", "flipud=0.5", "fliplr=0.5"),
    ]
    assert "--arch eq" in commands.train_eq and "--init" not in commands.train_eq + commands.train_yolo


def test_without_a_data_yaml_that_suits_its_task_the_command_asks_for_the_users_own(best_pt, digit_folder, tmp_path):
    model, labelled = eqyolo.load(best_pt), eqyolo.open_dataset(digit_folder())
    assert (
        "data=YOUR_DATA.yaml" in commands_for(model, replace(labelled, labelled=False), tmp_path).retraining[0].command
    )
    model.task = "pose"
    words = shlex.split(commands_for(model, labelled, tmp_path).retraining[0].command)
    assert words[1] == "pose" and "data=YOUR_DATA.yaml" in words


def test_a_function_gets_words_and_no_model_of_ours(digit_folder, tmp_path):
    model = wrap(lambda rgb: ([[0, 0, 9, 9]], [0.9], [0]), CLASS_NAMES, "mine")
    commands = commands_for(model, eqyolo.open_dataset(digit_folder()), tmp_path)
    assert commands.retraining[0].command is None and "its own training code" in commands.retraining[0].notes[0]
    assert "aerial" not in repr(commands) and "--model mine" not in commands.audit_again


@pytest.mark.parametrize("splits", [["train"], ["train", "test"]])
def test_training_on_the_audited_pictures_is_warned_of(shipped, digit_folder, tmp_path, splits):
    commands = commands_for(shipped("digits-eq"), eqyolo.open_dataset(digit_folder(splits), "train"), tmp_path)
    assert commands.train_eq and commands.audit_again is None and "very pictures" in commands.notes[-1]


def test_the_app_is_told_to_read_the_data_as_the_audit_did(digit_audit):
    settings = AuditSettings(class_map={"a b": "<b>"}, value_range=(-5, 4095), exif_labels="stored")
    assert shlex.split(app_command(["my runs/best #1.pt", "digits-eq"], digit_audit.data, settings)) == [
        *("eqyolo", "app", "--left", "my runs/best #1.pt", "--right", "digits-eq", "--data", "od-mnist"),
        *("--split", "test", "--class-map", "a b=<b>", "--range=-5,4095", "--exif-labels", "stored"),
    ]


def test_the_commands_can_write_elsewhere_than_into_a_temporary_audits_folder(shipped, digits, tmp_path):
    settings = AuditSettings(step=180, limit=1, remedies=False)
    result = eqyolo.run_audit([shipped("digits-eq")], digits, tmp_path, settings, retrain_into="mine")
    assert "--out mine/eq-" in result.commands.train_eq and str(tmp_path) not in result.report.read_text()
