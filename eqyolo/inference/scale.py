"""Finding the scale at which models see most in a picture whose objects are of unknown size."""

from collections.abc import Sequence

import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.detections import Detections
from eqyolo.inference.model import Model, PictureSource, as_picture
from eqyolo.progress import Progress, silent

LADDER = 1.6 ** np.arange(-6, 4)  # 0.06 to 4.1; training varies sizes by more than one rung
PROBE_SIDE = 320  # in the model's pixels
PROBES_PER_SIDE = 2
MIN_SIDE = 24
MAX_SEARCHED_SIDE = 2400
CONF = 0.3
SIZE_TOLERANCE = 0.45  # in log size: a box this far from the training objects' size counts 0.6
HABIT = 1.3  # how much better another scale must look before the models' own is given up
NEAR_ENOUGH = 0.2  # in log size


def best_scale(models: Model | Sequence[Model], picture: PictureSource, progress: Progress = silent) -> float:
    """Return the scale at which the models find the most confident objects of the size that they were trained on."""
    models = [models] if isinstance(models, Model) else models
    pixels = as_picture(picture)
    height, width = pixels.shape[:2]
    own = models[0].default_scale(width, height)
    scales = [float(scale) for scale in own * LADDER if max(width, height) * scale >= MIN_SIDE or scale == own]
    evidence, misfit = [], []
    for scale in scales:
        weights, log_ratios, probed = [], [], 0.0
        for probe in _probes(pixels, scale):
            probed += probe.size / pixels.size
            for model in models:
                found = model.detect_canvas(Canvas(Resized.of(probe, scale, model.conventions.fill)), CONF)
                log_ratios.append(_log_size_ratios(found, scale, model))
                weights.append((found.scores - CONF) ** 2 * np.exp(-0.5 * (log_ratios[-1] / SIZE_TOLERANCE) ** 2))
        weight, log_ratio = np.concatenate(weights), np.concatenate(log_ratios)
        # Enlarging shows the probes less of the picture. Making up for all of that would reward false alarms.
        evidence.append(weight.sum() / min(probed, 1) ** 0.5 * (HABIT if scale == own else 1))
        misfit.append(np.average(log_ratio, weights=weight) if weight.sum() else 0.0)
        progress(len(evidence), len(scales))
    best = int(np.argmax(evidence))
    if not evidence[best]:
        return own
    fitted = scales[best] * np.exp(-misfit[best])
    return own if abs(np.log(fitted / own)) < NEAR_ENOUGH else float(f"{fitted:.2g}")


def busiest_place(model: Model, picture: Picture, scale: float, side: int) -> tuple[float, float]:
    """Return the centre of the square, `side` of the model's pixels across, that holds the most detections."""
    height, width = picture.shape[:2]
    reach = round(MAX_SEARCHED_SIDE / scale / 2)
    left, top = max(width // 2 - reach, 0), max(height // 2 - reach, 0)
    found = model.detect(picture[top : top + 2 * reach, left : left + 2 * reach], scale=scale, conf=CONF).take(
        slice(2000)
    )
    if not len(found):
        return width / 2, height / 2
    centres = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
    neighbours = (np.abs(centres[:, None] - centres) < side / scale / 2).all(axis=-1)
    members = centres[neighbours[(neighbours @ found.scores).argmax()]]
    x, y = (members.min(axis=0) + members.max(axis=0)) / 2
    return float(x + left), float(y + top)


def _probes(picture: Picture, scale: float) -> list[Picture]:
    """Return the whole picture or, where that is large, four parts laid out evenly about its centre."""
    side = round(PROBE_SIDE / scale)
    spans = []
    for length in picture.shape[:2]:
        if length <= PROBES_PER_SIDE * side:
            spans.append([slice(None)])
        else:
            start = (length - 2 * side) // 3
            spans.append([slice(start, start + side), slice(length - start - side, length - start)])
    return [picture[rows, cols] for rows in spans[0] for cols in spans[1]]


def _log_size_ratios(found: Detections, scale: float, model: Model) -> np.ndarray:
    if model.checkpoint.object_size is None:
        return np.zeros(len(found))
    lengths = (found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1) * scale
    return np.log(lengths / model.checkpoint.object_size)
