"""From samples of more than 8 bits to 8: which values become black and white. docs/data.md states the rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from eqyolo.data.dataset import ValueRange
from eqyolo.data.pictures.raster import RasterBlock
from eqyolo.errors import EqyoloError

SAMPLED_PIXELS = 2**20
CLIPPED_SHARE = 0.001  # at each end
GROUND_SHARE = 0.01  # the ground of a sparse picture is all but this share at each end
OUTLIER_PIXELS = 100
FILL_VALUES = (-32768, -32767, -9999, 32767, 65535)  # usual marks of no data, often undeclared
LARGEST_DATUM = 1e30  # float pictures mark no data with their type's extremes
BLACK_GROUND_SHARE = 0.75  # more zeros than this are a dark ground, and fewer may be a border
FEW_LEVELS = 16
WIDENINGS = (257, 256, 1 / 255)  # the factors by which programs store 8-bit pictures in wider types
NEAR, FAR = 4, 24  # pixels apart
NOISE_RATIO = 0.85
PATCH = np.ones((3, 3), np.uint8)  # anything smaller is a hot pixel, not an object
POOL = 8
OBJECT_QUANTILE = 0.9


@dataclass(frozen=True, eq=False)
class RangeSample:
    """What the choice of a range needs from one block. Invalid samples are NaN."""

    values: np.ndarray  # pixel, band
    triples: np.ndarray  # pixel, 3: the brightness of a pixel, and of those NEAR and FAR to its right
    bright: np.ndarray  # for each POOL×POOL cell, the highest value that a whole PATCH reaches
    dark: np.ndarray  # likewise, the lowest


def checked_range(value_range: Sequence[float]) -> ValueRange:
    """Return a user's range as two floats, or refuse it."""
    try:
        low, high = map(float, () if isinstance(value_range, str) else value_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise EqyoloError(f"A range is two numbers, the lower first, such as 0 and 4095, not {value_range!r}.")
    return low, high


def stretch(samples: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Map a range linearly to 0 to 255, as uint8. NaN becomes 0."""
    low, high = value_range
    with np.errstate(over="ignore", invalid="ignore"):
        levels = samples.astype(np.result_type(samples.dtype, np.float32))
        levels -= low
        levels *= 255 / (high - low)
        levels += 0.5
        return np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels).astype(np.uint8)


def sampling_step(pixels: int, budget: int = SAMPLED_PIXELS) -> int:
    """Return the spacing, along both axes, that leaves at most `budget` pixels."""
    return math.ceil(math.sqrt(pixels / budget))


def sample_block(block: RasterBlock, no_data: float | None, step: int) -> RangeSample:
    """Take every `step`th pixel of a block, and look at all of them for small objects."""
    visible = block.valid
    if block.alpha is not None and block.alpha.any():
        visible = block.alpha > 0 if visible is None else visible & (block.alpha > 0)
    bands = np.moveaxis(block.samples, 2, 0).astype(np.result_type(block.samples.dtype, np.float32), order="C")
    if no_data is not None:
        bands[bands == no_data] = np.nan
    if visible is not None:
        bands[:, ~visible] = np.nan
    brightest = bands.max(axis=0)
    width = max(0, brightest.shape[1] - FAR)
    triples = [brightest[::step, lag : lag + width : step].ravel() for lag in (0, NEAR, FAR)]
    values = bands[:, ::step, ::step].reshape(len(bands), -1).T.copy()
    return RangeSample(values, np.column_stack(triples), _solid(brightest), -_solid(-bands.min(axis=0)))


def _solid(plane: np.ndarray) -> np.ndarray:
    eroded = cv2.erode(plane, PATCH, borderType=cv2.BORDER_CONSTANT, borderValue=[-np.inf])
    return cv2.dilate(eroded, np.ones((POOL, POOL), np.uint8), anchor=(0, 0))[::POOL, ::POOL].flatten()


def choose_range(samples: Sequence[RangeSample]) -> ValueRange:
    """Return the range for the picture, or the pictures, that the samples come from."""
    values = _data(np.concatenate([sample.values.ravel() for sample in samples]))
    if not len(values):
        return 0.0, 1.0
    nonzero = _data(values, (0, *FILL_VALUES))
    zero_is_fill = _has_many_levels(nonzero) and np.mean(values == 0) < BLACK_GROUND_SHARE
    fills = (0, *FILL_VALUES) if zero_is_fill else FILL_VALUES
    kept = _data(values, fills)
    kept = _without_outliers(kept if len(kept) else values, bands=samples[0].values.shape[1])
    if factor := _widening(kept) or _widening(nonzero):
        return 0.0, 255.0 * factor
    shares = [CLIPPED_SHARE, GROUND_SHARE, 1 - GROUND_SHARE, 1 - CLIPPED_SHARE]
    low, ground_low, ground_high, high = np.quantile(kept, shares, method="nearest").tolist()

    # Objects too few to move a quantile, on a ground of mere noise, would saturate while the noise filled the range.
    if _is_noise(np.concatenate([sample.triples for sample in samples]), fills, ground_low, ground_high):
        spread = ground_high - ground_low
        bright = _data(np.concatenate([sample.bright for sample in samples]), fills)
        dark = _data(np.concatenate([sample.dark for sample in samples]), fills)
        if len(bright := bright[bright > ground_high + spread]):
            high = max(high, float(np.quantile(bright, OBJECT_QUANTILE, method="higher")))
        if len(dark := dark[dark < ground_low - spread]):
            low = min(low, float(np.quantile(dark, 1 - OBJECT_QUANTILE, method="lower")))
    if low == high:
        low, high = float(values.min()), float(values.max())
    if low == high:  # flat: black for zero, and otherwise mid-grey
        return min(0.0, 2 * low), max(0.0, 2 * low) if low else 1.0
    return low, high


def _without_outliers(values: np.ndarray, bands: int) -> np.ndarray:
    """Drop the few values that lie further from the rest than the rest's own spread.

    In a small picture, one glint is more than `CLIPPED_SHARE` of the pixels.
    """
    share = min(GROUND_SHARE, OUTLIER_PIXELS * bands / len(values))
    low, high = np.quantile(values, [share, 1 - share], method="nearest").tolist()
    return values[(values >= 2 * low - high) & (values <= 2 * high - low)]


def _data(values: np.ndarray, fills: tuple[int, ...] = ()) -> np.ndarray:
    return values[_is_datum(values, fills)]


def _is_datum(values: np.ndarray, fills: tuple[int, ...]) -> np.ndarray:
    usable = np.abs(values) < LARGEST_DATUM
    for fill in fills:
        usable &= values != fill
    return usable


def _has_many_levels(values: np.ndarray) -> bool:
    return len(np.unique(values[:: max(1, len(values) // 10_000)])) > FEW_LEVELS


def _widening(values: np.ndarray) -> float | None:
    """Return the factor that makes every value from a whole number of 0 to 255, if one does."""
    if not _has_many_levels(values):  # a few could be multiples by chance
        return None
    lowest, highest = values.min(), values.max()
    for factor in WIDENINGS:
        if lowest >= 0 and FEW_LEVELS * factor <= highest <= 255.001 * factor:
            levels = values / factor
            if np.abs(levels - np.rint(levels)).max() < 0.001:
                return factor
    return None


def _is_noise(triples: np.ndarray, fills: tuple[int, ...], low: float, high: float) -> bool:
    """Tell whether near pixels differ almost as much as far ones: so for noise, even if it is unevenly lit."""
    pixel, near, far = triples[_is_datum(triples, fills).all(axis=1)].clip(low, high).T
    return bool(len(pixel) and np.abs(pixel - near).sum() >= NOISE_RATIO * np.abs(pixel - far).sum())
