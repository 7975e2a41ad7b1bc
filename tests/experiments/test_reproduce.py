import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracles.folders import write_bars, write_digits
from PIL import Image

from eqyolo.data.digits import od_mnist
from eqyolo.experiments import digits, lab, looks, oriented, rotated

NAMES_IN_VERSION_1 = ("eq-c906176f-seed0.json", "eq-a24c8e33-seed0.json", "eq-80f2dd4e-seed0.json")
TILTED = """
import cv2, eqyolo

def predict(rgb):
    centre, sides, angle = cv2.minAreaRect(cv2.findNonZero((rgb[..., 0] > 200).astype("uint8")))
    return [cv2.boxPoints((centre, sides, angle + 10))], [0.9], [0]

model = eqyolo.wrap(predict, ["bar"])
"""


@pytest.fixture
def reproduce(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(rotated, "FRACTIONS", (0.5, 1.0))
    data = write_bars(tmp_path / "bars")
    return lambda name, *more: cli(
        "reproduce", name, "--data", data, "--out", tmp_path, "--steps", 2, "--seed", 0, *more
    )


def test_experiments_keep_their_runs_and_their_tables(reproduce, tmp_path, monkeypatch):
    labels = reproduce("labels")
    assert labels.code == 0 and labels.out == (tmp_path / "labels.md").read_text()
    assert [line.split(" | ")[0] for line in labels.out.splitlines()[4:]] == ["| 20", "| 40"]
    records = sorted((tmp_path / "runs").glob("*.json"))
    assert len(records) == 4
    recipes = [json.loads(path.read_text())["recipe"] for path in records]
    assert {(each.pop("arch"), each.pop("fraction")) for each in recipes} == set(product(("yolo", "eq"), (0.5, 1)))
    assert recipes == [recipes[0]] * 4  # nothing else differs
    assert (recipes[0]["scale"], recipes[0]["crop"]) == (1.5, 128)  # as all the labels choose
    assert reproduce("rotated").code == 0

    monkeypatch.setattr(lab, "train", None)  # nothing below may train
    assert reproduce("labels").out == labels.out
    assert "--overwrite" in reproduce("labels", "--seed", 1).err
    for path in (tmp_path / "runs").glob("*.json"):
        record = json.loads(path.read_text())
        record["figures"]["bar/ap50"] = {"yolo": 0.25, "eq": 0.75}[record["recipe"]["arch"]]
        path.write_text(json.dumps(record))
    table = reproduce("rotated", "--overwrite").out
    assert "| bar | YOLOv8 | 0.250 |" in table and "| bar | Eq-YOLO | 0.750 |" in table

    (tmp_path / "bars" / "labels" / "train" / "0.txt").write_text("")
    assert "other pictures or labels" in reproduce("rotated", "--overwrite").err


def test_the_records_of_version_1_are_found_under_their_names(cli, tmp_path):
    (tmp_path / "runs").mkdir()
    for name, score in zip(NAMES_IN_VERSION_1, (0.1, 0.2, 0.3), strict=True):
        figures = {"ap50": score, "ap50_95": 0.05, "box_error": 0.0}
        (tmp_path / "runs" / name).write_text(json.dumps({"version": 1, "recipe": {}, "figures": figures}))
    outcome = cli("reproduce", "readouts", "--out", tmp_path, "--seed", 0)
    assert [line.split(" | ")[1] for line in outcome.out.splitlines()[4:]] == ["0.100", "0.200", "0.300"]
    assert "0.1.0" in outcome.err


def rows_of(outcome):
    assert outcome.code == 0, outcome.err
    return [line.strip("| ").split(" | ") for line in outcome.out.splitlines() if line.startswith("|")][2:]


def test_the_aerial_table_has_each_kind_of_network(reproduce):
    rows = rows_of(reproduce("aerial"))
    assert [row[:2] for row in rows[:3]] == [["bar", "YOLOv8"], ["bar", "YOLOv8, smoothed"], ["bar", "Eq-YOLO"]]


def test_only_an_equivariant_network_keeps_its_boxes_through_a_quarter_turn(shipped, monkeypatch):
    few = replace(od_mnist("test"), items=od_mnist("test").items[:3])
    monkeypatch.setattr(digits, "od_mnist", lambda split: few)
    eq, yolo = (digits.measure(shipped(name)) for name in ("digits-eq", "digits-yolo"))
    assert eq["box_error"] < 1e-3 and yolo["box_error"] > 0.1 and eq["ap50"] > yolo["ap50"]


def test_oriented_boxes_are_scored_against_an_upright_label_that_turns(cli, tmp_path, monkeypatch):
    """The detector gives each white bar's own rectangle, turned by 10°."""
    (tmp_path / "tilted.py").write_text(TILTED)
    (data := tmp_path / "bars").mkdir()
    picture = np.zeros((160, 160), np.uint8)
    picture[70:90, 40:120] = 255
    Image.fromarray(picture).save(data / "bar.png")
    (data / "bar.txt").write_text("0 0.5 0.5 0.525 0.15")
    (data / "classes.txt").write_text("bar")
    monkeypatch.setattr(oriented, "ANGLES", (0, 30))
    model = f"{tmp_path / 'tilted.py'}:model"
    rows = rows_of(cli("reproduce", "oriented", "--data", data, "--model", model, "--out", tmp_path / "lab"))
    assert [row[:2] for row in rows] == [["0°", "1 of 1"], ["30°", "1 of 1"], ["all", "2 of 2"]]
    assert [float(row[2].rstrip("°")) for row in rows] == pytest.approx([10] * 3, abs=1)


def test_a_digits_x_map_is_wider_than_its_y_map(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(looks, "OBJECTS", 6)
    data = write_digits(tmp_path / "digits", {"test": 3})
    rows = rows_of(cli("reproduce", "looks", "--data", data, "--model", "digits-eq", "--out", tmp_path))
    assert rows[0][:2] == ["digits-eq", "6"]
    x, y = (float(cell.split(",")[0]) for cell in rows[3][2:4])
    assert x > 1 > y
