"""One model's answers to every trial of one picture. Each angle is a real pass of the network."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import groupby

from eqyolo.audit.entrants import Entrant
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan, Trial
from eqyolo.data.dataset import Picture
from eqyolo.evaluation.evaluate import AP_FLOOR
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import Detections
from eqyolo.inference.merging import VOTE_FLOOR, merge_tiles, merge_turns_at
from eqyolo.inference.model import Model
from eqyolo.inference.stacks import stackfuls
from eqyolo.memo import Memo

MAX_POOLED_PIXELS = 25_000_000  # a larger picture gets one pass at a time, to spare memory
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
    rank_floor, vote_floor = min(AP_FLOOR, settings.conf), min(VOTE_FLOOR, settings.conf)
    small = max(math.prod(resized.size), math.prod(resized.picture_size)) <= MAX_POOLED_PIXELS
    halved, scored = entrant.on_half_the_cores if small else None, set(plan.trials)
    drawings = Memo(DRAWING_BYTES, max_entries=64)

    def run(trial: Trial) -> Answer:
        floor = rank_floor if trial in scored else vote_floor
        canvas = replace(trial.canvas(resized), drawings=drawings)
        return _run(halved or entrant.model, trial, canvas, floor, settings.conf, entrant.iou)

    def answers(singles: Iterator[Answer]) -> Iterator[Answer]:
        votes, seconds = {}, {}
        for answer in singles:
            votes[answer.trial] = answer.found.take(answer.found.scores > vote_floor)
            seconds[answer.trial] = answer.seconds
            tick()
            if answer.trial in scored:
                yield answer
        yield from _remedies(plan, Canvas(resized), votes, seconds, rank_floor, entrant.iou)

    # Quarter turns of one angle share a drawing, so they run close together, but not at the same time.
    trials = sorted(plan.passes, key=lambda trial: (trial.angle % 90 // 30, trial.angle))
    return Passes(answers((pool.map if halved else map)(run, trials)), pooled=halved is not None)


def _run(model: Model, trial: Trial, canvas: Canvas, floor: float, conf: float, iou: float) -> Answer:
    """The time leaves out suppression, which costs next to nothing at a usual threshold, but not at AP's floor."""
    strong, seconds = [], 0.0

    def tiles() -> Iterator[Detections]:
        nonlocal seconds
        started = time.perf_counter()
        for candidates in model.candidates(canvas, floor):
            seconds += time.perf_counter() - started
            strong.append(candidates.take(candidates.scores > conf))
            yield candidates
            started = time.perf_counter()

    found = merge_tiles(tiles(), iou)
    return Answer(trial, found, Detections.joined(strong).clipped(), seconds)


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
