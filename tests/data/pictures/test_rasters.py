"""TIFF, JPEG 2000 and deep PNG: bands, no-data, georeference, and what GDAL may touch."""

import tracemalloc
from io import BytesIO

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.env import get_gdal_config

from eqyolo.data.pictures import gdal, load_picture, raster, read_picture, rendering
from eqyolo.errors import EqyoloError

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(1, 255, (37, 50, 3), np.uint8)
INFRA_RED = RANDOM.integers(0, 256, (37, 50), np.uint8)
INK = np.zeros((37, 50), np.uint8)
INK[10:20, 10:15] = [60, 255, 255, 255, 120]
UTM = {"crs": "EPSG:32635", "transform": Affine(0.5, 0, 500_000, 0, -0.5, 0)}  # from 27° E on the equator


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(raster, "WINDOW_PIXELS", 600)  # so that small pictures have seams too


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": "yes", "blockysize": 5},
        {"bigtiff": "yes", "endianness": "big"},
        {"compress": "lzw", "interleave": "band", "endianness": "big"},
        {"compress": "zstd", "tiled": True, "blockxsize": 32, "blockysize": 16},
        {"photometric": "minisblack"},
    ],
    ids=str,
)
def test_tiff_layouts_give_the_same_pixels(raster_bytes, dtype, options):
    samples = np.dstack([NOISE, INFRA_RED]).astype(dtype) * (1 if dtype == "uint8" else 16)
    assert_array_equal(read_picture(raster_bytes(samples, **options), (0, 255 * 16)), NOISE)


@pytest.mark.parametrize("kind", ["PNG", "JP2OpenJPEG", "PNM"])
def test_deep_colour_keeps_its_low_bits(raster_bytes, kind):
    samples = NOISE.astype(np.uint16) + 1000
    content = cv2.imencode(".ppm", samples[..., ::-1])[1].tobytes() if kind == "PNM" else raster_bytes(samples, kind)
    assert_array_equal(read_picture(content, (1000, 1255)), NOISE)


@pytest.mark.parametrize("photometric", ["minisblack", "rgb", "ycbcr"])
def test_jpeg_inside_tiff_gives_its_colours(raster_bytes, photometric):
    colour = np.full((32, 48, 3), (200, 90, 30), np.uint8)
    assert_allclose(read_picture(raster_bytes(colour, compress="jpeg", photometric=photometric)), colour, atol=3)


@pytest.mark.parametrize(
    "declared", [{"colours": "blue green red undefined"}, {"names": "Blue Green Red NIR"}, {"names": "B2 B3 B4 B8"}]
)
def test_declared_bands_are_honoured(raster_bytes, declared):
    loaded = load_picture(raster_bytes(np.dstack([NOISE[..., ::-1], INFRA_RED]), **declared))
    assert_array_equal(loaded.pixels, NOISE)
    assert "bands 3, 2 and 1" in loaded.notes[0]


def test_a_choice_among_undeclared_bands_is_noted(raster_bytes):
    assert "first three" in load_picture(raster_bytes(np.dstack([NOISE, NOISE]))).notes[0]
    two = load_picture(raster_bytes(NOISE[..., :2]))
    assert_array_equal(two.pixels, NOISE[..., [0, 0, 0]])
    assert "first of its 2 bands" in two.notes[0]


@pytest.mark.parametrize("band", [INFRA_RED, INK, 255 - INK, 0 * INK, 0 * INK + 77], ids=range(5))
@pytest.mark.parametrize(
    "options", [{}, {"alpha": "unspecified"}, {"alpha": "premultiplied"}, {"driver": "JP2OpenJPEG"}]
)
def test_a_fourth_band_that_is_not_alpha_is_ignored_however_it_is_marked(raster_bytes, band, options):
    assert_array_equal(read_picture(raster_bytes(np.dstack([NOISE, band]), **options)), NOISE)


def test_premultiplied_alpha_is_not_applied_twice(raster_bytes):
    content = raster_bytes(np.dstack([INK] * 4), alpha="premultiplied")
    assert_array_equal(read_picture(content), np.dstack([INK] * 3))


def test_no_data_is_black_but_one_saturated_band_is_not(raster_bytes):
    samples, twin = NOISE.copy(), NOISE.copy()
    samples[:5], twin[:5] = 255, 0
    samples[9, 9, 0] = twin[9, 9, 0] = 255
    assert_array_equal(read_picture(raster_bytes(samples, nodata=255)), twin)


@pytest.mark.parametrize("how", ["nodata", "mask", "alpha"])
def test_what_is_masked_is_black_and_does_not_move_the_range(raster_bytes, how):
    samples, valid = NOISE.astype(np.uint16) * 3 + 500, np.ones(INK.shape, bool)
    samples[:12], valid[:12] = 7777, False
    if how == "alpha":
        content = raster_bytes(np.dstack([samples, valid * np.uint16(65535)]), photometric="rgb", alpha="yes")
    else:
        content = raster_bytes(samples, **{how: 7777 if how == "nodata" else valid})
    picture = read_picture(content)
    assert not picture[:12].any()
    assert_array_equal(picture[12:], read_picture(samples[12:]))


def test_palettes_few_bits_and_white_as_zero(raster_bytes):
    palette = {0: (10, 20, 30), 1: (200, 100, 0), 2: (9, 9, 9)}
    indexed = raster_bytes(np.uint8([[0, 1, 2]]), palette=palette, nodata=2, photometric="palette")
    assert read_picture(indexed).tolist() == [[[10, 20, 30], [200, 100, 0], [0, 0, 0]]]
    assert read_picture(raster_bytes(np.uint8([[0, 5, 15]]), nbits=4))[0, :, 0].tolist() == [0, 85, 255]
    for dtype in (np.uint8, np.uint16):
        negative = raster_bytes(np.array([[0, 55, 255]], dtype), photometric="miniswhite")
        assert read_picture(negative, (0, 255))[0, :, 0].tolist() == [255, 200, 0]


