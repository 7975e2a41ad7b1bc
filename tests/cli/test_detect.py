import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from oracles.folders import write_digits
from PIL import Image

import eqyolo
from eqyolo.cli import detect_files

EQ = ("--model", "digits-eq")
pytestmark = pytest.mark.usefixtures("pictures")


def test_standard_output_holds_the_json_alone_in_the_order_given(shipped):
    command = [sys.executable, "-m", "eqyolo", "detect", "digits.png", "blank.png", *EQ, "--angle", "90", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    digits, blank = json.loads(done.stdout)
    assert blank == {"image": "blank.png", "width": 40, "height": 50, "detections": []}
    assert (digits["image"], digits["width"], digits["height"]) == ("digits.png", 134, 120)
    for given, expected in zip(digits["detections"], shipped("digits-eq").detect("digits.png", 90), strict=True):
        assert given == {
            "box": pytest.approx(expected.box, abs=1e-3),
            "score": pytest.approx(expected.score, abs=1e-4),
            "label": expected.label,
            "cell": {"stride": expected.cell.stride, "row": expected.cell.row, "col": expected.cell.col},
        }
    assert digits["detections"] and done.stderr.count("\n") == 1 and "white digits on black" in done.stderr


def test_the_table_has_a_row_for_each_detection(cli, shipped):
    count = len(shipped("digits-eq").detect("digits.png"))
    lines = cli("detect", "blank.png", "digits.png", *EQ).out.splitlines()
    assert lines[:2] == ["blank.png (50×40): 0 found", f"digits.png (120×134): {count} found"]
    assert len(lines) == 3 + count


def test_a_bad_picture_is_reported_and_the_rest_still_run(cli, monkeypatch):
    monkeypatch.setattr("eqyolo.inference.canvas.MAX_RESIZED_PIXELS", 30_000)
    Image.new("RGB", (200, 200)).save("large.png")
    outcome = cli("detect", "broken.png", "large.png", "digits.png", *EQ, "--json", "--scale", 1.2)
    assert outcome.code == 2 and [result["image"] for result in json.loads(outcome.out)] == ["digits.png"]
    assert [line.split()[1].rstrip(":") for line in outcome.err.splitlines()] == ["broken.png", "large.png"]


@pytest.mark.parametrize("angle", [0, 90])
def test_oriented_labels_fit_the_stored_picture_and_open_as_a_data_set(cli, pictures, angle):
    (result,) = json.loads(cli("detect", "digits.png", *EQ, "--oriented", "--json", "--angle", angle, "--out", ".").out)
    assert all(np.shape(each["corners"]) == (4, 2) for each in result["detections"])
    (pictures / "images").mkdir()
    shutil.copy("digits.png", "images")
    for stray in [*pictures.glob("*.png"), *pictures.glob("*.jpg")]:
        stray.unlink()
    dataset = eqyolo.open_dataset(pictures)
    (item,) = dataset.items
    assert [dataset.class_names[index] for index in item.labels.classes] == [
        each["label"] for each in result["detections"]
    ]
    ink = item.read()[..., 0] > 100
    for outline in item.labels.outlines[:3]:
        (left, top), (right, bottom) = outline.min(axis=0).astype(int), outline.max(axis=0).astype(int)
        assert ink[top:bottom, left:right].sum() > 30
        assert np.linalg.norm(outline[0] - outline[2]) == pytest.approx(
            np.linalg.norm(outline[1] - outline[3]), abs=0.01
        )


@pytest.mark.parametrize("name", ["labels/digits.txt", "classes.txt"])
def test_a_users_labels_are_replaced_only_when_asked(cli, pictures, name):
    (pictures / "labels").mkdir()
    (pictures / name).write_text("mine")
    command = ("detect", "digits.png", *EQ, "--oriented", "--out", ".")
    assert "--overwrite" in cli(*command).err and (pictures / name).read_text() == "mine"
    assert cli(*command, "--overwrite").code == 0 and (pictures / name).read_text() != "mine"
    assert cli("detect", "blank.png", *command[2:]).code == 0


def test_pictures_of_one_name_get_drawings_of_their_own(cli, pictures):
    (pictures / "other").mkdir()
    shutil.copy("blank.png", "other/digits.png")
    assert cli("detect", "digits.png", "other/digits.png", *EQ, "--angle", 30, "--out", "drawn").code == 0
    assert len({Image.open(path).size for path in (pictures / "drawn").iterdir()}) == 2


def test_a_huge_picture_is_drawn_smaller_with_its_boxes_in_place(cli, monkeypatch):
    Image.open("digits.png").crop((-1200, 0, 200, 134)).save("long.png")
    monkeypatch.setattr(detect_files, "MAX_DRAWN_SIDE", 700)
    (result,) = json.loads(cli("detect", "long.png", *EQ, "--json", "--out", ".").out)
    drawn = np.asarray(Image.open("long-detected.jpg"))
    coloured = np.argwhere(np.ptp(drawn, axis=2) > 60)[:, 1]
    assert drawn.shape[1] == 700
    lefts = [round(each["box"][0] / 2) for each in result["detections"]]
    assert coloured.min() > 550 and all(np.abs(coloured - left).min() <= 1 for left in lefts)  # tags stick out


def test_earlier_results_are_replaced_only_when_asked_and_an_input_never(cli, pictures):
    assert cli("detect", "digits.png", *EQ, "--out", ".").code == 0
    first = (pictures / "digits-detected.jpg").read_bytes()
    again = ("detect", "digits.png", *EQ, "--angle", 90, "--out", ".")
    assert "--overwrite" in cli(*again).err
    assert "inputs" in cli(*again, "--overwrite", "digits-detected.jpg").err
    assert (pictures / "digits-detected.jpg").read_bytes() == first
    assert cli(*again, "--overwrite").code == 0 and (pictures / "digits-detected.jpg").read_bytes() != first


@pytest.mark.parametrize("named_by", ["data.yaml", "classes.txt", "numbers"])
def test_labels_never_rename_the_classes_of_a_data_set(cli, pictures, named_by):
    description = write_digits(pictures / "data", {"val": 1}, "abcdefghij")
    if named_by != "data.yaml":
        description.unlink()
    if named_by == "classes.txt":
        (pictures / "data" / named_by).write_text("\n".join("abcdefghij"))
    before = set((pictures / "data").rglob("*"))
    outcome = cli("detect", "digits.png", *EQ, "--oriented", "--out", "data", "--overwrite")
    assert outcome.code == 2 and "holds a data set" in outcome.err and set((pictures / "data").rglob("*")) == before


@pytest.mark.parametrize("labels", ["labelTxt/digits.txt", "Annotations/digits.xml", "digits.json", "annotations.json"])
def test_labels_never_take_the_place_of_those_in_another_format(cli, pictures, labels):
    (pictures / labels).parent.mkdir(exist_ok=True)
    (pictures / labels).touch()
    (pictures / "classes.txt").write_text("\n".join("0123456789"))
    outcome = cli("detect", "digits.png", *EQ, "--oriented", "--out", ".", "--overwrite")
    assert labels in outcome.err and not (pictures / "labels").exists()


@pytest.mark.parametrize("angle", [0, 90])
def test_a_geotiff_gets_its_boxes_in_longitude_and_latitude(cli, pictures, angle):
    place = {"crs": "EPSG:3857", "transform": rasterio.Affine(0.5, 0, 1000, 0, -0.5, 2000)}
    with rasterio.open("map.tif", "w", "GTiff", 120, 134, 3, dtype="uint8", **place) as file:
        file.write(np.asarray(Image.open("digits.png")).transpose(2, 0, 1))
    (upright,) = json.loads(cli("detect", "digits.png", *EQ, "--json").out)
    assert cli("detect", "map.tif", "digits.png", *EQ, "--angle", angle, "--out", "out").code == 0
    (path,) = (pictures / "out").glob("*.geojson")
    features = json.loads(path.read_text())["features"]
    assert features
    for feature, detection in zip(features, upright["detections"], strict=True):
        # So near the origin, a metre of Web Mercator is 1/111319.49 of a degree either way.
        (ring,) = (np.array(feature["geometry"]["coordinates"]) * 111319.49 - (1000, 2000)) / (0.5, -0.5)
        np.testing.assert_allclose([*ring.min(axis=0), *ring.max(axis=0)], detection["box"], atol=0.01)
        assert feature["properties"]["label"] == detection["label"] and (ring[0] == ring[-1]).all()
        assert np.linalg.det(np.diff(ring[:3], axis=0)) < 0  # anticlockwise on the map, where y points up


def test_a_range_decides_how_a_deep_picture_is_read(cli):
    Image.fromarray(np.asarray(Image.open("digits.png"))[..., 0].astype(np.uint16) * 4 + 1).save("deep.png")
    found = [
        json.loads(cli("detect", "deep.png", *EQ, "--json", "--range", text).out) for text in ("1-1021", "0,65535")
    ]
    assert found[0][0]["detections"] == json.loads(cli("detect", "digits.png", *EQ, "--json").out)[0]["detections"]
    assert not found[1][0]["detections"]
