"""Running one model on every trial of one picture. Each angle is a real pass of the network."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import chain, groupby

from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.running.trials import Plan, Trial
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Picture
from eqyolo.evaluation.evaluate import AP_FLOOR
from eqyolo.inference.affine import Size
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import VOTE_FLOOR, merge_tiles, merge_turns_at
from eqyolo.inference.model import Model
from eqyolo.inference.passes import chunked
from eqyolo.memo import array_cache

MAX_POOLED_PIXELS = 25_000_000  # a larger picture gets one pass at a time, to spare memory
BATCH_PIXELS = 400_000  # a larger batch is no faster, since it outgrows the processor's caches
DRAWING_BYTES = 64_000_000


@dataclass(frozen=True, eq=False)
class TrialOutput:
    """What a model gave in one trial.

    Attributes:
        trial: What it was shown.
        found: Its detections, down to the score at which AP stops.
        candidates: Those above the score threshold, before NMS.
        seconds: How long it took.
    """

    trial: Trial
    found: Detections
    candidates: Detections
    seconds: float


@dataclass(frozen=True, eq=False)
class Passes:
    """One model's passes over one picture.

    Attributes:
        outputs: One for each of the plan's trials, the upright one first.
        pooled: Whether the passes are under way in other threads. If not, each runs when its output is asked for.
    """

    outputs: Iterator[TrialOutput]
    pooled: bool


def start_passes(
    audited: AuditedModel,
    picture: Picture,
    plan: Plan,
    settings: AuditSettings,
    pool: Executor,
    tick: Callable[[], None],
) -> Passes:
    """Start a model's passes over a picture, in `pool` where it allows that. `tick` is called as each is read."""
    resized = audited.model.resize(picture, settings.scale)
    floor, vote_floor = min(AP_FLOOR, settings.conf), min(VOTE_FLOOR, settings.conf)
    small = max(math.prod(resized.size), math.prod(resized.picture_size)) <= MAX_POOLED_PIXELS
    halved, drawings = audited.on_half_the_cores if small else None, array_cache(DRAWING_BYTES, max_entries=64)

    def run(trials: Sequence[Trial]) -> list[TrialOutput]:
        canvases = {trial: replace(trial.canvas(resized), drawings=drawings) for trial in trials}
        return _run(halved or audited.model, canvases, floor, settings.conf, audited.iou)

    def outputs(batches: Iterator[list[TrialOutput]]) -> Iterator[TrialOutput]:
        votes, seconds, scored = {}, {}, set(plan.trials)
        for output in chain.from_iterable(batches):
            votes[output.trial] = output.found.take(output.found.scores > vote_floor)
            seconds[output.trial] = output.seconds
            tick()
            if output.trial in scored:
                yield output
        yield from _remedies(plan, Canvas(resized), votes, seconds, floor, audited.iou)

    return Passes(outputs((pool.map if halved else map)(run, _batches(plan, resized))), pooled=halved is not None)


def _batches(plan: Plan, resized: Resized) -> list[list[Trial]]:
    """Group the passes whose canvases are small and of one size."""
    batches: list[list[Trial]] = []
    filling: dict[Size, list[Trial]] = {}
    # The passes at a, a + 90°, a + 180° and a + 270° share one resampled picture. Sorted by 30° bands of a, they run
    # while it is still cached, but not side by side, when both threads would resample it.
    for trial in sorted(plan.passes, key=lambda trial: (trial.angle % 90 // 30, trial.angle)):
        size = trial.canvas_size(resized)
        if size not in filling or (len(filling[size]) + 1) * math.prod(size) > BATCH_PIXELS:
            filling[size] = []
            batches.append(filling[size])
        filling[size].append(trial)
    return batches


def _run(model: Model, canvases: Mapping[Trial, Canvas], floor: float, conf: float, iou: float) -> list[TrialOutput]:
    """The time leaves out suppression, which costs next to nothing at a usual threshold, but not at AP's floor."""
    kept, strong, seconds, started = [], [], 0.0, time.perf_counter()
    for tile in model.candidates(list(canvases.values()), floor):
        seconds += (time.perf_counter() - started) / len(canvases)
        kept.append([model.suppress(candidates, iou) for candidates in tile])
        strong.append([candidates.take(candidates.scores > conf) for candidates in tile])
        started = time.perf_counter()
    found = (merge_tiles(tiles, iou) for tiles in zip(*kept, strict=True))
    unsuppressed = (Detections.joined(tiles).clipped() for tiles in zip(*strong, strict=True))
    return [TrialOutput(*parts, seconds) for parts in zip(canvases, found, unsuppressed, strict=True)]


def _remedies(
    plan: Plan,
    canvas: Canvas,
    votes: Mapping[Trial, Detections],
    seconds: Mapping[Trial, float],
    floor: float,
    iou: float,
) -> Iterator[TrialOutput]:
    """Above the score threshold each is `model.detect(turns=…)`. Weaker results of the vote are kept for AP."""
    for turns, remedies in groupby(plan.remedies, lambda trial: trial.turns):
        for trials in chunked(remedies, lambda trial: sum(len(votes[single]) for single in trial.passes)):
            started, angles = time.perf_counter(), [trial.angle for trial in trials]
            merged = merge_turns_at(lambda turned, _: votes[Trial.at(turned.angle)], canvas, angles, turns, floor, iou)
            voting = (time.perf_counter() - started) / len(trials)
            for trial, found in zip(trials, merged, strict=True):
                cost = voting + sum(seconds[single] for single in trial.passes)
                yield TrialOutput(trial, found, found.take(slice(0)), cost)
