from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from eqyolo.data.pictures import as_picture, read_picture
from eqyolo.errors import EqyoloError

NOISE = np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8)
GREY = NOISE[..., [0, 0, 0]]


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("case", ["JPEG RGB", "JPEG CMYK", "PNG P", "PNG RGBA", "PNG I;16", "TIFF RGB", "TIFF F"])
def test_a_pil_image_gives_what_its_file_does(case, orientation):
    kind, mode = case.split()
    image = (
        Image.fromarray(NOISE[..., 0].astype(np.uint16) * 9) if mode == "I;16" else Image.fromarray(NOISE).convert(mode)
    )
    exif, file = Image.Exif(), BytesIO()
    exif[0x0112] = orientation
    image.save(file, kind, exif=exif.tobytes())
    opened = Image.open(file)
    for _ in range(2):
        assert_array_equal(as_picture(opened), read_picture(file.getvalue()))
    assert as_picture(opened).shape == ((50, 37, 3) if orientation == 6 else (37, 50, 3))


@pytest.mark.parametrize(
    ("array", "twin"),
    [
        (NOISE[..., 0], GREY),
        (NOISE[..., :1], GREY),
        (NOISE[..., ::-1], NOISE[..., ::-1]),
        (NOISE.transpose(2, 0, 1) / 255, NOISE),
        (np.dstack([NOISE, NOISE[..., 0]]), NOISE),
        (NOISE[..., 0] > 99, (GREY > 99) * 255),
        (np.ma.masked_less(NOISE[..., 0], 99), GREY * (GREY >= 99)),
        (NOISE.tolist(), NOISE),
    ],
    ids=range(8),
)
def test_arrays_become_rgb(array, twin):
    picture = as_picture(array)
    assert_array_equal(picture, twin)
    assert picture.dtype == np.uint8 and picture.flags.c_contiguous


def test_an_rgb_array_is_not_copied():
    assert as_picture(NOISE) is NOISE


@pytest.mark.parametrize(
    "wrong",
    [None, 5, [[1], [1, 2]], np.zeros((0, 4, 3), np.uint8), np.zeros((2, 9, 9, 3)), np.zeros((9, 9, 8)), [["a"]]],
    ids=range(7),
)
def test_what_is_no_picture_is_an_error(wrong):
    with pytest.raises(EqyoloError, match="picture"):
        as_picture(wrong)
