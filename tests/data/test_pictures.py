import struct
import subprocess
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from eqyolo.data.pictures import MAX_PIXELS, picture_size, pixels, read_picture
from eqyolo.errors import EqyoloError

pillow_heif.register_heif_opener()

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(0, 256, (37, 50, 3), np.uint8)
INFRA_RED = RANDOM.integers(0, 256, (37, 50), np.uint8)
SMOOTH = np.dstack([*np.meshgrid(np.arange(64) * 3, np.arange(48) * 4), np.full((48, 64), 90)]).astype(np.uint8)
INK = np.zeros((37, 50), np.uint8)
INK[10:20, 10:15] = [60, 255, 255, 255, 120]
WIDENINGS = {
    "x257": lambda levels: levels * 257,
    "x256": lambda levels: levels * 256,
    "x64": lambda levels: levels * 64,
    "x16": lambda levels: levels * 16,
    "x4095/255": lambda levels: np.rint(levels * 4095 / 255),
    "x4095//255": lambda levels: levels * 4095 // 255,
    "x4": lambda levels: levels * 4,
    "x1": lambda levels: levels,
}


@pytest.fixture(autouse=True)
def small_strips(monkeypatch):
    monkeypatch.setattr(pixels, "STRIP_PIXELS", 600)  # so that small pictures have seams too


def saved(picture, kind, **options):
    file = BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(file, kind, **options)
    return file.getvalue()


def as_tiff(samples, **options):
    file = BytesIO()
    tifffile.imwrite(file, samples, **{"photometric": "rgb", **options})
    return file.getvalue()


def thrice(grey):
    return np.dstack([grey] * 3)


def assert_near(picture, twin):
    assert picture.shape == twin.shape
    assert np.abs(picture.astype(int) - twin).mean() < 3


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000"])
def test_content_decides_the_format_and_the_result_is_a_plain_array(tmp_path, kind):
    path = tmp_path / "wrong 名.JPG"
    path.write_bytes(saved(NOISE, kind, lossless=True))
    picture = read_picture(path)
    assert_array_equal(picture, NOISE, strict=True)
    assert picture.flags.c_contiguous and picture.flags.writeable


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "TIFF/CMYK", "HEIF"])
def test_orientation_is_applied_once(tmp_path, kind, orientation):
    stored = Image.fromarray(SMOOTH)
    stored.getexif()[0x0112] = orientation
    twin = np.asarray(ImageOps.exif_transpose(stored))
    kind, _, mode = kind.partition("/")
    options = {} if kind == "TIFF" else {"quality": 95}
    path = tmp_path / "picture"
    path.write_bytes(saved(stored.convert(mode or "RGB"), kind, exif=stored.getexif().tobytes(), **options))
    assert_near(read_picture(path), twin)
    assert picture_size(path) == twin.shape[1::-1]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_broken_exif_leaves_the_picture_as_stored(kind):
    assert_near(read_picture(saved(SMOOTH, kind, exif=b"Exif\0\0not a directory")), SMOOTH)


@pytest.mark.parametrize(
    "case", ["PNG L", "PNG LA", "PNG P", "PNG 1", "GIF P", "TIFF L", "TIFF P", "TIFF 1", "TIFF CMYK", "JPEG CMYK"]
)
def test_colour_modes_give_their_rgb_twin(case):
    kind, mode = case.split()
    image = Image.fromarray(SMOOTH).convert(mode)
    check = assert_near if kind == "JPEG" else assert_array_equal
    check(read_picture(saved(image, kind)), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("brightest", [255, 60, 12])
@pytest.mark.parametrize("widening", WIDENINGS)
def test_16_bit_pictures_give_their_8_bit_twin_however_dark(widening, brightest):
    twin = (NOISE.astype(int) * brightest // 255).astype(np.uint8)
    wide = WIDENINGS[widening](twin.astype(int)).astype(np.uint16)
    assert_array_equal(read_picture(as_tiff(wide)), twin)
    assert_array_equal(read_picture(saved(wide[..., 0], "PNG")), thrice(twin[..., 0]))


@pytest.mark.parametrize("depth", [10, 12, 14, 16])
def test_sensor_data_keeps_its_top_8_bits_despite_a_no_data_value(depth):
    low_bits = np.random.default_rng(depth).integers(0, 2 ** (depth - 8), NOISE.shape)
    wide, twin = (NOISE.astype(int) * 2 ** (depth - 8) + low_bits).astype(np.uint16), NOISE.copy()
    wide[0], twin[0] = 65535, 255
    assert_array_equal(read_picture(as_tiff(wide)), twin)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "i2"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bigtiff": True, "rowsperstrip": 5},
        {"compression": "lzw", "rowsperstrip": 5},
        {"compression": "deflate", "predictor": True},
        {"tile": (16, 32)},
        {"photometric": "minisblack"},
    ],
    ids=str,
)
def test_tiff_layouts_give_the_same_pixels(planes, dtype, options):
    samples = np.dstack([NOISE, INFRA_RED]).astype(int) * (1 if dtype == "u1" else 16)
    samples = np.moveaxis(samples, 2, 0) if planes == "separate" else samples
    assert_array_equal(read_picture(as_tiff(samples.astype(dtype), planarconfig=planes, **options)), NOISE)


@pytest.mark.parametrize("options", [{}, {"tile": (32, 32)}], ids=str)
def test_jpeg_inside_tiff_gives_rgb(options):
    assert_near(read_picture(as_tiff(SMOOTH, compression="jpeg", **options)), SMOOTH)


