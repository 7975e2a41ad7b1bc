"""AP and its resamples, from more detections than fit in memory.

Most detections are wrong at every IoU threshold, and AP needs only to know how many of those come before each other
one. So they are read in chunks and counted, and memory follows the number of labels alone.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from eqyolo.audit.running.records import BITS, MATCH
from eqyolo.audit.statistics.bootstrap import Bootstrap, share
from eqyolo.evaluation.precision import RECALL_LEVELS, average_precision

STEPS = 100  # a resample's precision is followed in at most this many steps of recall


@dataclass(frozen=True, eq=False)
class Ranking:
    """What follows from the order of one trial's detections."""

    ap50: Float[np.ndarray, "class draw"]
    ap50_95: Float[np.ndarray, " class"]
    false_alarms: Int[np.ndarray, " class"]  # wrong at IoU 0.5, and above the score threshold


def rank(
    chunks: Callable[[], Iterable[np.ndarray]], labels: Int[np.ndarray, "class unit"], bootstrap: Bootstrap, conf: float
) -> Ranking:
    """Rank one trial's detections by score.

    Args:
        chunks: Yields its `MATCH` rows. It is called twice.
        labels: How many objects each class has in each unit. Every class must have one.
        bootstrap: The resamples.
        conf: The score threshold.
    """
    kept = np.concatenate([np.zeros(0, MATCH), *(rows[~_always_wrong(rows)] for rows in chunks())])
    kept = kept[np.argsort(_order(kept), kind="stable")]
    kept_order, starts = _order(kept), np.searchsorted(kept["class"], np.arange(len(labels) + 1))
    members = [slice(starts[index], starts[index + 1]) for index in range(len(labels))]
    hit, missed = kept["right"] & 1 > 0, _wrong_at_half(kept)
    step_of = np.concatenate([_steps(hit[part]) for part in members])

    hits, wrongs = np.zeros((2, *labels.shape, STEPS + 1))
    np.add.at(hits, (kept["class"][hit], kept["unit"][hit], step_of[hit]), 1)
    np.add.at(wrongs, (kept["class"][missed], kept["unit"][missed], step_of[missed]), 1)
    wrong_before, false_alarms = np.zeros(len(kept)), np.zeros(len(labels), int)
    for rows in chunks():
        false_alarms += np.bincount(rows["class"][_wrong_at_half(rows) & (rows["score"] > conf)], minlength=len(labels))
        rows = rows[_always_wrong(rows)]
        following = np.searchsorted(kept_order, _order(rows), side="right")
        matters = following < starts[1:][rows["class"]]  # what comes after a class's last hit changes nothing
        rows, following = rows[matters], following[matters]
        np.add.at(wrong_before, following, 1)
        np.add.at(wrongs, (rows["class"], rows["unit"], step_of[following]), 1)

    ap50, ap50_95 = np.zeros((len(labels), len(bootstrap.weights))), np.zeros(len(labels))
    for index, part in enumerate(members):
        exact = _exact(kept[part], wrong_before[part], int(labels[index].sum()))
        used = slice(step_of[part].max(initial=0) + 1)
        counts = (hits[index, :, used].T.cumsum(axis=0), wrongs[index, :, used].T.cumsum(axis=0), labels[index])
        draws = resampled_precision(*(count @ bootstrap.weights.T for count in counts))
        ap50[index], ap50_95[index] = draws - draws[0] + exact[0], np.mean(exact)
    return Ranking(ap50, ap50_95, false_alarms)


def resampled_precision(
    right: Float[np.ndarray, "step draw"], wrong: Float[np.ndarray, "step draw"], labels: Float[np.ndarray, " draw"]
) -> Float[np.ndarray, " draw"]:
    """Return `average_precision` for all resamples at once, from the counts up to each step's last hit."""
    best_from_here = right / np.maximum(right + wrong, 1)
    for earlier, later in zip(best_from_here[-2::-1], best_from_here[::-1], strict=False):  # outruns `accumulate`
        np.maximum(earlier, later, out=earlier)
    levels_reached = np.floor(share(right * (len(RECALL_LEVELS) - 1), labels)) + 1
    levels_reached[1:] -= levels_reached[:-1]
    return np.einsum("sd,sd->d", levels_reached, best_from_here) / len(RECALL_LEVELS)


def _exact(rows: np.ndarray, wrong_before: np.ndarray, label_count: int) -> list[float]:
    """Return one class's AP at each IoU threshold.

    `wrong_before[i]` always-wrong detections rank between `rows[i − 1]` and `rows[i]`. They enter as one false positive
    of that weight, so the even places hold those and the odd places the rows.
    """
    right, weights = np.zeros(2 * len(rows), bool), np.repeat(wrong_before, 2)
    # A bit is set where its threshold judges some row otherwise than the one below it does.
    differs = 1 | np.bitwise_or.reduce((rows["right"] ^ rows["right"] << 1) | (rows["excused"] ^ rows["excused"] << 1))
    by_threshold = []
    for bit in BITS.tolist():
        if differs & bit:
            right[1::2], weights[1::2] = rows["right"] & bit > 0, rows["excused"] & bit == 0
            ap = average_precision(right, label_count, weights)
        by_threshold.append(ap)
    return by_threshold


def _steps(hit: np.ndarray) -> np.ndarray:
    """Return the step of recall that each of a class's rows leads up to."""
    earlier_hits, total = np.cumsum(hit) - hit, int(hit.sum())
    return earlier_hits if total <= STEPS else earlier_hits * STEPS // total


def _order(rows: np.ndarray) -> np.ndarray:
    """Return numbers that sort by class, and within it strongest first."""
    return 2.0 * rows["class"].astype(float) - rows["score"]


def _always_wrong(rows: np.ndarray) -> np.ndarray:
    return (rows["right"] | rows["excused"]) == 0


def _wrong_at_half(rows: np.ndarray) -> np.ndarray:
    return (rows["right"] | rows["excused"]) & 1 == 0
