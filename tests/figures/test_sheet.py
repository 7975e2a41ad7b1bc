import io
from dataclasses import replace
from xml.etree import ElementTree

import IPython.display
import matplotlib
import numpy as np
import pytest
from PIL import Image

import eqyolo
from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.colours import ColourScale, colour_table, tint_over
from eqyolo.figures.sheet import Sheet


@pytest.fixture(scope="module")
def sheet(charts, odd_name):
    thumbnails = [Thumbnail(np.zeros((8, 8, 3), np.uint8), odd_name)] * 2
    pictures = Block(odd_name, thumbnails, 2, 0, ["x", "y"], [odd_name], Legend("viridis", "0", "1", odd_name))
    blocks = [pictures, Block("", [chart for name, chart in charts.items() if name != "layer"], 2)]
    return Sheet("A heading", "A notice", blocks, {"numbers": np.arange(3.0)}, ["A fact"])


def test_every_kind_of_chart_is_drawn_in_every_format_and_matplotlibs_settings_stay(sheet, charts):
    settings = dict(matplotlib.rcParams.copy())
    assert len(np.unique(Image.open(io.BytesIO(sheet.render())).convert("L"))) > 50
    assert replace(sheet, blocks=[Block("", [charts["layer"]])]).render("pdf").startswith(b"%PDF")
    titled, bare = sheet.render("svg"), sheet.render("svg", titles=False)
    assert ElementTree.fromstring(titled).tag.endswith("svg")
    for words in (b"A heading", b"A notice", b"A fact", b"Shift"):
        assert words in titled and words not in bare
    assert b"missed" in bare
    assert dict(matplotlib.rcParams.copy()) == settings


def test_names_stay_text_in_the_csv(sheet):
    assert ",'=1+" in sheet.csv()
    assert ",=1+" not in sheet.csv()


def test_a_notebook_gets_a_short_repr_escaped_pictures_and_plotly_charts(sheet, monkeypatch):
    shown = []
    monkeypatch.setattr(IPython.display, "display", lambda item, **_: shown.append(item))
    sheet._ipython_display_()
    markup = "".join(item["text/html"] for item in shown if isinstance(item, dict))
    assert markup.count("<img") == 2 and "&lt;img src=x" in markup and "A fact" in markup
    assert [type(item).__name__ for item in shown].count("Figure") == 4
    assert repr(sheet) == "Sheet('A heading': 2 pictures, 4 charts, 1 arrays)"


def test_save_replaces_a_file_only_when_told_to_and_never_its_own_picture(shipped, picture, tmp_path):
    Image.fromarray(picture).save(tmp_path / "photo.png")
    sheet = eqyolo.look_inside(shipped("digits-eq"), tmp_path / "photo.png", "grids")
    with pytest.raises(eqyolo.EqyoloError, match="inputs"):
        sheet.save(tmp_path, "photo", overwrite=True)
    (tmp_path / "grids.npz").write_text("mine")
    with pytest.raises(eqyolo.EqyoloError, match="exists"):
        sheet.save(tmp_path, "grids")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["grids.npz", "photo.png"]
    assert sheet.save(tmp_path, "grids", "pdf", overwrite=True) == [tmp_path / "grids.pdf", tmp_path / "grids.npz"]
    np.testing.assert_array_equal(np.load(tmp_path / "grids.npz")["scores"], sheet.arrays["scores"])


def test_one_scale_serves_both_maps_and_zero_is_its_middle_or_its_start():
    faint, strong = np.array([0.0, 1.0]), np.array([-4.0, 2.0])
    signed, positive = (ColourScale.tint(faint, strong, signed=choice) for choice in (True, False))
    np.testing.assert_array_equal(
        signed.colours(np.array([-4.0, 0, 1, 4])), colour_table("signed tint")[[0, 128, 191, 255]]
    )
    np.testing.assert_array_equal(positive.colours(strong), colour_table("positive tint")[[0, 255]])


@pytest.mark.parametrize("value", [-1, 1])
def test_a_tint_leaves_the_picture_alone_at_zero_and_keeps_half_its_contrast_at_the_peak(value):
    scale, greys = ColourScale.tint(np.ones(1), signed=True), np.array([[0], [90], [255]])
    np.testing.assert_array_equal(tint_over(scale.rgba(np.zeros(3)), greys), greys.repeat(3, axis=1))
    black, grey, white = tint_over(scale.rgba(np.full(3, value, float)), greys).astype(int)
    assert (white - black) @ (0.299, 0.587, 0.114) > 255 / 2
    assert value * (grey[0] - grey[2]) > 100  # red above zero, and blue below


def test_a_blank_map_is_clear():
    assert not ColourScale.tint(np.zeros(1), signed=True).rgba(np.zeros(1))[0, 3]