def test_bands_saved_as_pages_are_one_picture_and_other_stacks_are_refused():
    assert_array_equal(read_picture(as_tiff(np.moveaxis(NOISE, 2, 0), photometric="minisblack")), NOISE)
    with pytest.raises(EqyoloError, match="stack of 37 grey pages"):
        read_picture(as_tiff(NOISE, photometric="minisblack"))


@pytest.mark.parametrize("band", [INFRA_RED, INK, 255 - INK, 0 * INK, 0 * INK + 77], ids=range(5))
@pytest.mark.parametrize("mark", ["unspecified", "unassalpha", "assocalpha"])
def test_a_fourth_band_that_is_not_alpha_is_ignored_however_it_is_marked(band, mark):
    assert_array_equal(read_picture(as_tiff(np.dstack([NOISE, band]), extrasamples=[mark])), NOISE)


@pytest.mark.parametrize("white", [1, 255, 4095, 65535])
@pytest.mark.parametrize("no_data", [np.nan, -9999])
def test_float_tiff_gives_its_twin_with_no_data_black(white, no_data):
    samples, twin = (NOISE / 255 * white).astype(np.float32), NOISE.copy()
    samples[0], twin[0] = no_data, 0
    assert_array_equal(read_picture(as_tiff(samples)), twin)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
class TestTransparency:
    def read(self, colour, alpha, kind):
        return read_picture(saved(np.dstack([colour, alpha]), kind, lossless=True))

    def test_a_dark_drawing_goes_on_white(self, kind):
        assert_array_equal(self.read(0 * NOISE, INK, kind), thrice(255 - INK))

    def test_a_light_drawing_goes_on_black(self, kind):
        assert_array_equal(self.read(0 * NOISE + 255, INK, kind), thrice(INK))

    def test_the_rim_of_even_a_dark_mosaic_is_black(self, kind):
        inside = np.pad(np.ones((31, 44), np.uint8), 3)
        assert_array_equal(self.read(NOISE // 4, inside * 255, kind), NOISE // 4 * inside[..., None])

    def test_opaque_alpha_changes_nothing(self, kind):
        assert_array_equal(self.read(NOISE, 0 * INK + 255, kind), NOISE)


def test_an_animation_gives_its_first_frame():
    for kind in ("WEBP", "PNG", "TIFF"):
        film = saved(NOISE, kind, lossless=True, save_all=True, append_images=[Image.fromarray(255 - NOISE)])
        assert_array_equal(read_picture(film), NOISE)


def test_a_transparent_palette_entry_is_ground():
    image = Image.fromarray((INK > 0).astype(np.uint8))
    image.putpalette([0, 255, 0, 0, 0, 0])
    assert_array_equal(read_picture(saved(image, "PNG", transparency=0)), thrice(np.where(INK, 0, 255)))


def test_premultiplied_alpha_is_not_applied_twice():
    assert_array_equal(read_picture(as_tiff(np.dstack([INK] * 4), extrasamples=["assocalpha"])), thrice(INK))


@pytest.mark.parametrize(("content", "cause"), [(None, "does not exist"), (b"", "is empty"), (b"hi", "not a picture")])
@pytest.mark.parametrize("read", [read_picture, picture_size])
def test_a_bad_file_is_named_with_its_cause(tmp_path, read, content, cause):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(EqyoloError, match=rf"bad\.png .*{cause}"):
        read(tmp_path / "bad.png")
    with pytest.raises(EqyoloError, match="is a folder"):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "BMP", "GIF"])
@pytest.mark.parametrize("share", [0.002, 0.03, 0.6])
def test_a_truncated_file_gives_one_line_and_no_other_output(kind, share, capfd):
    whole = saved(NOISE, kind)
    with pytest.raises(EqyoloError, match=r"^upload\.x [^\n]+$"):
        read_picture(whole[: int(len(whole) * share)], "upload.x")
    assert capfd.readouterr() == ("", "")


def png_claiming(width, height):
    small = saved(INK, "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + small[33:]


@pytest.mark.filterwarnings("error")
def test_100_megapixels_are_allowed_and_sized_from_the_header(tmp_path):
    (tmp_path / "a.png").write_bytes(png_claiming(12_000, 9_000))
    assert picture_size(tmp_path / "a.png") == (12_000, 9_000)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_picture_past_the_limit_is_refused_before_decoding(side):
    file = BytesIO(as_tiff(NOISE, metadata=None))
    with tifffile.TiffFile(file) as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(side)
    for content in (png_claiming(side, side), file.getvalue()):
        with pytest.raises(EqyoloError, match=f"limit of {MAX_PIXELS // 10**6} megapixels"):
            read_picture(content)


def test_a_deep_tiff_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(pixels, "STRIP_PIXELS", 20_000)
    samples = np.tile(np.dstack([NOISE, INFRA_RED]).astype(np.uint16) * 16, (30, 30, 1))
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb")
    read_picture(as_tiff(NOISE))  # imports are not counted
    tracemalloc.start()
    read_picture(tmp_path / "a.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * samples.nbytes


def test_threads_can_read_at_once():
    files = [saved(NOISE, "PNG"), saved(NOISE, "WEBP", lossless=True), as_tiff(NOISE, compression="lzw")] * 8
    with ThreadPoolExecutor(6) as pool:
        assert all((picture == NOISE).all() for picture in pool.map(read_picture, files))


def test_importing_the_readers_loads_neither_torch_nor_the_rarer_decoders():
    check = "import sys, eqyolo.data.open; print({'torch', 'tifffile', 'imagecodecs', 'pillow_heif'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
