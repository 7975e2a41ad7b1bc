import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from rasterio import Affine
from rasterio.io import MemoryFile

from eqyolo.data.pictures import MAX_PIXELS, load_picture, opening, raster, read_header, read_picture
from eqyolo.errors import EqyoloError

pytestmark = pytest.mark.filterwarnings("error::rasterio.errors.NotGeoreferencedWarning")

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(0, 256, (37, 50, 3), np.uint8)
INFRA_RED = RANDOM.integers(0, 256, (37, 50), np.uint8)
SMOOTH = np.dstack([*np.meshgrid(np.arange(64) * 3, np.arange(48) * 4), np.full((48, 64), 90)]).astype(np.uint8)
INK = np.zeros((37, 50), np.uint8)
INK[10:20, 10:15] = [60, 255, 255, 255, 120]


@pytest.fixture(autouse=True)
def small_strips(monkeypatch):
    monkeypatch.setattr(raster, "WINDOW_PIXELS", 600)  # so that small pictures have seams too


def saved(picture, kind, **options):
    file, image = BytesIO(), picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    if kind == "HEIF":
        pillow_heif.from_bytes(image.mode, image.size, image.tobytes()).save(file, **options)
    else:
        image.save(file, kind, **options)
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
    assert read_header(path).upright_size == twin.shape[1::-1]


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


@pytest.mark.parametrize(
    "case",
    [
        "JPEG RGB",
        "JPEG L",
        "JPEG CMYK",
        "PNG RGB",
        "PNG RGBA",
        "PNG LA",
        "PNG P",
        "PNG 1",
        "WEBP RGB",
        "BMP RGB",
        "GIF P",
        "PPM RGB",
    ],
)
def test_a_large_file_goes_to_gdal_and_gives_the_same_picture(case, monkeypatch):
    kind, mode = case.split()
    image = Image.fromarray(SMOOTH).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(SMOOTH[..., 0]))
    image.getexif()[0x0112] = 6
    content = saved(image, kind, exif=image.getexif().tobytes(), **({"transparency": 52} if mode == "P" else {}))
    by_pillow = read_picture(content)
    monkeypatch.setattr(opening, "PILLOW_PIXELS", 0)
    monkeypatch.setattr(opening, "image_raster", None)
    assert_near(read_picture(content), by_pillow)


@pytest.mark.parametrize("kind", ["TIFF", "JPEG2000"])
def test_luma_and_chroma_become_rgb(kind):
    assert_near(read_picture(saved(Image.fromarray(SMOOTH).convert("YCbCr"), kind)), SMOOTH)


def test_a_compression_that_gdal_lacks_is_named():
    plain, jpeg_2000 = (struct.pack("<HHIH", 259, 3, 1, code) for code in (1, 34712))
    with pytest.raises(EqyoloError, match="compression, JP2000, is not supported"):
        read_picture(saved(NOISE, "TIFF").replace(plain, jpeg_2000))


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
        assert "first" in load_picture(film).notes[0]


def test_a_transparent_palette_entry_is_ground():
    image = Image.fromarray((INK > 0).astype(np.uint8))
    image.putpalette([0, 255, 0, 0, 0, 0])
    assert_array_equal(read_picture(saved(image, "PNG", transparency=0)), thrice(np.where(INK, 0, 255)))


@pytest.mark.parametrize(("content", "cause"), [(None, "does not exist"), (b"", "is empty"), (b"hi", "not a picture")])
@pytest.mark.parametrize("read", [read_picture, read_header])
def test_a_bad_file_is_named_with_its_cause(tmp_path, read, content, cause):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(EqyoloError, match=rf"bad\.png .*{cause}"):
        read(tmp_path / "bad.png")
    with pytest.raises(EqyoloError, match="is a folder"):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "BMP", "GIF", "JPEG2000"])
@pytest.mark.parametrize("pillow_pixels", [10**6, 0])
@pytest.mark.parametrize("share", [0.002, 0.03, 0.6])
def test_a_truncated_file_gives_one_line_and_no_other_output(kind, share, pillow_pixels, capfd, monkeypatch):
    monkeypatch.setattr(opening, "PILLOW_PIXELS", pillow_pixels)
    whole = saved(NOISE, kind)
    with pytest.raises(EqyoloError, match=r"^upload\.x [^\n]+$"):
        read_picture(whole[: int(len(whole) * share)], name="upload.x")
    assert capfd.readouterr() == ("", "")


def png_claiming(width, height):
    small = saved(INK, "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + small[33:]


@pytest.mark.filterwarnings("error")
def test_400_megapixels_are_allowed_and_pillows_own_limit_stays(tmp_path):
    (tmp_path / "a.png").write_bytes(png_claiming(20_000, 20_001))
    assert read_header(tmp_path / "a.png").upright_size == (20_000, 20_001)
    assert Image.MAX_IMAGE_PIXELS == 89_478_485


@pytest.mark.parametrize("side", [23_000, 60_000])
def test_a_picture_past_the_limit_is_refused_before_decoding(side):
    with MemoryFile() as file:
        options = {"tiled": True, "sparse_ok": True, "transform": Affine.scale(2)}
        file.open(driver="GTiff", width=side, height=side, count=1, dtype="uint8", **options).close()
        for content in (png_claiming(side, side), file.read()):
            with pytest.raises(EqyoloError, match=f"limit of {MAX_PIXELS // 10**6} megapixels"):
                read_picture(content)


def test_threads_can_read_at_once():
    files = [saved(NOISE, "PNG"), saved(NOISE, "WEBP", lossless=True), saved(NOISE, "TIFF"), saved(NOISE, "JPEG2000")]
    with ThreadPoolExecutor(6) as pool:
        assert all((picture == NOISE).all() for picture in pool.map(read_picture, files * 8))


def test_reading_a_jpeg_or_a_plain_png_loads_neither_torch_nor_the_rarer_decoders(tmp_path):
    for name in ("a.jpg", "b.png"):
        Image.fromarray(NOISE).save(tmp_path / name)
    check = (
        "import sys, eqyolo; [item.read() for item in eqyolo.open_dataset(sys.argv[1]).items];"
        "print({'torch', 'rasterio', 'pillow_heif'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", check, tmp_path], text=True).strip() == "set()"
