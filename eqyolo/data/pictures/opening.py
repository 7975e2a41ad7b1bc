"""Open a picture file with the decoder that suits its content. The extension plays no part."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, ImageFile, UnidentifiedImageError

from eqyolo.data.pictures.in_memory import exif_orientation, image_raster
from eqyolo.data.pictures.raster import Raster
from eqyolo.errors import EqyoloError

MAX_PIXELS = 500_000_000
PILLOW_PIXELS = 64_000_000  # Pillow decodes a picture whole, at 4 to 16 bytes a pixel; GDAL goes row by row
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JPEG_2000_SIGNATURES = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
# Pillow's classes are called directly: `Image.open` has a process-wide limit of size, and for EPS starts a program.
PILLOW_CLASSES = (
    ("PIL.JpegImagePlugin", "JpegImageFile", b"\xff\xd8"),
    ("PIL.PngImagePlugin", "PngImageFile", b"\x89PNG"),
    ("PIL.WebPImagePlugin", "WebPImageFile", b"WEBP"),
    ("PIL.BmpImagePlugin", "BmpImageFile", b"BM"),
    ("PIL.GifImagePlugin", "GifImageFile", b"GIF8"),
    ("PIL.AvifImagePlugin", "AvifImageFile", b"ftyp"),
    ("pillow_heif", "HeifImageFile", b"ftyp"),
    ("PIL.PpmImagePlugin", "PpmImageFile", b"P"),
)
GDAL_DRIVERS = {"JPEG": "JPEG", "PNG": "PNG", "WEBP": "WEBP", "BMP": "BMP", "GIF": "GIF"}  # by Pillow's names
PNG_DEPTH_BYTE = 24
# JPEG 2000's colour space 18, then a size marker with three components of 8 bits that are not subsampled.
FULL_SYCC = re.compile(rb"colr\x01\0{5}\x12.*?\xff\x4f\xff\x51.{38}(\x07\x01\x01){3}", re.DOTALL)


@contextmanager
def open_file(source: Path | bytes, name: str) -> Iterator[Raster]:
    """Open a file or its bytes. Whatever goes wrong, also while it is read, becomes one line that names it."""
    with one_line_errors(name):
        if isinstance(source, Path) and source.is_dir():
            raise EqyoloError(f"{name} is a folder, not a picture.")
        if isinstance(source, Path) and not source.is_file():  # a pipe can be read only once
            source = source.read_bytes()
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            if not (start := file.read(32)):
                raise EqyoloError(f"{name} is empty.")
            with _decoder(source, file, start, name) as raster:
                check_size(raster.header.width, raster.header.height, name)
                yield raster


def check_size(width: int, height: int, name: str) -> None:
    """Refuse a picture that has no pixels, or more than `MAX_PIXELS`. `name` is what the message calls it."""
    if width * height > MAX_PIXELS:
        raise EqyoloError(
            f"{name} has {width}×{height} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Cut it into pieces or shrink it."
        )
    if not width * height:
        raise EqyoloError(f"{name} has no pixels.")


@contextmanager
def one_line_errors(name: str) -> Iterator[None]:
    """Turn whatever the block raises into an `EqyoloError` about the picture called `name`."""
    try:
        yield
    except EqyoloError:
        raise
    except FileNotFoundError as error:
        raise EqyoloError(f"{name} does not exist.") from error
    except UnidentifiedImageError as error:
        raise EqyoloError(f"{name} is not a picture, or is damaged. Use JPEG, PNG, TIFF, WebP or HEIC.") from error
    except MemoryError as error:
        raise EqyoloError(f"{name} does not fit in this machine's memory.") from error
    except Exception as error:  # on a damaged file, each decoder raises errors of its own kinds
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()) or "it is damaged or cut short"
        raise EqyoloError(f"{name} cannot be read as a picture: {cause.rstrip('.')}.") from error


def _decoder(source: Path | bytes, file: BinaryIO, start: bytes, name: str) -> AbstractContextManager[Raster]:
    if start.startswith(TIFF_SIGNATURES):
        return _gdal(source, "GTiff", read_tags=lambda: _tiff_tags(file, start))
    if start.startswith(JPEG_2000_SIGNATURES):
        return _gdal(source, "JP2OpenJPEG", read_tags=lambda: _jpeg_2000_tags(file))
    image = _pillow_image(file, start)
    check_size(*image.size, name)
    large = image.width * image.height > PILLOW_PIXELS
    if start.startswith((b"P5", b"P6")) and (large or _is_deep_pnm(image)):
        return _gdal(source, "PNM")
    animated = getattr(image, "is_animated", False)
    deep = image.format == "PNG" and start[PNG_DEPTH_BYTE] == 16  # Pillow keeps only the top 8 bits of colour
    if deep or (large and image.format in GDAL_DRIVERS and not animated):
        return _gdal(source, GDAL_DRIVERS[str(image.format)], exif_orientation(image))
    return nullcontext(image_raster(image, ("Only its first frame was read.",) if animated else ()))


def _pillow_image(file: BinaryIO, start: bytes) -> ImageFile.ImageFile:
    for module, name, signature in PILLOW_CLASSES:
        if signature in start[:12]:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # Pillow's ways to say "not my format"
                return getattr(import_module(module), name)(file)
    raise UnidentifiedImageError


def _is_deep_pnm(image: ImageFile.ImageFile) -> bool:
    decoder, _, _, arguments = image.tile[0]
    return image.mode == "I" or (decoder == "ppm" and isinstance(arguments, tuple) and arguments[-1] > 255)


def _gdal(
    source: Path | bytes, driver: str, orientation: int = 1, read_tags: Callable[[], dict[int, object]] = dict
) -> AbstractContextManager[Raster]:
    from eqyolo.data.pictures.gdal import gdal_raster

    return gdal_raster(source, driver, orientation, read_tags)


def _jpeg_2000_tags(file: BinaryIO) -> dict[int, object]:
    """Mark YCbCr as TIFF does. GDAL converts it only where it is subsampled, yet always declares it RGB."""
    return {ExifTags.Base.PhotometricInterpretation: 6} if FULL_SYCC.search(file.read(2**16)) else {}


def _tiff_tags(file: BinaryIO, start: bytes) -> dict[int, object]:
    """Return the tags of a TIFF's first page that GDAL does not report."""
    from PIL.TiffImagePlugin import EXTRASAMPLES, PHOTOMETRIC_INTERPRETATION, ImageFileDirectory_v2

    big = b"+" in start[:4]
    directory = ImageFileDirectory_v2(b"II+\0" + start[4:16] if big else start[:8], prefix=start[:2])
    file.seek(directory.next)
    directory.load(file)
    wanted = (ExifTags.Base.Orientation, PHOTOMETRIC_INTERPRETATION, EXTRASAMPLES)
    return {tag: directory[tag] for tag in wanted if tag in directory}
