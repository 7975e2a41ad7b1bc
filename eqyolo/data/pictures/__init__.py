"""Read any common picture file as upright 8-bit RGB. The content decides the format, never the extension."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from eqyolo.data.dataset import Picture, ValueRange
from eqyolo.data.pictures.georeference import Georeference
from eqyolo.data.pictures.pixels import ORIENTATIONS, Header, flatten, narrowing, strips, upright
from eqyolo.errors import EqyoloError

MAX_PIXELS = 120_000_000
PICTURE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jp2 .jpeg .jpg .mpo .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into pieces or shrink it."


PictureSource = str | Path | bytes | Image.Image | np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class LoadedPicture:
    """A picture, with what its user should know of how it was read."""

    pixels: Picture
    notes: tuple[str, ...] = ()
    value_range: ValueRange | None = None
    georeference: Georeference | None = None


def load_picture(
    source: PictureSource, value_range: ValueRange | None = None, *, name: str | None = None
) -> LoadedPicture:
    """Return a picture with its notes, range and georeference. Messages call it `name`, or else by its path."""
    if isinstance(source, Image.Image):
        return LoadedPicture(upright(_from_pillow(source), _header(source).orientation))
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] != 3 or not source.size:
            given = f"{source.dtype} of shape {source.shape}"
            raise EqyoloError(f"A picture must be a path or a height×width×3 array of uint8 RGB, not {given}.")
        return LoadedPicture(np.ascontiguousarray(source))
    with _opened(source, name) as file:
        picture, header = _decode_tiff(file) if _is_tiff(file) else _decode_other(file)
        return LoadedPicture(upright(picture, header.orientation))


def read_picture(source: PictureSource, value_range: ValueRange | None = None, *, name: str | None = None) -> Picture:
    """Return the pixels that `load_picture` gives."""
    if isinstance(value_range, str):
        value_range, name = None, value_range
    return load_picture(source, value_range, name=name).pixels


def as_picture(source: PictureSource) -> Picture:
    """Return whatever holds a picture as uint8 RGB."""
    return read_picture(source)


def aerial_sample() -> Picture:
    """Return the photo that comes with eqyolo."""
    return read_picture((files("eqyolo_assets") / "samples" / "aerial.png").read_bytes())


def picture_size(path: str | Path) -> tuple[int, int]:
    """Return the width and height that `read_picture` would give, without decoding."""
    return read_header(path).upright_size


def read_header(path: str | Path) -> Header:
    """Return a picture's stored size and its orientation, without decoding."""
    with _opened(path, None) as file:
        if not _is_tiff(file):
            return _header(Image.open(file, formats=_formats()))
        from eqyolo.data.pictures import tiff

        with tiff.TiffFile(file) as opened:
            return _within_limit(tiff.header(opened))


class _TooLargeError(Exception):
    pass


@contextmanager
def _opened(source: str | Path | bytes, name: str | None) -> Iterator[BinaryIO]:
    """Open a source, and turn whatever goes wrong while it is read into one line that names it."""
    name = name or ("The picture" if isinstance(source, bytes) else str(source))
    try:
        if not isinstance(source, bytes) and Path(source).is_dir():
            raise EqyoloError(f"{name} is a folder, not a picture.")
        with BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.read(1):
                raise EqyoloError(f"{name} is empty.")
            yield file
    except EqyoloError:
        raise
    except FileNotFoundError as error:
        raise EqyoloError(f"{name} does not exist.") from error
    except _TooLargeError as error:
        raise EqyoloError(f"{name} has {error} pixels, {TOO_LARGE}") from error
    except Image.DecompressionBombError as error:
        raise EqyoloError(f"{name} is {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise EqyoloError(f"{name} is not a picture, or is damaged. Use JPEG, PNG, TIFF, WebP or HEIC.") from error
    except Exception as error:  # on a damaged file, each decoder raises errors of its own kinds
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()) or type(error).__name__
        raise EqyoloError(f"{name} cannot be read as a picture: {cause.rstrip('.')}.") from error


@cache
def _formats() -> list[str]:
    """Set Pillow up, and return the formats that it may try. Some others, such as EPS, would start a program."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.init()
    if Image.MAX_IMAGE_PIXELS:  # Pillow would warn from 89 megapixels, and has no limit per call
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, 2 * MAX_PIXELS)
    return ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000"]


def _is_tiff(file: BinaryIO) -> bool:
    file.seek(0)
    signature = file.read(4)
    file.seek(0)
    return signature in TIFF_SIGNATURES


def _within_limit(header: Header) -> Header:
    if header.width * header.height > MAX_PIXELS:
        raise _TooLargeError(f"{header.width}×{header.height}")
    return header


def _header(image: Image.Image) -> Header:
    orientation = 1
    with suppress(SyntaxError, struct.error):  # viewers show a picture with broken EXIF as it is stored
        # PNG's own getexif decodes the pixels, in search of EXIF after them, where browsers ignore it.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    return _within_limit(Header(*image.size, int(orientation) if orientation in ORIENTATIONS else 1))


def _decode_tiff(file: BinaryIO) -> tuple[Picture, Header]:
    from eqyolo.data.pictures import tiff

    with tiff.TiffFile(file) as opened:
        header = _within_limit(tiff.header(opened))
        if tiff.has_plain_bands(opened):
            return tiff.decode(opened), header
    _formats()
    image = Image.open(file, formats=["TIFF"])
    image.load()  # which, for TIFF alone, also applies the orientation
    return _from_pillow(image), Header(*image.size, 1)


def _decode_other(file: BinaryIO) -> tuple[Picture, Header]:
    image = Image.open(file, formats=_formats())
    header = _header(image)
    if image.format == "WEBP" and not getattr(image, "is_animated", False):
        return _decode_webp(file), header
    return _from_pillow(image), header


def _decode_webp(file: BinaryIO) -> Picture:
    """Decode a still WebP with one copy of its pixels, where Pillow holds four."""
    from imagecodecs import webp_decode

    file.seek(0)
    samples = webp_decode(file.read())
    if samples.shape[2] == 4:
        flatten(samples[..., :3], samples[..., 3])
    return samples[..., :3]


def _from_pillow(image: Image.Image) -> Picture:
    width, height = image.size

    def pieces() -> Iterator[tuple[slice, Image.Image]]:
        return ((rows, image.crop((0, rows.start, width, rows.stop))) for rows in strips(height, width))

    image.load()
    picture = np.empty((height, width, 3), np.uint8)
    if image.mode.startswith(("I", "F")):  # grey of more than 8 bits, which Pillow's conversion would clip to white
        narrow = narrowing(np.asarray(image.crop((0, 0, 1, 1))).dtype, (np.asarray(piece) for _, piece in pieces()))
        for rows, piece in pieces():
            picture[rows] = narrow(np.asarray(piece))[..., None]
    elif image.has_transparency_data:
        alpha = np.empty((height, width), np.uint8)
        for rows, piece in pieces():
            samples = np.asarray(piece.convert("RGBA"))
            picture[rows], alpha[rows] = samples[..., :3], samples[..., 3]
        flatten(picture, alpha)
    else:
        for rows, piece in pieces():
            picture[rows] = np.asarray(piece.convert("RGB"))
    return picture
