import csv
import json

import numpy as np
import pytest
from PIL import Image

import eqyolo
from eqyolo.explain.names import LAYERS, TARGETS, VIEW_NAMES, sheet_layers
from eqyolo.figures.views.catalogue import VIEWS


@pytest.fixture
def image(digit_scene, tmp_path):
    Image.fromarray(digit_scene.read()).save(tmp_path / "scene.png")
    return tmp_path / "scene.png"


def test_the_default_is_the_signed_sheet_of_the_strongest_detection(cli, image, tmp_path, shipped):
    common = (image, "--model", "digits-eq", "--angle", 30, "--scale", 1.1)
    cell = json.loads(cli("detect", *common, "--json").out)[0]["detections"][0]["cell"]
    result = cli("explain", *common, "--out", tmp_path / "default")
    cli("explain", *common, "--cell", "{stride},{row},{col}".format(**cell), "--out", tmp_path / "named")

    assert result.out.split() == [str(tmp_path / "default" / name) for name in ("saliency.png", "saliency.npz")]
    default, named = (np.load(tmp_path / name / "saliency.npz") for name in ("default", "named"))
    library = eqyolo.look_inside(shipped("digits-eq"), image, angle=30, scale=1.1).arrays
    assert list(default) == [f"{layer}/{target}" for layer in sheet_layers(cell["stride"]) for target in TARGETS]
    for key, values in default.items():
        assert values.ndim == 2 and values.min() < 0 < values.max()
        np.testing.assert_allclose(named[key], values, atol=1e-6)
        np.testing.assert_allclose(library[key], values, atol=1e-6)


@pytest.mark.parametrize("words", ["--layer {} --layer {}", "--layer {} {}", "--layer {},{}"])
def test_layers_can_be_listed_in_any_usual_way(cli, image, tmp_path, words):
    cli("explain", image, "--model", "digits-yolo", *words.format(*LAYERS[:2]).split(), "--out", tmp_path)
    assert {key.split("/")[0] for key in np.load(tmp_path / "saliency.npz")} == set(LAYERS[:2])


def test_every_view_is_listed():
    assert tuple(VIEWS) == VIEW_NAMES


@pytest.mark.parametrize("view", VIEW_NAMES)
def test_every_view_writes_a_picture_and_its_numbers(cli, image, tmp_path, view):
    result = cli(
        "explain",
        image,
        "--model",
        "digits-yolo",
        "--model",
        "digits-eq",
        "--angle",
        45,
        "--view",
        view,
        "--out",
        tmp_path,
    )
    assert result.code == 0, result.err
    assert len(np.unique(np.asarray(Image.open(tmp_path / f"{view}.png").convert("L")))) > 50
    numbers = [values for values in np.load(tmp_path / f"{view}.npz").values() if values.dtype.kind == "f"]
    assert numbers and all(np.isfinite(values).all() for values in numbers)


def test_the_csv_holds_the_numbers_of_the_npz(cli, image, tmp_path):
    cli("explain", image, "--model", "digits-eq", "--view", "circle", "--out", tmp_path)
    rows = [
        row
        for row in csv.DictReader((tmp_path / "circle.csv").open(encoding="utf-8-sig"))
        if row["chart"].startswith("Score")
    ]
    np.testing.assert_allclose([float(row["y"]) for row in rows], np.load(tmp_path / "circle.npz")["scores"])


def test_the_animation_has_a_frame_every_five_degrees(cli, image, tmp_path):
    cli("explain", image, "--model", "digits-eq", "--view", "animation", "--out", tmp_path)
    assert Image.open(tmp_path / "animation.gif").n_frames == 72


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--cell 8,99,0", "stride 8 has rows 0–19"),
        ("--cell 4,0,0", "stride 32 has rows 0–4"),
        ("--cell 8,-1,0", "no cell 8,-1,0"),
        ("--cell eight", "STRIDE,ROW,COL"),
        ("--layer stem", ", ".join(LAYERS)),
        ("--class car", "classes are 0, 1, 2"),
        ("--view maps", "grids, shift"),
        ("--view channels", "has no orientations"),
        ("--conf 2", "between 0 and 1"),
        ("other.png", "one picture"),
    ],
)
def test_a_bad_choice_gets_one_line_that_lists_the_good_ones(cli, image, tmp_path, words, message):
    result = cli("explain", image, "--model", "digits-yolo", *words.split(), "--out", tmp_path / "out")
    assert (result.code, result.out) == (2, "")
    assert message in result.err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
