"""From an open raster to upright 8-bit RGB: the stretch, no-data, transparency and orientation."""

import numpy as np

from eqyolo.data.dataset import Picture, ValueRange
from eqyolo.data.pictures.raster import ORIENTATIONS, Header, Plane, Raster, RasterBlock, windows
from eqyolo.data.pictures.stretch import choose_range, sample_block, sampling_step, stretch
from eqyolo.luma import LUMA

KEPT_BYTES = 2**29  # of samples held between choosing a range and applying it; the rest are decoded again
DARK_INK = 96
SOFT_EDGE_SHARE = 0.01


def render(raster: Raster, value_range: ValueRange | None) -> tuple[Picture, ValueRange | None]:
    """Return a raster's picture, and the range that it was stretched with: None if it has 8 bits."""
    header = raster.header
    kept: dict[int, RasterBlock] = {}
    if not header.deep:
        value_range = None
    elif value_range is None:
        value_range = _own_range(raster, kept)
    picture, stored = _allocate(header)
    alpha = None
    for index, window in enumerate(raster.windows):
        block = kept.pop(index, None) or raster.read(window)
        for part in windows(block.samples.shape):  # a file's own tiles can be as large as the picture
            levels = stretch(block.samples[part], value_range) if value_range else block.samples[part]
            stored[window][part] = 255 - levels if raster.inverted else levels
        if block.valid is not None:
            stored[window][~block.valid] = 0
        if block.alpha is not None:
            alpha = np.empty(stored.shape[:2], np.uint8) if alpha is None else alpha
            alpha[window] = block.alpha
    if alpha is not None and (raster.alpha_is_certain or _is_transparency(alpha, stored)):
        _flatten(stored, alpha, premultiplied=raster.alpha == "premultiplied")
    return picture, value_range


def _own_range(raster: Raster, kept: dict[int, RasterBlock]) -> ValueRange:
    step, samples, held = sampling_step(raster.header.width * raster.header.height), [], 0
    for index, window in enumerate(raster.windows):
        block = raster.read(window)
        samples.append(sample_block(block, raster.no_data, step))
        if (held := held + block.samples.nbytes) <= KEPT_BYTES:
            kept[index] = block
    return choose_range(samples)


def _allocate(header: Header) -> tuple[Picture, Picture]:
    """Return an empty upright picture, and a view of it that is indexed as the file stores it."""
    picture = np.empty((*header.upright_size[::-1], 3), np.uint8)
    swap, mirror_x, mirror_y = ORIENTATIONS[header.orientation]
    unmirrored = picture[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
    return picture, unmirrored.swapaxes(0, 1) if swap else unmirrored


def _is_transparency(band: Plane, picture: Picture) -> bool:
    """Tell true alpha from a band such as near infra-red: it is a mask, or holds a drawing made in one colour."""
    soft = sum(np.count_nonzero((band[part] > 0) & (band[part] < 255)) for part in windows(band.shape))
    if soft <= SOFT_EDGE_SHARE * np.count_nonzero(band):
        return True
    return all((picture[part] == picture[0, 0]).all() for part in windows(band.shape))


def _flatten(picture: Picture, alpha: Plane, premultiplied: bool) -> None:
    """Put a transparent picture on a ground, in place: white under a dark drawing, and black under anything else."""
    if alpha.min() == 255 or alpha.max() == 0:  # an alpha that hides everything was never filled in
        return
    ground = 0
    if (cover := int(alpha.sum(dtype=np.int64)) / 255) < alpha.size / 2:
        weights = (1 if premultiplied else alpha[part] / np.float32(255) for part in windows(alpha.shape))
        light = sum(
            float((picture[part] @ LUMA * w).sum()) for part, w in zip(windows(alpha.shape), weights, strict=True)
        )
        ground = 255 if light / cover < DARK_INK else 0
    for part in windows(alpha.shape):
        clear = alpha[part] < 255
        opacity = alpha[part][clear][:, None] / np.float32(255)
        blend = picture[part][clear] * (1 if premultiplied else opacity) + ground * (1 - opacity)
        picture[part][clear] = np.rint(blend).clip(max=255)
