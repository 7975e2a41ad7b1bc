import io
from dataclasses import replace

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager
from oracles.detectors import bar
from PIL import Image

from eqyolo.figures import fonts
from eqyolo.figures.drawing import draw_detections, place_tag
from eqyolo.figures.sheet import Sheet
from eqyolo.geometry.boxes import box_intersection
from eqyolo.geometry.rotated import corners_to_boxes
from eqyolo.inference.detections import Detections

OWN, NOWHERE = "\U0010fff0", "\U0010fff1"  # private letters, of which the test's font has the first
SIZE = 700, 700  # which is not enlarged


def detections(boxes, name="car", corners=None):
    count = len(boxes)
    return Detections(
        np.array(boxes, float), np.full(count, 0.9), np.zeros(count, int), None, None, (name,), SIZE, corners
    )


def drawn(found):
    return np.asarray(draw_detections(np.full((*SIZE, 3), 100, np.uint8), found))


@pytest.fixture
def installed_font(tmp_path, monkeypatch):
    """Install a font whose one letter is a solid square, beside a file that is no font."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (800, 800), (800, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(OWN): "square"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (800, 0), "square": (800, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Squares", "styleName": "Regular", "psName": "Squares"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "squares.ttf")
    (tmp_path / "broken.ttf").write_text("no font")
    monkeypatch.setattr(fonts, "_installed", lambda: [str(tmp_path / name) for name in ("broken.ttf", "squares.ttf")])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))


def has_solid_square(image, side):
    black = np.asarray(image.convert("L")) < 20
    return np.lib.stride_tricks.sliding_window_view(black, (side, side)).all(axis=(2, 3)).any()


def test_a_name_is_drawn_with_whichever_installed_font_has_its_letters(installed_font):
    for letter in (OWN, NOWHERE):
        tag = Image.fromarray(drawn(detections([(20, 30, 120, 130)], f"a {letter}"))[:40, :120])
        figure = Image.open(io.BytesIO(Sheet("", "", [], {}, [f"a {letter}"]).render()))
        assert has_solid_square(tag, 7) == has_solid_square(figure, 12) == (letter == OWN)


def test_an_oriented_models_box_is_drawn_rotated():
    corners = bar(300, 300, 200, 40, 45)[None]
    found = detections(corners_to_boxes(corners), corners=corners)
    (x, y), (right, bottom) = corners[0, :2].mean(axis=0).astype(int), found.boxes[0, 2:].astype(int)
    rotated, upright = drawn(found), drawn(replace(found, corners=None))
    assert (rotated[y - 1 : y + 2, x - 1 : x + 2] != 100).any() and (upright[y - 1 : y + 2, x - 1 : x + 2] == 100).all()
    assert (rotated[bottom - 3 :, right - 3 :] == 100).all() and (upright[bottom - 3 :, right - 3 :] != 100).any()


def test_in_a_car_park_no_tag_lies_on_a_car():
    boxes = [(x, y, x + 14, y + 30) for y in (100, 134, 200) for x in range(100, 400, 17)]
    image = drawn(detections(boxes))
    assert all((image[y1 + 2 : y2 - 1, x1 + 2 : x2 - 1] == 100).all() for x1, y1, x2, y2 in boxes)
    assert (image[86:98] != 100).any()  # the first row has room above it


def test_an_object_within_a_large_one_and_a_box_that_fills_the_picture_get_tags():
    boxes, none = np.array([(0, 0, 700, 700), (300, 300, 330, 330)], float), np.zeros((0, 4))
    assert [place_tag(box, 50, boxes, none, SIZE).tolist() for box in boxes] == [[0, 0, 50, 15], [300, 285, 350, 300]]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.floats(0, 160)] * 2, *[st.floats(4, 40)] * 2), min_size=1, max_size=12))
def test_a_tag_stays_in_the_picture_and_touches_no_small_box_or_other_tag(rows):
    boxes, tags = np.array([(x, y, x + width, y + height) for x, y, width, height in rows]), np.zeros((0, 4))
    for box in boxes:
        if (place := place_tag(box, 50, boxes, tags, (200, 200))) is not None:
            assert place.min() >= 0 and place.max() <= 200
            assert not box_intersection(place, np.vstack([boxes, tags])).any()
            tags = np.vstack([tags, place])