def test_a_deep_tiff_is_never_held_whole_and_gdals_cache_is_left_as_it_was(raster_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(raster, "WINDOW_PIXELS", 20_000)
    monkeypatch.setattr(rendering, "KEPT_BYTES", 100_000)
    monkeypatch.setattr(gdal, "LARGE_SAMPLES", 2**20)
    samples = np.tile(NOISE.astype(np.float64), (30, 30, 1))
    (tmp_path / "a.tif").write_bytes(raster_bytes(samples))
    cache = get_gdal_config("GDAL_CACHEMAX")
    tracemalloc.start()
    read_picture(tmp_path / "a.tif", (0, 255))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * samples.nbytes and get_gdal_config("GDAL_CACHEMAX") == cache
    assert_array_equal(
        read_picture(tmp_path / "a.tif"), read_picture(samples, load_picture(tmp_path / "a.tif").value_range)
    )


@pytest.mark.parametrize("driver", ["GTiff", "JP2OpenJPEG"])
def test_a_georeference_gives_map_coordinates_and_degrees(raster_bytes, driver):
    place = load_picture(raster_bytes(NOISE, driver, **UTM)).georeference
    assert place.crs == "EPSG:32635"
    assert_allclose(place.to_map([[0, 0], [10, 20]]), [[500_000, 0], [500_005, -10]])
    assert_allclose(place.to_lon_lat(np.zeros((1, 4, 2))), [[[27, 0]] * 4], atol=1e-9)
    assert place.to_lon_lat(np.zeros((0, 4, 2))).shape == (0, 4, 2)
    assert load_picture(raster_bytes(NOISE, driver)).georeference is None


def test_ground_control_points_place_a_radar_scene(raster_bytes):
    points = [
        GroundControlPoint(row, column, 20 + row / 100, 60 + column / 1000) for row in (0, 37) for column in (0, 50)
    ]
    place = load_picture(raster_bytes(INK, gcps=points, crs="EPSG:4326")).georeference
    assert_allclose(place.to_lon_lat([[[10.5, 20.5]]]), [[[20.205, 60.0105]]], atol=1e-6)


def test_a_local_grid_has_no_longitude(raster_bytes):
    place = load_picture(raster_bytes(NOISE, **UTM | {"crs": 'LOCAL_CS["site",UNIT["metre",1]]'})).georeference
    with pytest.raises(EqyoloError, match="longitude"):
        place.to_lon_lat([[0, 0]])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_georeference_follows_the_orientation_tag(orientation):
    image, file, tags = Image.new("L", (50, 37)), BytesIO(), ImageFileDirectory_v2()
    image.putpixel((10, 20), 255)
    tags[0x0112], tags[33550], tags[33922] = orientation, (0.5, 0.5, 0.0), (0.0, 0.0, 0.0, 500_000.0, 0.0, 0.0)
    tags[34735] = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32635)  # GeoTIFF's keys for a projected system
    image.save(file, "TIFF", tiffinfo=tags)
    loaded = load_picture(file.getvalue())
    (row, column), *_ = np.argwhere(loaded.pixels[..., 0])
    assert_array_equal(loaded.pixels[..., 0], ImageOps.exif_transpose(Image.open(file)))
    assert_allclose(loaded.georeference.to_map([column + 0.5, row + 0.5]), [500_005.25, -10.25])


def test_a_file_that_names_another_is_not_followed(raster_bytes, tmp_path):
    (tmp_path / "other.tif").write_bytes(raster_bytes(INK))
    source = f"<SimpleSource><SourceFilename>{tmp_path}/other.tif</SourceFilename></SimpleSource>"
    vrt = f'<VRTDataset rasterXSize="50" rasterYSize="37"><VRTRasterBand band="1">{source}</VRTRasterBand></VRTDataset>'
    for start in (b"", b"II*\0", b"\xff\x4f\xff\x51"):
        (tmp_path / "a.tif").write_bytes(start + vrt.encode())
        with pytest.raises(EqyoloError, match=r"a\.tif .*damaged"):
            read_picture(tmp_path / "a.tif")


def test_sidecars_are_neither_read_nor_written(raster_bytes, tmp_path):
    no_data = "<NoDataValue>255</NoDataValue>"
    sidecars = {
        "a.tif": raster_bytes(INK, crs="EPSG:32635"),
        "a.tif.aux.xml": f'<PAMDataset><PAMRasterBand band="1">{no_data}</PAMRasterBand></PAMDataset>'.encode(),
        "a.tfw": b"1\n0\n0\n-1\n100\n100\n",
    }
    for name, content in sidecars.items():
        (tmp_path / name).write_bytes(content)
    with pytest.warns(UserWarning, match="geotransform"):
        loaded = load_picture(tmp_path / "a.tif")
    assert (loaded.pixels.max(), loaded.georeference) == (255, None)
    assert {path.name for path in tmp_path.iterdir()} == set(sidecars)


@pytest.mark.parametrize(
    "name", ["zip:/a.zip!b.tif", "file:/b.tif", "GTIFF_DIR:2:b.tif", "a?b#c%20.tif", "caf\udce9.tif"]
)
def test_a_name_is_only_ever_a_local_file(raster_bytes, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EqyoloError, match="does not exist"):
        read_picture(name)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(raster_bytes(NOISE))
    assert_array_equal(read_picture(name), NOISE)


def test_gdals_virtual_paths_are_not_opened(raster_bytes):
    with gdal.MemoryFile(raster_bytes(NOISE)) as file, pytest.raises(EqyoloError, match="does not exist"):
        read_picture(file.name)
