import csv
import json
import threading

import numpy as np
import pytest
from PIL import Image

import eqyolo
from eqyolo.explain.layers import sheet_layers
from eqyolo.explain.names import TARGETS
from eqyolo.files import claim_outputs

LAYERS = ("backbone.stem", "backbone.down4")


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
    assert list(default) == [
        f"{layer}/{target}"
        for layer in sheet_layers(shipped("digits-eq").network, cell["stride"])
        for target in TARGETS
    ]
    for key, values in default.items():
        assert values.ndim == 2 and values.min() < 0 < values.max()
        np.testing.assert_allclose(named[key], values, atol=1e-6)
        np.testing.assert_allclose(library[key], values, atol=1e-6)


@pytest.mark.parametrize("words", ["--layer {} --layer {}", "--layer {} {}", "--layer {},{}"])
def test_layers_can_be_listed_in_any_usual_way(cli, image, tmp_path, words):
    cli("explain", image, "--model", "digits-yolo", *words.format(*LAYERS[:2]).split(), "--out", tmp_path)
    assert {key.split("/")[0] for key in np.load(tmp_path / "saliency.npz")} == set(LAYERS[:2])


def test_the_picture_is_never_replaced(cli, image, tmp_path):
    photo = image.rename(tmp_path / "map.png")
    before = photo.read_bytes()
    result = cli(
        "explain", photo, "--model", "digits-eq", "--view", "grids", "--view", "map", "--out", tmp_path, "--overwrite"
    )
    assert result.code == 2 and "inputs" in result.err
    assert photo.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["map.png"]


@pytest.mark.parametrize("name", ["grids.png", "shift.csv", "animation.gif"])
def test_a_file_in_the_way_stops_the_run_before_any_work(cli, image, tmp_path, name):
    (tmp_path / name).write_text("mine")
    views = ("--view", "grids", "--view", "shift", "--view", "animation")
    result = cli("explain", image, "--model", "digits-eq", *views, "--out", tmp_path)
    assert result.code == 2 and "--overwrite" in result.err and "Explaining" not in result.err
    assert {path.name for path in tmp_path.iterdir()} == {name, image.name}
    assert (tmp_path / name).read_text() == "mine"


def test_overwrite_replaces_an_earlier_result(cli, image, tmp_path):
    (tmp_path / "grids.png").write_text("earlier")
    assert cli("explain", image, "--model", "digits-eq", "--view", "grids", "--out", tmp_path, "--overwrite").code == 0
    assert Image.open(tmp_path / "grids.png").width > 500


def test_another_runs_output_is_refused(cli, image, tmp_path):
    holding, done = threading.Event(), threading.Event()

    def other_run():
        with claim_outputs([tmp_path / "grids.npz"]):
            holding.set()
            done.wait(60)

    other = threading.Thread(target=other_run)
    other.start()
    holding.wait(60)
    result = cli("explain", image, "--model", "digits-eq", "--view", "grids", "--out", tmp_path, "--overwrite")
    done.set()
    other.join()
    assert result.code == 2 and "Another run" in result.err


def test_a_figure_comes_in_another_format_and_without_titles(cli, image, tmp_path):
    common = ("explain", image, "--model", "digits-eq", "--view", "grids", "--format", "svg")
    cli(*common, "--out", tmp_path / "titled")
    cli(*common, "--no-titles", "--out", tmp_path / "bare")
    titled, bare = ((tmp_path / name / "grids.svg").read_text() for name in ("titled", "bare"))
    assert "Confidence grids" in titled and "Confidence grids" not in bare and "stride 8" in bare


def test_range_sets_how_a_deep_picture_is_read(cli, image, tmp_path):
    Image.fromarray(np.asarray(Image.open(image).convert("L")).astype(np.uint16) * 4 + 1000).save(tmp_path / "deep.png")
    common = ("--model", "digits-eq", "--view", "grids", "--out")
    cli("explain", image, *common, tmp_path / "plain")
    cli("explain", tmp_path / "deep.png", "--range", "1000,2020", *common, tmp_path / "same")
    cli("explain", tmp_path / "deep.png", "--range", "0,65535", *common, tmp_path / "dark")
    plain, same, dark = (np.load(tmp_path / name / "grids.npz")["scores"] for name in ("plain", "same", "dark"))
    np.testing.assert_allclose(same, plain, atol=1e-5)
    assert np.abs(dark - plain).max() > 0.1


def test_the_csv_holds_the_numbers_of_the_npz(cli, image, tmp_path):
    cli("explain", image, "--model", "digits-eq", "--view", "circle", "--out", tmp_path)
    rows = [
        row
        for row in csv.DictReader((tmp_path / "circle.csv").open(encoding="utf-8-sig"))
        if row["chart"].startswith("Score")
    ]
    np.testing.assert_allclose([float(row["y"]) for row in rows], np.load(tmp_path / "circle.npz")["scores"])


def test_the_animation_has_a_frame_every_five_degrees(cli, image, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import eqyolo\nfrom oracles.detectors import find_bars\nbars = eqyolo.wrap(find_bars, ['bar'])"
    )
    monkeypatch.syspath_prepend(tmp_path)  # which loading the function would leave there
    model = f"{tmp_path}/mine.py:bars"
    result = cli("explain", image, "--model", model, "--view", "animation", "--turns", 4, "--out", tmp_path)
    assert result.code == 0, result.err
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
        ("--target angle --view map", "which have no angle"),
        ("--format jpg", "png, svg, pdf"),
        ("--turns 3", "1, 4 or 8"),
        ("--turns 4 --turns 1", "once for each model"),
        ("--range 9", "two numbers"),
        ("--conf 2", "between 0 and 1"),
        ("other.png", "one picture"),
    ],
)
def test_a_bad_choice_gets_one_line_that_lists_the_good_ones(cli, image, tmp_path, words, message):
    result = cli("explain", image, "--model", "digits-yolo", *words.split(), "--out", tmp_path / "out")
    assert (result.code, result.out) == (2, "")
    assert message in result.err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
