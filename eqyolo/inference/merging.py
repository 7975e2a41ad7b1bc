"""Joining detections that come from several passes: the tiles of one canvas, or turned copies of one picture."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from eqyolo.data.labels import moved_boxes
from eqyolo.errors import EqyoloError
from eqyolo.inference.canvas import Canvas, transform, turning_between
from eqyolo.inference.detections import Boxes, Detections, overlaps
from eqyolo.inference.observation import centres_of

TEST_TIME_TURNS = (1, 4, 8)
VOTE_FLOOR = 0.02  # what a turn must score to count in the mean
VOTE_OVERLAP = 0.4
VOTE_LENGTH_RATIO = 1.6  # turning by 45° changes an upright box's longer side by √2 at most
VOTE_CHUNK = 512


def check_turns(turns: int) -> None:
    if turns not in TEST_TIME_TURNS:
        raise EqyoloError(f"Test-time rotation takes 1, 4 or 8 turns, not {turns}.")


def merge_tiles(tiles: Iterable[Detections], iou: float) -> Detections:
    """Suppress within each tile, then across the seams."""
    parts = [candidates.take(candidates.survivors(iou)) for candidates in tiles]
    if len(parts) == 1:
        return parts[0].clipped()
    return _suppressed(parts, iou).clipped()


def merge_turns(
    detect: Callable[[Canvas, float], Detections], canvas: Canvas, turns: int, conf: float, iou: float
) -> Detections:
    """Test-time rotation: run evenly turned copies, turn their boxes back, and let them vote.

    An object's score is the mean of its best scores in the copies, one that misses it counting as 0. Its box is the
    score-weighted mean over the copies that are quarter turns away, since only their boxes turn back exactly.
    """
    copies = []
    for turn in range(turns):
        other = replace(canvas, angle=canvas.angle + 360 * turn / turns)
        found = detect(other, min(conf, VOTE_FLOOR))
        back = turning_between(canvas.resized.picture_size, other.angle, canvas.angle)
        boxes, cells = moved_boxes(found.boxes, back), _moved_cells(found.cells, other, canvas)
        copies.append(replace(found, boxes=boxes, cells=cells, octagons=None, size=canvas.turned_size))
    return vote(copies, conf, iou)


def _moved_cells(cells: np.ndarray, source: Canvas, target: Canvas) -> np.ndarray:
    """Return the cells of one canvas that lie where these lie on another."""
    strides = cells[:, :1]
    places = np.clip(transform(source.map_to(target), centres_of(cells)), 0, np.array(target.size) - 1)
    return np.hstack([strides, places[:, ::-1].astype(int) // strides])


def vote(copies: list[Detections], conf: float, iou: float) -> Detections:
    exact = [turn * 4 % len(copies) == 0 for turn in range(len(copies))]
    leaders = _suppressed([copy for copy, is_exact in zip(copies, exact, strict=True) if is_exact], iou)
    if not all(exact):  # an oblique copy's box leads only where no quarter turn saw the object
        oblique = _suppressed([copy for copy, is_exact in zip(copies, exact, strict=True) if not is_exact], iou)
        unseen = np.setdiff1d(np.arange(len(oblique)), _nearest_leaders(oblique, leaders, same_shape=False)[0])
        leaders = Detections.joined([leaders, oblique.take(unseen)])
    total, weights, weighted = np.zeros(len(leaders)), np.zeros(len(leaders)), np.zeros((len(leaders), 4))
    for copy, is_exact in zip(copies, exact, strict=True):
        voters, leader_of = _nearest_leaders(copy, leaders, same_shape=is_exact)
        leader_of, first = np.unique(leader_of, return_index=True)  # a copy's strongest box speaks for it
        scores = copy.scores[voters[first]]
        total[leader_of] += scores
        if is_exact:
            weights[leader_of] += scores
            weighted[leader_of] += copy.boxes[voters[first]] * scores[:, None]
    boxes = np.where(weights[:, None] > 0, weighted / np.maximum(weights, 1e-12)[:, None], leaders.boxes)
    merged = Detections.joined([replace(leaders, boxes=boxes, scores=total / len(copies))])
    merged = merged.take(merged.scores > conf)
    return merged.take(merged.survivors(iou)).clipped()


def _suppressed(copies: list[Detections], iou: float) -> Detections:
    everything = Detections.joined(copies)
    return everything.take(everything.survivors(iou))


def _overlaps_in_any_shape(boxes: Boxes, leaders: Boxes) -> np.ndarray:
    """Return the IoU that each box would have in each leader's shape, or 0 where their lengths are far apart.

    A bus along an axis has a long box, and at 45° a square one. Only their centres and lengths can be compared.
    """
    sizes, own_sizes = (np.maximum(each[:, 2:] - each[:, :2], 1e-6) for each in (leaders, boxes))
    apart = np.abs((boxes[:, None, :2] + boxes[:, None, 2:]) - (leaders[:, :2] + leaders[:, 2:])) / 2
    shared = np.maximum(1 - apart / sizes, 0).prod(axis=-1)
    alike = np.abs(np.log(own_sizes.max(axis=1)[:, None] / sizes.max(axis=1))) < np.log(VOTE_LENGTH_RATIO)
    return alike * shared / (2 - shared)


def _nearest_leaders(copy: Detections, leaders: Detections, same_shape: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return which of a copy's boxes overlap a leader of their class, and the strongest such leader of each."""
    leader_of = np.full(len(copy), -1)
    by_row = np.argsort(copy.boxes[:, 1])
    for start in range(0, len(copy), VOTE_CHUNK):  # band by band, so that a large picture costs no square
        chunk = by_row[start : start + VOTE_CHUNK]
        boxes = copy.boxes[chunk]
        near = np.flatnonzero((leaders.boxes[:, 3] > boxes[:, 1].min()) & (leaders.boxes[:, 1] < boxes[:, 3].max()))
        overlap = (overlaps if same_shape else _overlaps_in_any_shape)(boxes, leaders.boxes[near])
        agree = (overlap > VOTE_OVERLAP) & (copy.classes[chunk, None] == leaders.classes[near])
        if len(near):
            leader_of[chunk] = np.where(agree.any(axis=1), near[agree.argmax(axis=1)], -1)
    voters = np.flatnonzero(leader_of >= 0)
    return voters, leader_of[voters]
