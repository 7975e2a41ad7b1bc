"""Foretelling how long an audit will take, from a pass on a blank picture and the area of all passes."""

import math
import timeit
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eqyolo.audit.running.models import probe_pictures
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Item
from eqyolo.inference.affine import Size
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.model import Model

PROBE_SIDE = 384
SECONDS_PER_TRIAL = 0.0001  # matching and voting, which only small pictures notice


def expected_seconds(model: Model, items: Sequence[Item], plan: Plan, settings: AuditSettings) -> float:
    """Return about how long one model takes on these pictures."""
    if model.format == "function":  # it may resize what it is given, so its time need not follow the area
        picture = next(probe_pictures(items, 3), None)
        if picture is None:
            return 0.0
        canvas = plan.turned[1].canvas(model.resize(picture, settings.scale))
        return len(items) * (len(plan.passes) * _seconds(model, canvas, 2) + len(plan.trials) * SECONDS_PER_TRIAL)
    sizes: Counter[Size] = Counter()
    for item in items:
        scale = settings.scale or model.default_scale(item.width, item.height)
        sizes[max(round(item.width * scale), 1), max(round(item.height * scale), 1)] += 1
    template = model.resize(np.zeros((1, 1, 3), np.uint8), 1.0)
    area = sum(
        count * math.prod(tile.window.size)
        for size, count in sizes.items()
        for trial in plan.passes
        for tile in model.tiles(replace(trial, resampled=False).canvas(_blank(template, size)))
    )
    width, height = sizes.most_common(1)[0][0]
    probe = plan.turned[1].canvas(_blank(template, (min(width, PROBE_SIDE), min(height, PROBE_SIDE))))
    per_pixel = _seconds(model, probe, 4) / sum(math.prod(tile.window.size) for tile in model.tiles(probe))
    return area * per_pixel + len(items) * len(plan.trials) * SECONDS_PER_TRIAL


def _seconds(model: Model, canvas: Canvas, tries: int) -> float:
    """Return the time of the fastest of some passes: the first builds the runtime, and any may be held up."""
    return min(timeit.repeat(lambda: list(model.candidates([canvas], 1.0)), number=1, repeat=tries))


def _blank(template: Resized, size: Size) -> Resized:
    """Return a picture that takes no memory, whatever its size."""
    return replace(template, pixels=np.broadcast_to(np.uint8(0), (size[1], size[0], 3)), picture_size=size)


def in_words(seconds: float) -> str:
    """Return a rough duration, such as "35 seconds" or "1.5 hours"."""
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
