"""Rasters that GDAL decodes, through rasterio. Importing this loads GDAL, so it is imported only when needed."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader, MemoryFile

from eqyolo.data.pictures.georeference import Georeference
from eqyolo.data.pictures.raster import Header, Raster, RasterBlock, RasterWindow, alpha_plane, known_orientation

SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # no sidecar is looked for: one could name other files, or URLs
    "GDAL_PAM_ENABLED": "NO",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # which takes a file that is cut short for whole
    "GDAL_ALLOW_LARGE_LIBJPEG_MEM_ALLOC": "YES",  # a progressive JPEG's coefficients are held whole,
    "JPEGMEM": "0",  # and GDAL allows them 500 MB unless this is set
}
CACHE_BYTES = 2**27
LARGE_SAMPLES = 2**27
RGB, CMYK = ("red", "green", "blue"), ("cyan", "magenta", "yellow", "black")
SATELLITE_BANDS = {"b4": "red", "b04": "red", "b3": "green", "b03": "green", "b2": "blue", "b02": "blue"}
ORIENTATION, PHOTOMETRIC, EXTRA_SAMPLES = 274, 262, 338  # TIFF tags
MIN_IS_WHITE, INKS, YCBCR, ASSOCIATED_ALPHA = 0, 5, 6, 1  # their values

_cache_lock = threading.RLock()


class _Reader(DatasetReader):
    def read_transform(self) -> list[float]:
        """Put off reading the georeference: rasterio warns where there is none, and threads cannot mute warnings."""
        return [0, 1, 0, 0, 0, 1]


@dataclass(frozen=True)
class _Bands:
    """Band numbers, from 1."""

    colours: list[int]
    alpha: int | None
    note: str | None = None


@contextmanager
def gdal_raster(
    source: Path | bytes, driver: str, orientation: int, read_tags: Callable[[], Mapping[int, Any]]
) -> Iterator[Raster]:
    """Open a file with one driver, and no file beside it. `read_tags` gives what GDAL omits, as TIFF tags."""
    try:
        with rasterio.Env(**SETTINGS), ExitStack() as stack:
            name = _gdal_name(source, stack)
            dataset = stack.enter_context(_Reader(name, driver=driver, sharing=False))
            tags = read_tags()
            if tags.get(PHOTOMETRIC) == INKS:  # libtiff's own conversion would mirror each strip by the orientation
                dataset = stack.enter_context(_Reader(f"GTIFF_RAW:{name}", driver=driver, sharing=False))
            if dataset.width * dataset.height * dataset.count > LARGE_SAMPLES:
                stack.enter_context(_small_cache())
            yield _raster(dataset, known_orientation(tags.get(ORIENTATION, orientation)), tags)
    except RasterioError as error:
        codec = re.search(r"missing codec (\w+)", str(error))
        cause = f"its compression, {codec[1]}, is not supported. Save it with Deflate or LZW" if codec else ""
        raise ValueError(cause or "it is damaged or cut short") from error  # GDAL's own words name internal paths


def _gdal_name(source: Path | bytes, stack: ExitStack) -> str:
    """Return a name that GDAL can take for nothing but this file: not for a URL, an archive or a /vsi path."""
    if isinstance(source, Path):
        name = os.path.realpath(source)
        if name.isprintable() and not name.startswith("/vsi") and source.is_file():
            return name
        source = source.read_bytes()
    return stack.enter_context(MemoryFile(source)).name


@contextmanager
def _small_cache() -> Iterator[None]:
    """Bound GDAL's block cache, 5% of the machine's memory, during one large read. It has no bound for one file."""
    with _cache_lock:
        before = get_gdal_config("GDAL_CACHEMAX")
        set_gdal_config("GDAL_CACHEMAX", min(before, CACHE_BYTES))
        try:
            yield
        finally:
            set_gdal_config("GDAL_CACHEMAX", before)


def _raster(dataset: DatasetReader, orientation: int, tiff_tags: Mapping[int, Any]) -> Raster:
    bands = _choose_bands(dataset)
    first = bands.colours[0]
    inverted = tiff_tags.get(PHOTOMETRIC) == MIN_IS_WHITE
    palette = _palette(dataset, first, inverted)
    flags = dataset.mask_flag_enums[first - 1]
    masked = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    no_data = dataset.nodatavals[first - 1]
    transparent_entries = palette is not None and palette[:, 3].min() < 255 and dataset.driver != "GTiff"
    luma_chroma = dataset.driver == "JP2OpenJPEG" and tiff_tags.get(PHOTOMETRIC) == YCBCR

    def read(window: RasterWindow) -> RasterBlock:
        area = rasterio.windows.Window.from_slices(*window)
        planes = dataset.read(bands.colours + ([bands.alpha] if bands.alpha else []), window=area)
        planes = np.abs(planes) if planes.dtype.kind == "c" else planes  # radar's amplitude
        samples = planes[: len(bands.colours)]
        alpha = alpha_plane(planes[-1]) if bands.alpha else None
        valid = dataset.read_masks(first, window=area) > 0 if masked else None
        if no_data is not None:
            has_data = (samples != no_data).any(axis=0)  # one band at that value is merely saturated, or dark
            valid = has_data if valid is None else valid & has_data
        if palette is not None:
            colours = palette.take(samples[0], axis=0, mode="clip")
            return (
                RasterBlock(colours[..., :3], None, colours[..., 3])
                if transparent_entries
                else RasterBlock(colours[..., :3], valid, alpha)
            )
        if len(samples) == len(CMYK):
            clear = 1 - samples / np.float32(np.iinfo(samples.dtype).max)
            samples = np.rint(255 * clear[:3] * clear[3]).astype(np.uint8)
        if luma_chroma:
            return RasterBlock(cv2.cvtColor(np.dstack(samples[[0, 2, 1]]), cv2.COLOR_YCrCb2RGB), valid, alpha)
        return RasterBlock(np.moveaxis(samples, 0, 2), valid, alpha)

    notes = [bands.note] if bands.note else []
    if dataset.driver == "GTiff" and (pages := len(dataset.subdatasets)) > 1:
        notes.append(f"Only the first of its {pages} pages was read.")
    dtype = "uint8" if palette is not None or len(bands.colours) == len(CMYK) else dataset.dtypes[first - 1]
    header = Header(dataset.width, dataset.height, orientation, dtype, tuple(notes))
    return Raster(
        header,
        read,
        tile=dataset.block_shapes[first - 1],
        no_data=no_data,
        alpha="premultiplied" if ASSOCIATED_ALPHA in tiff_tags.get(EXTRA_SAMPLES, ()) else "straight",
        alpha_is_certain=dataset.driver not in ("GTiff", "JP2OpenJPEG"),
        inverted=inverted and palette is None,
        locate=lambda: _georeference(dataset, header),
    )


def _choose_bands(dataset: DatasetReader) -> _Bands:
    """Find red, green and blue by the bands' names, else by their declared colours, else by their order."""
    declared = [colour.name for colour in dataset.colorinterp]
    names = [(name or "").strip().lower() for name in dataset.descriptions]
    names = [SATELLITE_BANDS.get(name, name) for name in names]
    alpha = declared.index("alpha") + 1 if "alpha" in declared[1:] and declared[0] != "alpha" else None
    others = [band for band in dataset.indexes if band != alpha]
    for kinds, wanted in ((names, RGB), (declared, RGB), (declared, CMYK)):
        if set(wanted) <= set(kinds):
            colours = [kinds.index(colour) + 1 for colour in wanted]
            note = "Its bands {}, {} and {} were read as red, green and blue, as it declares.".format(*colours)
            return _Bands(colours, None if alpha in colours else alpha, note if colours[:3] != [1, 2, 3] else None)
    if len(others) > 3:
        note = f"Its {len(others)} bands have no declared colours, so the first three were read as red, green and blue."
        return _Bands(others[:3], alpha, note)
    if len(others) == 2:
        return _Bands(others[:1], alpha, "Only the first of its 2 bands was read, as grey.")
    return _Bands(others, alpha)


