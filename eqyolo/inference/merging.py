"""Joining detections that come from several passes: the tiles of one canvas, or turned copies of one picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from eqyolo.data.labels import moved_boxes, moved_points
from eqyolo.errors import EqyoloError
from eqyolo.inference.affine import turning_between
from eqyolo.inference.boxes import Boxes, PerBox, lengths, overlaps
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import Detections
from eqyolo.inference.neighbours import Indices, neighbours_between
from eqyolo.inference.observation import centres_of
from eqyolo.inference.stacks import sheet_of, stack, unstack

TEST_TIME_TURNS = (1, 4, 8)
VOTE_FLOOR = 0.02  # what a turn must score to count in the mean
VOTE_OVERLAP = 0.4
VOTE_LENGTH_RATIO = 1.6  # turning by 45° changes an upright box's longer side by √2 at most

Detect = Callable[[Canvas, float], Detections]  # takes the score threshold


def check_turns(turns: int) -> None:
    if turns not in TEST_TIME_TURNS:
        raise EqyoloError(f"Test-time rotation takes 1, 4 or 8 turns, not {turns}.")


def merge_tiles(tiles: Sequence[Detections], iou: float) -> Detections:
    """Suppress across the seams of tiles, each of which has been suppressed by itself."""
    return (tiles[0] if len(tiles) == 1 else _suppressed(tiles, iou)).clipped()


def merge_turns(detect: Detect, canvas: Canvas, turns: int, conf: float, iou: float) -> Detections:
    """Test-time rotation: run evenly turned copies, turn their boxes back, and let them vote.

    An object's score is the mean of its best scores in the copies, one that misses it counting as 0. Its box is the
    score-weighted mean over the copies that are quarter turns away, since only their boxes turn back exactly.
    """
    return merge_turns_at(detect, canvas, [canvas.angle], turns, conf, iou)[0]


def merge_turns_at(
    detect: Detect, canvas: Canvas, angles: Sequence[float], turns: int, conf: float, iou: float
) -> list[Detections]:
    """Hold `merge_turns`'s vote at each of several angles, all in one stack."""
    canvas_at = cache(lambda angle: replace(canvas, angle=angle))
    found_on = cache(lambda source: detect(source, min(conf, VOTE_FLOOR)))
    targets = [canvas_at(angle) for angle in angles]
    copies = []
    for turn in range(turns):
        sources = [canvas_at((angle + 360 * turn / turns) % 360) for angle in angles]
        copies.append(_turned_back(stack([found_on(source) for source in sources]), sources, targets))
    return [sheet.clipped() for sheet in unstack(vote(copies, conf, iou), [target.turned_size for target in targets])]


def _turned_back(found: Detections, sources: Sequence[Canvas], targets: Sequence[Canvas]) -> Detections:
    """Move each sheet's boxes and cells from its source to its target."""
    sheet, routes = sheet_of(found), list(zip(sources, targets, strict=True))
    turns = np.array([turning_between(start.resized.picture_size, start.angle, end.angle) for start, end in routes])
    maps = np.array([start.map_to(end) for start, end in routes])
    last_pixels = np.array([target.size for target in targets]) - 1
    places, strides = moved_points(centres_of(found.cells), maps[sheet]).clip(0, last_pixels[sheet]), found.cells[:, :1]
    cells = np.hstack([strides, places[:, ::-1].astype(int) // strides])
    return replace(found, boxes=moved_boxes(found.boxes, turns[sheet]), cells=cells)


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
    return merged.take(merged.scores > conf).suppressed(iou)


def _suppressed(copies: Sequence[Detections], iou: float) -> Detections:
    return Detections.joined(copies).suppressed(iou)


def _overlaps_in_any_shape(boxes: Boxes, leaders: Boxes) -> PerBox:
    """Return the IoU that each box would have in its leader's shape, or 0 where their lengths are far apart.

    A bus along an axis has a long box, and at 45° a square one. Only their centres and lengths can be compared.
    """
    apart = np.abs((boxes[:, :2] + boxes[:, 2:]) - (leaders[:, :2] + leaders[:, 2:])) / 2
    across, down = np.maximum(1 - apart / np.maximum(leaders[:, 2:] - leaders[:, :2], 1e-6), 0).T
    alike = np.abs(np.log(lengths(boxes) / lengths(leaders))) < np.log(VOTE_LENGTH_RATIO)
    return alike * across * down / (2 - across * down)


def _nearest_leaders(copy: Detections, leaders: Detections, same_shape: bool) -> tuple[Indices, Indices]:
    """Return which of a copy's boxes overlap a leader of their class, and the strongest such leader of each."""
    overlap = overlaps if same_shape else _overlaps_in_any_shape
    voters, candidates = neighbours_between(
        copy.boxes,
        copy.classes,
        leaders.boxes,
        leaders.classes,
        where=lambda voter, leader: overlap(copy.boxes[voter], leaders.boxes[leader]) > VOTE_OVERLAP,
    )
    leader_of = np.full(len(copy), len(leaders))
    np.minimum.at(leader_of, voters, candidates)
    voters = np.flatnonzero(leader_of < len(leaders))
    return voters, leader_of[voters]
