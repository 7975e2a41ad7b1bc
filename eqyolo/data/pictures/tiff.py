"""Grey, RGB and multi-band TIFF of any depth, read a strip or a tile at a time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Shaped
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from eqyolo.data.dataset import Picture
from eqyolo.data.pictures.pixels import ORIENTATIONS, Header, Plane, flatten, narrowing, strips

READ_AHEAD_BYTES = 2**24
SOFT_EDGE_SHARE = 0.01

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # damage is reported once, by the error


@dataclass(frozen=True)
class Block:
    """Some bands of one rectangle of the picture."""

    first_band: int
    top: int
    left: int
    samples: Shaped[np.ndarray, "height width band"]

    @property
    def place(self) -> tuple[slice, slice]:
        height, width, _ = self.samples.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


def header(tiff: TiffFile) -> Header:
    if not tiff.pages:
        raise ValueError("the TIFF is cut short")
    page = tiff.pages.first
    orientation = page.tags.valueof("Orientation", 1)
    return Header(page.imagewidth, page.imagelength, int(orientation) if orientation in ORIENTATIONS else 1)


def has_plain_bands(tiff: TiffFile) -> bool:
    """Tell whether the samples decode to brightness, and not to inks, palette entries or single bits."""
    page = tiff.pages.first
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression == COMPRESSION.JPEG  # whose decoder gives RGB
    return page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and page.bitspersample >= 8


def decode(tiff: TiffFile) -> Picture:
    """Return the first picture in the file, as stored. Of three or more bands, the first three are RGB."""
    pages = _pages(tiff)
    page = pages[0]
    extras = page.extrasamples
    bands = page.samplesperpixel * len(pages)
    colours = 3 if bands >= 3 else 1
    marked = [band for band, kind in enumerate(extras, bands - len(extras)) if kind and band >= colours]

    def blocks() -> Iterator[Block]:
        for number, each in enumerate(pages):
            for block in _blocks(each):
                yield Block(block.first_band + number, block.top, block.left, block.samples)

    coloured = (block.samples[..., : colours - block.first_band] for block in blocks() if block.first_band < colours)
    narrow = narrowing(np.dtype(page.dtype), coloured)
    picture = np.zeros((page.imagelength, page.imagewidth, 3), np.uint8)
    alpha = np.zeros(picture.shape[:2], np.uint8) if marked else None
    for block in blocks():
        for band, samples in enumerate(np.moveaxis(block.samples, 2, 0), block.first_band):
            if band < colours:
                picture[block.place][..., slice(None) if colours == 1 else [band]] = narrow(samples)[..., None]
            elif alpha is not None and band == marked[0]:
                alpha[block.place] = narrow(samples)
    if alpha is not None and _is_transparency(alpha, picture):
        flatten(picture, alpha, premultiplied=EXTRASAMPLE.ASSOCALPHA in extras)
    return picture


def _pages(tiff: TiffFile) -> list[TiffPage]:
    """Return the first page, or a page for each band where an array was saved as a stack of grey pages."""
    page = tiff.pages.first
    if not tiff.is_shaped or page.samplesperpixel > 1 or len(stack := tiff.series[0]) == 1:
        return [page]
    if len(stack) not in (3, 4) or min(page.shape) <= 4:
        raise ValueError(f"it is a stack of {len(stack)} grey pages, not one picture")
    return [tiff.pages[number].aspage() for number in range(len(stack))]


def _blocks(page: TiffPage) -> Iterator[Block]:
    file = page.parent.filehandle
    if any(start + length > file.size for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise ValueError("the TIFF is cut short")
    planes, _, height, width, bands = page.shaped
    if page.is_final:  # uncompressed, and often one strip as large as the picture
        dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
        file.seek(page.dataoffsets[0])
        for plane in range(planes):
            for rows in strips(height, width):
                samples = file.read_array(dtype, (rows.stop - rows.start) * width * bands)
                yield Block(plane, rows.start, 0, samples.reshape(-1, width, bands))
        return
    for segment, (plane, _, top, left, _), _ in page.segments(maxworkers=1, buffersize=READ_AHEAD_BYTES):
        if segment is not None:  # a sparse file leaves out its empty tiles
            inside = segment[0, : height - top, : width - left]
            for rows in strips(*inside.shape[:2]):
                yield Block(plane, top + rows.start, left, inside[rows])


def _is_transparency(band: Plane, picture: Picture) -> bool:
    """Tell true alpha from a band such as near infra-red, which GDAL and tifffile mark as alpha by default.

    True alpha is either a mask, or holds a drawing that is made in one colour.
    """
    soft = sum(np.count_nonzero((band[rows] > 0) & (band[rows] < 255)) for rows in strips(*band.shape))
    if soft <= SOFT_EDGE_SHARE * np.count_nonzero(band):
        return True
    return all((picture[rows] == picture[0, 0]).all() for rows in strips(*band.shape))