def _palette(dataset: DatasetReader, band: int, inverted: bool) -> np.ndarray | None:
    """Return the RGBA colour of each value, for a palette or for grey of fewer than 8 bits."""
    bits = int(dataset.tags(band, ns="IMAGE_STRUCTURE").get("NBITS", 8))
    if dataset.colorinterp[band - 1].name == "palette" and not (inverted and dataset.dtypes[band - 1] != "uint8"):
        return np.array(list(dataset.colormap(band).values()), np.uint8)
    if bits < 8 and dataset.count == 1:
        grey = np.linspace(0, 255, 2**bits).round().astype(np.uint8)
        return np.column_stack([grey, grey, grey, np.full_like(grey, 255)])
    return None


def _georeference(dataset: DatasetReader, header: Header) -> Georeference | None:
    to_stored = np.linalg.inv(header.to_upright)
    if dataset.crs:
        left, x_by_column, x_by_row, top, y_by_column, y_by_row = DatasetReader.read_transform(dataset)
        to_map = np.array([[x_by_column, x_by_row, left], [y_by_column, y_by_row, top]], float)
        if (to_map != np.eye(2, 3)).any():  # GDAL's stand-in for a missing transform
            return Georeference(to_map @ to_stored, _crs_text(dataset.crs))
    points, crs = dataset.gcps
    return Georeference(to_stored[:2], _crs_text(crs), tuple(points)) if crs and len(points) >= 3 else None


def _crs_text(crs: rasterio.CRS) -> str:
    code = crs.to_authority(confidence_threshold=100)
    return ":".join(code) if code else crs.to_wkt()
