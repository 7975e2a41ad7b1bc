"""One model's answers to every trial of one picture. Each angle is a real pass of the network."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import chain, groupby

from eqyolo.audit.entrants import Entrant
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan, Trial
from eqyolo.data.dataset import Picture
from eqyolo.evaluation.evaluate import AP_FLOOR
from eqyolo.inference.affine import Size
from eqyolo.inference.canvas import Canvas, Resized
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import VOTE_FLOOR, merge_tiles, merge_turns_at
from eqyolo.inference.model import Model
from eqyolo.inference.stacks import stackfuls
from eqyolo.memo import Memo

MAX_POOLED_PIXELS = 25_000_000  # a larger picture gets one pass at a time, to spare memory
BATCH_PIXELS = 400_000  # a larger batch is no faster, since it outgrows the processor's caches
DRAWING_BYTES = 64_000_000


@dataclass(frozen=True, eq=False)
class Answer:
    trial: Trial
    found: Detections
    candidates: Detections  # those above the score threshold, before suppression
    seconds: float


@dataclass(frozen=True, eq=False)
class Passes:
    answers: Iterator[Answer]  # to each of the plan's trials, the upright one first
    pooled: bool  # the passes are under way; if not, each runs when its answer is asked for


def start_passes(
    entrant: Entrant, picture: Picture, plan: Plan, settings: AuditSettings, pool: Executor, tick: Callable[[], None]
) -> Passes:
    """`tick` is called for every pass, as the answers are read."""
    resized = entrant.model.resize(picture, settings.scale)
    floor, vote_floor = min(AP_FLOOR, settings.conf), min(VOTE_FLOOR, settings.conf)
    small = max(math.prod(resized.size), math.prod(resized.picture_size)) <= MAX_POOLED_PIXELS
    halved, drawings = entrant.on_half_the_cores if small else None, Memo(DRAWING_BYTES, max_entries=64)

    def run(trials: Sequence[Trial]) -> list[Answer]:
        canvases = {trial: replace(trial.canvas(resized), drawings=drawings) for trial in trials}
        return _run(halved or entrant.model, canvases, floor, settings.conf, entrant.iou)

    def answers(batches: Iterator[list[Answer]]) -> Iterator[Answer]:
        votes, seconds, scored = {}, {}, set(plan.trials)
        for answer in chain.from_iterable(batches):
            votes[answer.trial] = answer.found.take(answer.found.scores > vote_floor)
            seconds[answer.trial] = answer.seconds
            tick()
            if answer.trial in scored:
                yield answer
        yield from _remedies(plan, Canvas(resized), votes, seconds, floor, entrant.iou)

    return Passes(answers((pool.map if halved else map)(run, _batches(plan, resized))), pooled=halved is not None)


def _batches(plan: Plan, resized: Resized) -> list[list[Trial]]:
    """Group the passes whose canvases are small and of one size."""
    batches: list[list[Trial]] = []
    filling: dict[Size, list[Trial]] = {}
    # Quarter turns of one angle share a drawing. Going 30° at a time, they run while it is still remembered, but not
    # at once, when both threads would draw it.
    for trial in sorted(plan.passes, key=lambda trial: (trial.angle % 90 // 30, trial.angle)):
        size = trial.canvas_size(resized)
        if size not in filling or (len(filling[size]) + 1) * math.prod(size) > BATCH_PIXELS:
            filling[size] = []
            batches.append(filling[size])
        filling[size].append(trial)
    return batches


def _run(model: Model, canvases: Mapping[Trial, Canvas], floor: float, conf: float, iou: float) -> list[Answer]:
    """The time leaves out suppression, which costs next to nothing at a usual threshold, but not at AP's floor."""
    kept, strong, seconds, started = [], [], 0.0, time.perf_counter()
    for tile in model.candidates(list(canvases.values()), floor):
        seconds += (time.perf_counter() - started) / len(canvases)
        kept.append([candidates.suppressed(iou) for candidates in tile])
        strong.append([candidates.take(candidates.scores > conf) for candidates in tile])
        started = time.perf_counter()
    found = (merge_tiles(tiles, iou) for tiles in zip(*kept, strict=True))
    unsuppressed = (Detections.joined(tiles).clipped() for tiles in zip(*strong, strict=True))
    return [Answer(*parts, seconds) for parts in zip(canvases, found, unsuppressed, strict=True)]


def _remedies(
    plan: Plan,
    canvas: Canvas,
    votes: Mapping[Trial, Detections],
    seconds: Mapping[Trial, float],
    floor: float,
    iou: float,
) -> Iterator[Answer]:
    """Above the score threshold each is `model.detect(turns=…)`. Weaker results of the vote are kept for AP."""
    for turns, remedies in groupby(plan.remedies, lambda trial: trial.turns):
        for trials in stackfuls(remedies, lambda trial: sum(len(votes[single]) for single in trial.passes)):
            started, angles = time.perf_counter(), [trial.angle for trial in trials]
            merged = merge_turns_at(lambda turned, _: votes[Trial.at(turned.angle)], canvas, angles, turns, floor, iou)
            voting = (time.perf_counter() - started) / len(trials)
            for trial, found in zip(trials, merged, strict=True):
                cost = voting + sum(seconds[single] for single in trial.passes)
                yield Answer(trial, found, found.take(slice(0)), cost)
