"""`train`, `eval` and `export` from end to end, and what every command says to bad input."""

import json
import shlex
import subprocess
import sys

import onnx
import pytest
from oracles.folders import write_digits

from eqyolo.cli.options import pairs

pytestmark = pytest.mark.usefixtures("pictures")

BAD_INPUT = {
    "detect missing.png --model digits-eq": "missing.png does not exist",
    "detect broken.png --model digits-eq": "broken.png cannot be read",
    "detect . --model digits-eq": "is a folder",
    "detect 'two\nlines.png' --model digits-eq": "two\\nlines.png",
    "detect digits.png --model digit": "no model 'digit'",
    "detect digits.png --model missing.pt": "missing.pt does not exist",
    "detect digits.png --model digits.png": "not a checkpoint",
    "detect digits.png blank.png --model digits-eq --angle nan": "angle must be",
    "detect digits.png blank.png --model digits-eq --scale 0": "scale must be",
    "detect digits.png blank.png --model digits-eq --scale big": "or 'auto'",
    "detect digits.png --model digits-eq --scale 1000": "500 megapixels",
    "detect digits.png blank.png --model digits-eq --conf 25": "score threshold",
    "detect digits.png blank.png --model digits-eq --iou -1": "overlap threshold",
    "detect digits.png blank.png --model digits-eq --turns 3": "1, 4 or 8",
    "detect digits.png --model digits-eq --device gpu": "device must be",
    "detect digits.png --model digits-eq --device cuda:99": "no device cuda:99",
    "detect digits.png --model digits-yolo --oriented": "only upright boxes",
    "detect digits.png --model digits-eq --oriented --turns 4": "one pass",
    "detect digits.png blank.png --model digits-eq --out blank.png": "blank.png is a file, not a folder",
    "eval --model digits-eq --data nowhere": "'nowhere' does not exist",
    "eval --model digits-eq --data od-mnist --split dev": "no split 'dev'",
    "eval --model digits-eq --data od-mnist --map 0": "two names with =",
    "eval --model digits-eq --data od-mnist --map 0=1 --map 0=2": "two partners",
    "eval --model digits-eq --data od-mnist --angle inf": "angle must be",
    "eval --model aerial-yolo --data od-mnist": "No class name matches",
    "detect digits.png --model digits-eq --range 5,1": "--range takes",
    "export --model digits-eq --out x.pt": ".onnx",
    "export --model digits-eq --out blank.png/x.onnx": "is a file, not a folder",
    "train --data od-mnist --out m.onnx --arch yolo": "eqyolo export",
    "train --data od-mnist --out m": "Choose the network",
    "train --data od-mnist --out . --arch yolo": "it is a folder",
    "train --data od-mnist --out blank.png --arch yolo": "blank.png exists",
    "train --data od-mnist --out blank.png/m --arch yolo": "is a file, not a folder",
    "train --data od-mnist --out m --arch yolo --steps 0": "--steps",
    "train --data od-mnist --out m --arch yolo --crop 100": "multiple of 32",
    "train --data od-mnist --out m --arch yolo --turns half": "Turns must be",
    "train --data od-mnist --out m --arch yolo --rate nan": "--rate",
    "train --data od-mnist --out m --arch yolo --seed 99999999999999999999999": "--seed",
    "train --data od-mnist --out m --arch yolo --box-readout average": "for --arch eq",
    "train --data od-mnist --out m --arch yolo --init digits-eq": "--arch contradicts",
    "train --data od-mnist --out m --init digits-eq --class-pooling first": "--class-pooling contradicts",
    "train --data . --out m --arch yolo": "no labels",
}


@pytest.mark.parametrize("command", BAD_INPUT)
def test_bad_input_gets_one_line_that_names_the_cause_and_writes_nothing(cli, pictures, command):
    before = set(pictures.iterdir())
    outcome = cli(*shlex.split(command))
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert outcome.err.startswith("eqyolo: ") and BAD_INPUT[command] in outcome.err
    assert set(pictures.iterdir()) == before


def test_help_imports_no_torch():
    script = """
import sys
from eqyolo.cli import commands
for name in ("", *(each.name for each in commands.registered_commands)):
    commands([*name.split(), "--help"], standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "--oriented" in done.stdout, done.stderr


def test_a_new_yolov8_is_trained_evaluated_and_exported(cli, pictures):
    write_digits(pictures / "my data", {"train": 4, "val": 2}, ["[red]x", *"123456789"])
    trained = cli("train", "--arch", "yolo", "--data", "my data", "--out", "runs/m.safetensors", "--steps", 2)
    assert (trained.code, trained.out) == (0, "") and "validation mAP50" in trained.err
    table = cli("eval", "--model", "runs/m.safetensors", "--data", "my data").out.splitlines()
    assert "val split" in table[0] and table[2].startswith("[red]x") and table[-1].split()[:2] == ["mean", "8"]
    assert cli("export", "--model", "runs/m.safetensors", "--out", "m.onnx").out == "m.onnx\n"
    assert any("[red]x" in entry.value for entry in onnx.load("m.onnx").metadata_props)


def test_eval_prints_json_and_lists_unmatched_classes_apart(cli, pictures):
    write_digits(pictures / "data", {"val": 20}, ["zero", "one", *"23456789"])
    outcome = cli("eval", "--model", "digits-eq", "--data", "data", "--map", "0=zero", "--json")
    result = json.loads(outcome.out)
    assert result["map50"] > 0.85 and [row["name"] for row in result["classes"]] == ["zero", *"23456789"]
    assert set(result["classes"][0]) == {"name", "labels", "precision", "recall", "ap50", "ap50_95"}
    assert "model's 1" in outcome.err.replace("'1'", "1") and "one" in outcome.err


def test_a_class_name_may_begin_with_an_equals_sign():
    assert pairs(["=1+1=car", " a b = =c"], "--map") == {"=1+1": "car", "a b": "=c"}


@pytest.mark.parametrize("repeat", [("--data", "other"), ("--model=digits-yolo",)])
def test_a_second_data_set_or_model_is_not_quietly_taken_in_place_of_the_first(cli, repeat):
    result = cli("eval", "--model", "digits-eq", "--data", "od-mnist", *repeat)
    assert result.code == 2 and f"takes one {repeat[0].partition('=')[0]}." in result.err
