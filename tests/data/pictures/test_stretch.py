import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eqyolo.data.open import open_dataset
from eqyolo.data.pictures import aerial_sample, load_picture, read_picture

SCENE = aerial_sample()[200:328, 300:428]
SENSOR = SCENE.astype(np.uint16) * 16 + np.random.default_rng(0).integers(0, 16, SCENE.shape, np.uint16)


def test_the_range_lies_between_the_stated_percentiles():
    loaded = load_picture(SENSOR)
    low, high = np.percentile(SENSOR, [0.1, 99.9])
    assert_allclose(loaded.value_range, (low, high), atol=16)
    assert_allclose(loaded.pixels, ((SENSOR - low) / (high - low) * 255).clip(0, 255), atol=2)
    assert f"{loaded.value_range[0]:g} is black" in loaded.notes[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda values: values + 32768,
        lambda values: values.astype(np.int16) - 2000,
        lambda values: values.astype(np.int32) + 2**30,
        lambda values: values.astype(np.float32) * 1e-9,
        lambda values: values.astype(">u2"),
    ],
)
def test_gain_and_offset_change_nothing(change):
    assert_allclose(read_picture(change(SENSOR)), read_picture(SENSOR), atol=1)


@pytest.mark.parametrize("side", [1, 3, 9])
@pytest.mark.parametrize("value", [20_000, 60_000, np.inf, np.nan, -5000])
def test_a_glint_changes_only_itself(side, value):
    samples = SENSOR.astype(np.float32)
    samples[5 : 5 + side, 5 : 5 + side] = value
    assert_allclose(read_picture(samples)[20:], read_picture(SENSOR)[20:], atol=2)


@pytest.mark.parametrize("fill", [0, -9999, 65535, -3.4e38, np.nan])
def test_an_undeclared_border_does_not_move_the_range(fill):
    samples = SENSOR.astype(np.float32) + 30_000
    bordered = np.pad(samples, ((0, 60), (0, 0), (0, 0)), constant_values=fill)
    assert_array_equal(read_picture(bordered)[:128], read_picture(samples))


@pytest.mark.parametrize("brightest", [255, 60])
@pytest.mark.parametrize(("factor", "dtype"), [(257, "u2"), (256, "u2"), (1 / 255, "f4"), (1, "f4"), (1, "i8")])
def test_8_bits_in_a_wider_type_come_back_exactly(factor, dtype, brightest):
    twin = (SCENE.astype(int) * brightest // 255).astype(np.uint8)
    assert_array_equal(read_picture((twin.astype(int) * factor).astype(dtype)), twin)


@pytest.mark.parametrize("side", [700, 1500])
@pytest.mark.parametrize("ground", ["zero", "camera", "uneven", "speckle"])
def test_a_few_bright_objects_keep_their_shading_and_their_ground_stays_dark(ground, side):
    random = np.random.default_rng(1)
    shape = (side, side)
    samples = {
        "zero": np.zeros(shape),
        "camera": random.normal(400, 8, shape),
        "uneven": random.normal(400, 8, shape) + np.linspace(0, 120, side),
        "speckle": random.rayleigh(60, shape),
    }[ground]
    for top, level in ((100, 3000), (300, 1500)):
        samples[top : top + 8, 200:220] += level + random.normal(0, 20, (8, 20))
    samples[500, 500] = 60_000
    picture = read_picture(samples.astype(np.uint16))[..., 0]
    assert picture[400:].mean() < 10
    assert picture[100:108, 200:220].mean() > 240 and 110 < picture[300:308, 200:220].mean() < 150


def test_a_few_dark_objects_keep_their_ground_bright():
    samples = np.random.default_rng(2).normal(3000, 8, (700, 700))
    samples[100:110, 100:110] -= 2000
    picture = read_picture(samples.astype(np.uint16))
    assert picture[200:].mean() > 245 and picture[100:110, 100:110].mean() < 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("value", "level"), [(0, 0), (np.nan, 0), (1234.5, 128), (-7.5, 128), (65535, 128)])
@pytest.mark.parametrize("shape", [(1, 1), (9, 30)])
def test_a_flat_picture_is_black_or_grey(value, level, shape):
    assert_allclose(read_picture(np.full(shape, value, np.float32)), level, atol=1)


def test_a_thin_line_on_a_flat_ground_shows():
    samples = np.full((900, 900), 500, np.uint16)
    samples[7, 100:200] = 900
    assert_array_equal(read_picture(samples)[..., 0], (samples > 500) * 255)


def test_a_given_range_is_used_for_deep_pictures_only():
    loaded = load_picture(np.uint16([[0, 100, 200, 300, 400]]), (100, 300))
    assert (loaded.pixels[0, :, 0].tolist(), loaded.value_range, loaded.notes) == (
        [0, 0, 128, 255, 255],
        (100, 300),
        (),
    )
    assert load_picture(SCENE, (100, 300)).value_range is None
    assert_array_equal(load_picture(SCENE, (100, 300)).pixels, SCENE)


@pytest.mark.parametrize("layout", ["yolo", "coco"])
def test_the_tiles_of_a_data_set_share_one_range_however_it_is_opened(write, layout):
    for split, gain in (("train", 4), ("val", 1)):
        tile = SENSOR[..., 0] * gain
        tile[0, 0] = 2000
        files = {f"ds/{split}/images/a.png": cv2.imencode(".png", tile)[1].tobytes()}
        coco = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": []}
        root = write(files | ({f"ds/{split}/coco.json": coco} if layout == "coco" else {})) / "ds"
    part = "val/coco.json" if layout == "coco" else "val/images"
    opened = [
        open_dataset(root, "train"),
        open_dataset(root, "val"),
        open_dataset(root / "val"),
        open_dataset(root / part),
    ]
    assert len({dataset.value_range for dataset in opened}) == 1
    assert len({dataset.items[0].read()[0, 0, 0] for dataset in opened}) == 1
    assert "share one stretch" in opened[1].notes[-1] and root / "train/images/a.png" in opened[1].files
    assert open_dataset(root, "val", value_range=(0, 4000)).items[0].read()[0, 0, 0] == 128
