"""Foretelling how long an audit will take, from a pass on a blank picture and the area of all passes."""

import math
import timeit
from collections import Counter
from collections.abc import Sequence

import numpy as np

from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan
from eqyolo.data.dataset import Item
from eqyolo.inference.affine import Size
from eqyolo.inference.canvas import Resized
from eqyolo.inference.model import Model
from eqyolo.inference.tiles import tiles_of

PROBE_SIDE = 384
SECONDS_PER_TRIAL = 0.0001  # matching and voting, which only small pictures notice


def expected_seconds(model: Model, items: Sequence[Item], plan: Plan, settings: AuditSettings) -> float:
    sizes: Counter[Size] = Counter()
    for item in items:
        scale = settings.scale or model.default_scale(item.width, item.height)
        sizes[max(round(item.width * scale), 1), max(round(item.height * scale), 1)] += 1
    area = sum(
        count * tile.window.size[0] * tile.window.size[1]
        for size, count in sizes.items()
        for trial in plan.passes
        for tile in tiles_of(trial.canvas_size(_blank(size)))
    )
    width, height = sizes.most_common(1)[0][0]
    probe = plan.turned[1].canvas(_blank((min(width, PROBE_SIDE), min(height, PROBE_SIDE))))
    # The first pass builds the runtime, and any may be held up.
    per_pixel = min(timeit.repeat(lambda: model.look(probe, probe.whole), number=1, repeat=4)) / math.prod(probe.size)
    return area * per_pixel + len(items) * len(plan.trials) * SECONDS_PER_TRIAL


def _blank(size: Size) -> Resized:
    """Return a picture that takes no memory, whatever its size."""
    return Resized(np.broadcast_to(np.uint8(0), (size[1], size[0], 3)), size, 1.0, 0, letterboxed=False)


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
