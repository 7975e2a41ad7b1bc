import json

import pytest
from oracles.folders import write_bars

from eqyolo.experiments import lab, rotated

NAMES_IN_VERSION_1 = ("eq-c906176f-seed0.json", "eq-a24c8e33-seed0.json", "eq-80f2dd4e-seed0.json")


@pytest.fixture
def reproduce(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(rotated, "FRACTIONS", (0.5, 1.0))
    data = write_bars(tmp_path / "bars")
    return lambda name, *more: cli(
        "reproduce", name, "--data", data, "--out", tmp_path, "--steps", 2, "--seed", 0, *more
    )


def test_experiments_share_their_runs_and_keep_their_tables(reproduce, tmp_path, monkeypatch):
    labels = reproduce("labels")
    assert labels.code == 0 and labels.out == (tmp_path / "labels.md").read_text()
    assert [line.split(" | ")[0] for line in labels.out.splitlines()[4:]] == ["| 20", "| 40"]
    records = sorted((tmp_path / "runs").glob("*.json"))
    assert len(records) == 4

    monkeypatch.setattr(lab, "train", None)  # nothing below may train
    assert reproduce("labels").out == labels.out
    assert "--overwrite" in reproduce("labels", "--seed", 1).err
    for path in records:
        record = json.loads(path.read_text())
        record["figures"]["bar/ap50"] = {"yolo": 0.25, "eq": 0.75}[record["recipe"]["arch"]]
        path.write_text(json.dumps(record))
    table = reproduce("rotated").out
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
