"""Finding the scale, and the place, at which models see most in a picture whose objects are of unknown size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.inference.boxes import areas, intersections
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.model import Model, PictureSource, as_picture
from eqyolo.progress import Progress, silent

LADDER = 1.6 ** np.arange(-6, 4)  # 0.06 to 4.1; training varies sizes by more than one rung
PROBE_SIDE = 320  # in the model's pixels, like the next two
MIN_SIDE = 24
MAX_SEARCHED_PIXELS = 25_000_000
CONF = 0.3
SIZE_TOLERANCE = 0.45  # in log size: a box this far from the training objects' size counts 0.6
CLUTTER = 3  # objects lie side by side, while the false alarms on one giant stroke cover each other
HABIT = 1.3  # how much better another scale must look before the models' own is given up
NEAR_ENOUGH = 0.2  # in log size
LEAST_EVIDENCE = 0.06  # one object that scores 0.55
ENOUGH_EVIDENCE = 0.6  # half a dozen of them; with less, the probes may have missed where the objects are
MAX_WEIGHED = 2000


@dataclass(frozen=True)
class _Trial:
    scale: float
    evidence: float  # grows with the number of confident, separate boxes of the trained size
    misfit: float  # the log of their size over the trained size
    seen: float  # the share of the picture that was looked at


def best_scale(models: Model | Sequence[Model], picture: PictureSource, progress: Progress = silent) -> float:
    """Return the scale at which the models find the most confident objects of the size that they were trained on."""
    models = [models] if isinstance(models, Model) else models
    pixels = as_picture(picture)
    height, width = pixels.shape[:2]
    own = models[0].default_scale(width, height)
    scales = [float(scale) for scale in own * LADDER if max(width, height) * scale >= MIN_SIDE or scale == own]

    def merit(trial: _Trial) -> float:
        # Enlarging shows the probes less of the picture. Making up for all of that would reward false alarms.
        return trial.evidence / trial.seen**0.5 * (HABIT if trial.scale == own else 1)

    trials = []
    for scale in scales:
        trials.append(_try(models, pixels, _probes(pixels, scale), scale))
        progress(len(trials), len(scales))
    if max(trials, key=merit).evidence < ENOUGH_EVIDENCE:
        unseen = [trial.seen < 1 and width * height * trial.scale**2 <= MAX_SEARCHED_PIXELS for trial in trials]
        for done, index in enumerate(np.flatnonzero(unseen), start=1):
            trials[index] = _try(models[-1:], pixels, [pixels], scales[index])
            progress(done, sum(unseen))
    best = max((trial for trial in trials if trial.evidence >= LEAST_EVIDENCE), key=merit, default=None)
    fitted = best.scale * np.exp(-best.misfit) if best else own
    return own if abs(np.log(fitted / own)) < NEAR_ENOUGH else float(f"{fitted:.2g}")


def _try(models: Sequence[Model], picture: Picture, parts: list[Picture], scale: float) -> _Trial:
    weights, log_ratios = [], []
    for model in models:
        for part in parts:
            found = model.detect_canvas(Canvas(Resized.of(part, scale, model.conventions.fill)), CONF)
            boxes, scores = found.boxes[:MAX_WEIGHED], found.scores[:MAX_WEIGHED]
            lengths, trained = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) * scale, model.checkpoint.object_size
            log_ratios.append(np.log(lengths / trained) if trained else np.zeros(len(boxes)))
            covered = intersections(boxes[:, None], boxes).sum(axis=1) / areas(boxes) - 1
            doubt = 0.5 * (log_ratios[-1] / SIZE_TOLERANCE) ** 2 + CLUTTER * covered
            weights.append((scores - CONF) ** 2 * np.exp(-doubt))
    weight, log_ratio = np.concatenate(weights), np.concatenate(log_ratios)
    misfit = float(np.average(log_ratio, weights=weight)) if weight.sum() else 0.0
    return _Trial(scale, float(weight.sum()) / len(models), misfit, sum(part.size for part in parts) / picture.size)


def _probes(picture: Picture, scale: float) -> list[Picture]:
    """Return the whole picture or, where that is large, up to four parts laid out evenly about its centre."""
    side = round(PROBE_SIDE / scale)
    spans = []
    for length in picture.shape[:2]:
        start = (length - 2 * side) // 3
        spans.append(
            [slice(start, start + side), slice(length - start - side, length - start)] if start > 0 else [slice(None)]
        )
    return [picture[rows, cols] for rows in spans[0] for cols in spans[1]]


def busiest_place(model: Model, picture: Picture, scale: float, side: int) -> tuple[float, float]:
    """Return the centre of the square, `side` of the model's pixels across, that holds the most detections.

    Of a picture that has more than 25 megapixels at this scale, that much round the centre is searched.
    """
    size = np.array(picture.shape[1::-1])
    share = min((MAX_SEARCHED_PIXELS / size.prod()) ** 0.5 / scale, 1)
    left, top = (size * (1 - share) / 2).astype(int)
    found = model.detect(picture[top : size[1] - top, left : size[0] - left], scale=scale, conf=CONF).take(
        slice(MAX_WEIGHED)
    )
    if not len(found):
        return float(size[0] / 2), float(size[1] / 2)
    centres = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
    neighbours = (np.abs(centres[:, None] - centres) < side / scale / 2).all(axis=-1)
    members = centres[neighbours[(neighbours @ (found.scores - CONF)).argmax()]]
    x, y = (members.min(axis=0) + members.max(axis=0)) / 2
    return float(x + left), float(y + top)
