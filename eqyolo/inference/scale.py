"""Finding the scale, and the place, at which models see most in a picture whose objects are of unknown size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.data.labels import Labels
from eqyolo.data.pictures import PictureSource, as_picture
from eqyolo.geometry.boxes import box_containment, box_intersection, box_length
from eqyolo.geometry.neighbours import neighbours
from eqyolo.geometry.rotated import rotated_containment
from eqyolo.inference.detections import Detections
from eqyolo.inference.model import Model
from eqyolo.progress import Progress, silent

LADDER = 1.6 ** np.arange(-6, 4)  # 0.06 to 4.1; training varies sizes by more than one rung
PROBE_SIDE = 320  # in the model's pixels, like the next two
MIN_SIDE = 24
MAX_SEARCHED_PIXELS = 25_000_000
CONF = 0.3
SIZE_TOLERANCE = 0.45  # in log size: a box this far from the training objects' size counts 0.6
CLUTTER = 3  # a box's weight is exp(−this × `_covered`): false alarms overlap each other, and objects rarely do
OWN_SCALE_BONUS = 1.3  # another scale must gather this many times the evidence of the models' own
NEAR_ENOUGH = 0.2  # in log size: a scale this close to the models' own is rounded to it
LEAST_EVIDENCE = 0.1  # one object that scores 0.62
CHANCE_EVIDENCE = 0.15  # what false alarms add in each megapixel that is searched
ENOUGH_EVIDENCE = 0.6  # with less, the probes may have missed where the objects are
MAX_WEIGHED = 2000
MAX_LABEL_SCALE = 8.0


@dataclass(frozen=True)
class ScaleSearch:
    """What a search for a picture's scale found.

    Attributes:
        scale: The best one or, if the evidence is weak, the first model's own.
        evidence: The most that any scale gathered, over what it needed. Each separate box of the trained size adds
            (score − 0.3)². The need grows with the area searched and with magnification, as false alarms do.
        note: One line for the user if the evidence is weak.
    """

    scale: float
    evidence: float
    note: str | None

    @property
    def weak(self) -> bool:
        """Whether no scale showed more than false alarms would."""
        return self.evidence < 1


@dataclass(frozen=True)
class _Trial:
    scale: float
    evidence: float
    needed: float  # the evidence that convinces
    misfit: float  # the log of the boxes' size over the trained size
    seen: float  # the share of the picture that was looked at


def best_scale(models: Model | Sequence[Model], picture: PictureSource, progress: Progress = silent) -> float:
    """Find the scale to give to `detect`, for a picture whose objects are of unknown size.

    Args:
        models: One model, or several that are to share a scale.
        picture: As for `Model.detect`.
        progress: Called with the scales tried and their number.

    Returns:
        The scale that `search_scale` finds. On weak evidence it is the first model's own.
    """
    return search_scale(models, picture, progress).scale


def search_scale(models: Model | Sequence[Model], picture: PictureSource, progress: Progress = silent) -> ScaleSearch:
    """Find the scale at which models see the most confident, separate objects of the size that they were trained on.

    Args:
        models: One model, or several that are to share a scale.
        picture: As for `Model.detect`.
        progress: Called with the scales tried and their number.

    Returns:
        The scale, and how good the evidence for it is.
    """
    models = [models] if isinstance(models, Model) else models
    pixels = as_picture(picture)
    height, width = pixels.shape[:2]
    own = models[0].default_scale(width, height)
    scales = [float(scale) for scale in own * LADDER if max(width, height) * scale >= MIN_SIDE or scale == own]

    def merit(trial: _Trial) -> float:
        # Enlarging shows the probes less of the picture. Making up for all of that would reward false alarms.
        return trial.evidence / trial.seen**0.5 * (OWN_SCALE_BONUS if trial.scale == own else 1)

    def best_of(trials: list[_Trial]) -> _Trial | None:
        return max((trial for trial in trials if trial.evidence >= trial.needed), key=merit, default=None)

    trials = []
    for scale in scales:
        trials.append(_try(models, pixels, _probes(pixels, scale), scale, own))
        progress(len(trials), len(scales))
    if (best := best_of(trials)) is None or best.evidence < ENOUGH_EVIDENCE:
        unseen = [trial.seen < 1 and width * height * trial.scale**2 <= MAX_SEARCHED_PIXELS for trial in trials]
        for done, index in enumerate(np.flatnonzero(unseen), start=1):
            trials[index] = _try(models[-1:], pixels, [pixels], scales[index], own)
            progress(done, sum(unseen))
    evidence = max(trial.evidence / trial.needed for trial in trials)
    if (best := best_of(trials)) is None:
        return ScaleSearch(own, evidence, f"No scale shows anything convincing. {models[-1].purpose}")
    return ScaleSearch(_rounded(best.scale * np.exp(-best.misfit), own), evidence, None)


def scale_from_labels(models: Model | Sequence[Model], labels: Labels) -> float | None:
    """Return the scale that brings a picture's labelled objects to the size that models were trained on.

    Args:
        models: One model, or several that are to share a scale. The first that knows that size decides.
        labels: The picture's.

    Returns:
        The scale, or None if there is no object or no model knows the size.
    """
    model = next((each for each in ([models] if isinstance(models, Model) else models) if each.object_size), None)
    lengths = box_length(labels.boxes[~labels.crowd])
    if model is None or model.object_size is None or not len(lengths):
        return None
    return _rounded(min(model.object_size / float(np.median(lengths)), MAX_LABEL_SCALE), model.conventions.scale)


def _rounded(scale: float, own: float) -> float:
    return own if abs(np.log(scale / own)) < NEAR_ENOUGH else float(f"{scale:.2g}")


def _try(models: Sequence[Model], picture: Picture, parts: list[Picture], scale: float, own: float) -> _Trial:
    weights, log_ratios = [], []
    for model in models:
        for part in parts:
            found, trained = model.detect(part, scale=scale, conf=CONF).take(slice(MAX_WEIGHED)), model.object_size
            log_ratios.append(np.log(box_length(found.boxes) * scale / trained) if trained else np.zeros(len(found)))
            doubt = 0.5 * (log_ratios[-1] / SIZE_TOLERANCE) ** 2 + CLUTTER * _covered(found)
            weights.append((found.scores - CONF) ** 2 * np.exp(-doubt))
    weight, log_ratio = np.concatenate(weights), np.concatenate(log_ratios)
    misfit = float(np.average(log_ratio, weights=weight)) if weight.sum() else 0.0
    searched = sum(part.shape[0] * part.shape[1] for part in parts)
    needed = (LEAST_EVIDENCE + CHANCE_EVIDENCE * searched * scale**2 / 1e6) * max(scale / max(own, 1), 1)
    return _Trial(scale, float(weight.sum()) / len(models), needed, misfit, searched * 3 / picture.size)


def _covered(found: Detections) -> np.ndarray:
    """Return, for each box, the sum of the shares of its area that the other boxes cover."""
    boxes = found.boxes
    pairs = neighbours(
        boxes, np.zeros(len(found), int), lambda one, other: box_intersection(boxes[one], boxes[other]) > 0
    )
    inner, outer = np.concatenate(pairs), np.concatenate(pairs[::-1])
    shapes, containment = (boxes, box_containment) if found.corners is None else (found.corners, rotated_containment)
    return np.bincount(inner, containment(shapes[inner], shapes[outer]), minlength=len(found))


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
