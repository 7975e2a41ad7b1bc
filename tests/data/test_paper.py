import cv2
import numpy as np
import pytest

from eqyolo.data.paper import draw_strokes, is_on_paper, white_on_black


def photographed(paper, desk, ink=(45, 35, 35), tilt=0, ruled=False):
    """Return a photo of three digits on a shaded sheet that lies on a desk, and a mask of their ink."""
    sheet, mask = np.full((400, 560, 3), paper, np.uint8), np.zeros((400, 560), np.uint8)
    if ruled:
        sheet[20::34] = np.array(paper) * (0.8, 0.85, 0.95)
    cv2.putText(mask, "4 7 2", (90, 240), cv2.FONT_HERSHEY_SIMPLEX, 3, 255, 9)
    sheet[mask > 127] = ink
    place = cv2.getRotationMatrix2D((280, 200), tilt, 1) + np.array([[0, 0, 110], [0, 0, 90]])
    photo = cv2.warpAffine(sheet, place, (780, 580), borderValue=desk) * np.linspace(0.8, 1, 780)[:, None]
    noise = np.random.default_rng(0).normal(0, 2, photo.shape)
    return (photo + noise).clip(0, 255).astype(np.uint8), cv2.warpAffine(mask, place, (780, 580)) > 127


@pytest.mark.parametrize(
    "scene",
    [
        {"paper": (236, 200, 150), "desk": (110, 70, 40)},
        {"paper": (250, 235, 120), "desk": (20, 20, 25), "tilt": 12},
        {"paper": (150, 150, 155), "desk": (60, 90, 60), "ink": (20, 30, 110), "tilt": -7},
        {"paper": (240, 240, 240), "desk": (240, 240, 240), "ink": (190, 30, 30), "ruled": True},
        {"paper": (235, 235, 230), "desk": (190, 150, 105), "ink": (120, 120, 120), "tilt": 20, "ruled": True},
    ],
)
def test_writing_is_found_on_any_paper_and_desk_and_only_its_ink_turns_white(scene):
    photo, ink = photographed(**scene)
    assert is_on_paper(photo)
    white = white_on_black(photo)[..., 0] > 100
    assert (white & ink).sum() / (white | ink).sum() > 0.85


def test_neither_a_photo_nor_cars_on_snow_are_writing(aerial_photo):
    snow = np.full((400, 400, 3), 235, np.uint8)
    for left in range(40, 360, 45):
        snow[100:140, left : left + 19] = 50
    assert not any(map(is_on_paper, (aerial_photo, snow, np.zeros((1, 1, 3), np.uint8))))


@pytest.mark.parametrize("size", [30, 500])
def test_strokes_are_drawn_20_pixels_high(size):
    rows = np.flatnonzero((draw_strokes([np.array([[0, 0], [0.3, 1]]) * size]) > 100).any(axis=(1, 2)))
    assert len(rows) == pytest.approx(20, abs=1)
