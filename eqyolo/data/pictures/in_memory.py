"""Rasters of Pillow's images and of arrays."""

import struct
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image

from eqyolo.data.pictures.raster import Header, Raster, RasterBlock, RasterWindow, alpha_plane, known_orientation
from eqyolo.errors import EqyoloError

DEEP_MODES = {"I": "int32", "F": "float32", "I;16": "uint16", "I;16L": "uint16", "I;16B": "uint16", "I;16N": "uint16"}
PLAIN_MODES = {"La": "LA"}  # Pillow cannot convert these to RGB in one step


def exif_orientation(image: Image.Image) -> int:
    """Return an image's EXIF orientation, without decoding it."""
    with suppress(SyntaxError, struct.error):  # viewers show a picture with broken EXIF as it is stored
        # PNG's own getexif decodes the pixels, in search of EXIF after them, where browsers ignore it.
        return known_orientation(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    return 1


def image_raster(image: Image.Image, notes: tuple[str, ...] = ()) -> Raster:
    """Return the raster of a Pillow image, which is decoded when its first window is read."""

    def read(window: RasterWindow) -> RasterBlock:
        rows, columns = window
        box = (columns.start, rows.start, columns.stop, rows.stop)
        piece = image if box == (0, 0, *image.size) else image.crop(box)
        if image.mode in DEEP_MODES:  # which Pillow's conversion would clip to white
            return RasterBlock(np.asarray(piece)[..., None])
        if image.has_transparency_data:
            samples = np.asarray(piece.convert(PLAIN_MODES.get(image.mode, "RGBA")).convert("RGBA"))
            return RasterBlock(samples[..., :3], alpha=samples[..., 3])
        return RasterBlock(np.asarray(piece if image.mode == "RGB" else piece.convert("RGB")))

    return Raster(Header(*image.size, exif_orientation(image), DEEP_MODES.get(image.mode, "uint8"), notes), read)


def array_raster(source: object, keep_whole_numbers: bool) -> Raster:
    """Return the raster of an array: grey, grey with alpha, RGB, or RGB with a fourth band. Bands come last or first.

    With `keep_whole_numbers`, whole numbers from 0 to 255 in a type that no camera writes are taken as 8 bits.
    """
    try:
        array = source if isinstance(source, np.ma.MaskedArray) else np.asarray(source)
    except (TypeError, ValueError, RuntimeError) as error:  # a ragged list, or a tensor on a GPU or with a gradient
        raise EqyoloError(f"This {type(source).__name__} cannot be read as a picture: {error}") from error
    given = f"{array.dtype} of shape {array.shape}" if array.ndim else type(source).__name__
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] > 4 or not array.size or array.dtype.kind not in "buif":
        raise EqyoloError(
            f"A picture must be a path, a PIL image, or a height×width or height×width×3 array of numbers, not {given}."
        )
    mask, values = np.ma.getmask(array), np.ma.getdata(array)
    if values.dtype == bool:
        values = values * np.uint8(255)
    elif keep_whole_numbers and (values.dtype.kind == "f" or values.itemsize > 2) and _holds_8_bits(values):
        values = values.astype(np.uint8)
    height, width, bands = values.shape
    colours = 3 if bands >= 3 else 1

    def read(window: RasterWindow) -> RasterBlock:
        valid = ~mask[window][..., :colours].all(axis=2) if isinstance(mask, np.ndarray) else None
        alpha = alpha_plane(values[window][..., colours]) if bands > colours else None
        return RasterBlock(values[window][..., :colours], valid, alpha)

    return Raster(Header(width, height, dtype=values.dtype.name), read, alpha_is_certain=False)


def _holds_8_bits(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and 1 < values.max() <= 255 and all((row == np.rint(row)).all() for row in values))
