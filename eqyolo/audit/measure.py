"""Running every trial of one model on one picture. Each angle is a real pass of the network."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.entrants import Entrant
from eqyolo.audit.outcomes import fates
from eqyolo.audit.ranking import marks_of
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import UPRIGHT, Plan, Trial
from eqyolo.data.dataset import Picture
from eqyolo.data.labels import Labels
from eqyolo.evaluation.evaluate import AP_FLOOR
from eqyolo.evaluation.matching import match, overlapping_pairs
from eqyolo.inference.canvas import Canvas, turning
from eqyolo.inference.detections import Boxes, Detections
from eqyolo.inference.merging import VOTE_FLOOR, merge_tiles, merge_turns
from eqyolo.inference.model import Model
from eqyolo.inference.tracking import SECOND_GUESS_OVERLAP

MAX_PAIRED_PIXELS = 25_000_000  # a larger picture gets one pass at a time, to spare memory


@dataclass(frozen=True, eq=False)
class Record:
    """All that is kept of one model on one picture. Its objects are the scored labels, less crowds."""

    boxes: Boxes  # of the objects, in the upright picture
    classes: Int[np.ndarray, " object"]
    outlined: Int[np.ndarray, " object"]  # where in the picture's labels its polygon is, or -1 if it has none
    fates: np.ndarray  # trial × object, of outcomes.FATE
    marks: np.ndarray  # of ranking.MARK: the detections, trial after trial
    mark_counts: Int[np.ndarray, " trial"]
    seconds: Float[np.ndarray, " trial"]


@dataclass(frozen=True, eq=False)
class Answer:
    trial: Trial
    found: Detections
    candidates: Detections  # those above the score threshold, before suppression
    seconds: float


def answers(
    entrant: Entrant, picture: Picture, plan: Plan, settings: AuditSettings, tick: Callable[[], None]
) -> Iterator[Answer]:
    """Yield the model's answer to each of the plan's trials, the upright one first. Every pass calls `tick`."""
    resized = entrant.model.resize(picture, settings.scale)
    rank_floor, vote_floor = min(AP_FLOOR, settings.conf), min(VOTE_FLOOR, settings.conf)
    halved = entrant.on_half_the_cores if math.prod(resized.size) <= MAX_PAIRED_PIXELS else None
    votes: dict[Trial, Detections] = {}
    seconds: dict[Trial, float] = {}

    def run(trial: Trial) -> Answer:
        floor = rank_floor if trial in plan.trials else vote_floor
        return _run(halved or entrant.model, trial, trial.canvas(resized), floor, settings.conf, entrant.iou)

    def merged(trial: Trial) -> Answer:
        """Above the score threshold this is `model.detect(turns=…)`. Weaker results of the vote are kept for AP."""
        started = time.perf_counter()
        found = merge_turns(
            lambda canvas, _: votes[Trial.at(canvas.angle)], trial.canvas(resized), trial.turns, rank_floor, entrant.iou
        )
        cost = time.perf_counter() - started + sum(seconds[single] for single in trial.passes)
        return Answer(trial, found, found.take(slice(0)), cost)

    # Passes that vote together run together, so that their vote overlaps with the passes that follow.
    passes = sorted(plan.passes, key=lambda trial: trial.angle % 45)
    pool = ThreadPoolExecutor(2)
    try:
        for answer in (pool.map if halved else map)(run, passes):
            trial = answer.trial
            votes[trial], seconds[trial] = answer.found.take(answer.found.scores > vote_floor), answer.seconds
            tick()
            if trial in plan.trials:
                yield answer
            for remedy in plan.remedies:
                if trial in remedy.passes and all(single in votes for single in remedy.passes):
                    yield merged(remedy)
    finally:
        pool.shutdown(cancel_futures=True)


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


def measure(
    entrant: Entrant, picture: Picture, labels: Labels, plan: Plan, settings: AuditSettings, tick: Callable[[], None]
) -> Record:
    size = picture.shape[1], picture.shape[0]
    chosen = np.flatnonzero(np.isin(labels.classes, entrant.scored))
    labels = labels[chosen]
    by_trial = {}
    for answer in answers(entrant, picture, plan, settings, tick):
        found = entrant.classes.translate(answer.found, entrant.iou)
        if answer.trial == UPRIGHT and not entrant.labelled:
            labels = as_labels(found.take(found.scores > settings.conf))
        turned = labels.moved(turning(size, answer.trial.angle))
        matches = match(found, turned)
        by_trial[answer.trial] = (
            fates(found, matches, entrant.classes.translate(answer.candidates), turned, settings.conf),
            marks_of(matches)[np.isin(found.classes, entrant.scored)],
            answer.seconds,
        )
    all_fates, marks, seconds = zip(*(by_trial[trial] for trial in plan.trials), strict=True)
    outlined = np.array([-1 if outline is None else chosen[at] for at, outline in enumerate(labels.outlines)], int)
    objects = ~labels.crowd
    return Record(
        labels.boxes[objects],
        labels.classes[objects],
        outlined[objects],
        np.stack(all_fates),
        np.concatenate(marks),
        np.array([len(part) for part in marks]),
        np.array(seconds),
    )


def as_labels(found: Detections) -> Labels:
    """Take a model's answers for the truth. A second class for a stronger box is then neither right nor wrong."""
    labels = Labels.of_boxes(found.boxes, found.classes)
    box, other, _ = overlapping_pairs(found.boxes, labels, SECOND_GUESS_OVERLAP)
    second_guesses = box[(other < box) & (found.classes[other] != found.classes[box])]
    return replace(labels, crowd=np.isin(np.arange(len(labels)), second_guesses))
