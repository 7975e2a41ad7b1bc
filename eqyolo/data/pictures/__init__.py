"""Read a picture, from a file or from memory, as upright 8-bit RGB.

`opening` picks a decoder, which gives a `raster`: `gdal` for TIFF, JPEG 2000 and deep or large files, and `in_memory`
for Pillow's images and for arrays. `rendering` turns any raster into pixels, in the range that `stretch` chooses.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from eqyolo.data.dataset import Picture, ValueRange
from eqyolo.data.pictures.georeference import Georeference
from eqyolo.data.pictures.in_memory import array_raster, image_raster
from eqyolo.data.pictures.opening import MAX_PIXELS as MAX_PIXELS
from eqyolo.data.pictures.opening import check_size, one_line_errors, open_file
from eqyolo.data.pictures.raster import Header, Raster
from eqyolo.data.pictures.rendering import render
from eqyolo.data.pictures.stretch import (
    SAMPLED_PIXELS,
    RangeSample,
    checked_range,
    choose_range,
    sample_block,
    sampling_step,
)
from eqyolo.errors import EqyoloError

PICTURE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .j2k .jfif .jp2 .jpeg .jpg .mpo .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
SAMPLED_PICTURES = 32
SAMPLED_WINDOWS = 64  # in all, of about a megapixel each

PictureSource = str | Path | bytes | Image.Image | np.ndarray
T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class LoadedPicture:
    """A picture, with what is known of how it was read.

    Attributes:
        pixels: Upright uint8 RGB.
        notes: Sentences for the user, such as which range was used. They do not repeat the file's name.
        value_range: The stored values that became black and white, or None for an 8-bit picture.
        georeference: Where it lies on the map, if its file says so.
    """

    pixels: Picture
    notes: tuple[str, ...] = ()
    value_range: ValueRange | None = None
    georeference: Georeference | None = None

    def __repr__(self) -> str:
        return f"LoadedPicture({self.pixels.shape[1]}×{self.pixels.shape[0]}, notes={self.notes})"


def read_picture(source: PictureSource, value_range: ValueRange | None = None, *, name: str | None = None) -> Picture:
    """Read a picture as upright 8-bit RGB.

    Args:
        source: A path, a file's bytes, a PIL image, or an array that is grey or RGB, of any numeric type.
        value_range: The stored values that become black and white, if it has more than 8 bits. By default they are
            chosen from the picture, as docs/data.md describes.
        name: What messages call it, if not by its path.

    Returns:
        A height×width×3 array of uint8. An array that is one already is not copied.

    Raises:
        EqyoloError: If it is missing, damaged, not a picture, or over the limit of size.
    """
    value_range = None if value_range is None else checked_range(value_range)
    if type(source) is np.ndarray and source.dtype == np.uint8 and source.shape[2:] == (3,) and source.size:
        return np.ascontiguousarray(source)
    with _opened(source, name, value_range) as raster:
        return render(raster, value_range)[0]


def as_picture(source: PictureSource) -> Picture:
    """Accept whatever a user may pass as a picture.

    Args:
        source: Anything that `read_picture` takes.

    Returns:
        Upright uint8 RGB, with the default stretch.
    """
    return read_picture(source)


def load_picture(
    source: PictureSource, value_range: ValueRange | None = None, *, name: str | None = None
) -> LoadedPicture:
    """Read a picture with its notes, its range and its georeference.

    Args:
        source: As for `read_picture`.
        value_range: Likewise.
        name: Likewise.

    Returns:
        The pixels that `read_picture` gives, and what is known of them.
    """
    given = None if value_range is None else checked_range(value_range)
    with _opened(source, name, given) as raster:
        pixels, used = render(raster, given)
        notes = list(raster.header.notes)
        if used and not given:
            notes.append(f"Its {raster.header.dtype} values were stretched: {describe_range(used)}")
        return LoadedPicture(pixels, tuple(notes), used, raster.locate())


def shared_ranges(paths: Iterable[str | Path]) -> dict[str, ValueRange]:
    """Choose one range for pictures that belong together, such as the tiles of one slide.

    It comes from at most 32 of them, evenly spaced in the order of their paths, so it is the same on every run.

    Args:
        paths: The pictures. Unreadable ones are passed over.

    Returns:
        A range for each type of sample, such as `uint16`, that has more than 8 bits among those looked at. A picture's
        own type is `read_header(path).dtype`.
    """
    chosen = _evenly(sorted(map(str, paths)), SAMPLED_PICTURES)
    samples: dict[str, list[RangeSample]] = defaultdict(list)
    for path in chosen:
        with suppress(EqyoloError), open_file(Path(path), path) as raster:
            if raster.header.deep:
                windows = _evenly(raster.windows, SAMPLED_WINDOWS // len(chosen))
                pixels = sum((rows.stop - rows.start) * (columns.stop - columns.start) for rows, columns in windows)
                step = sampling_step(pixels, SAMPLED_PIXELS // len(chosen))
                samples[raster.header.dtype] += [sample_block(raster.read(at), raster.no_data, step) for at in windows]
    return {dtype: choose_range(taken) for dtype, taken in samples.items()}


def describe_range(value_range: ValueRange) -> str:
    """Return the end of a note that states a range, and how to choose another."""
    return "{:.7g} is black and {:.7g} is white. To choose others, give --range LOW,HIGH.".format(*value_range)


def aerial_sample() -> Picture:
    """Return the photo that comes with eqyolo."""
    return read_picture((files("eqyolo_assets") / "samples" / "aerial.png").read_bytes())


def read_header(path: str | Path) -> Header:
    """Look at a picture's file without decoding it.

    Args:
        path: The file.

    Returns:
        Its stored size, orientation and type of sample. `upright_size` is the size that `read_picture` gives.
    """
    with open_file(Path(path), str(path)) as raster:
        return raster.header


@contextmanager
def _opened(source: PictureSource, name: str | None, value_range: ValueRange | None) -> Iterator[Raster]:
    if isinstance(source, str | os.PathLike):
        with open_file(Path(source), name or str(source)) as raster:
            yield raster
        return
    name = name or "The picture"
    if isinstance(source, bytes | bytearray):
        with open_file(bytes(source), name) as raster:
            yield raster
    elif isinstance(source, Image.Image):
        with one_line_errors(name):
            check_size(*source.size, name)
            source.load()  # for TIFF and HEIC, this applies the orientation and removes its tag
            yield image_raster(source)
    else:
        yield array_raster(source, keep_whole_numbers=value_range is None)


def _evenly(items: Sequence[T], count: int) -> list[T]:
    """Return the middle item of each of `count` equal runs, or all the items if there are no more."""
    count = min(count, len(items))
    return [items[(2 * run + 1) * len(items) // (2 * count)] for run in range(count)]
