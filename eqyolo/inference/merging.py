"""Joining detections that come from several passes: the tiles of one canvas, or turned copies of one picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal, get_args

import numpy as np

from eqyolo.data.labels import moved_boxes, moved_points
from eqyolo.errors import EqyoloError
from eqyolo.geometry.boxes import Boxes, PerBox, box_iou, box_length
from eqyolo.geometry.decode import rectangle_corners, rectangles_from_corners
from eqyolo.geometry.neighbours import Indices, neighbours, neighbours_between
from eqyolo.geometry.rotated import Corners, corners_to_boxes, rotated_iou
from eqyolo.inference.affine import turning_between
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.detections import Detections
from eqyolo.inference.observation import centres_of
from eqyolo.inference.passes import split_passes, stack_passes

TEST_TIME_TURNS = (1, 4, 8)
VOTE_FLOOR = 0.02  # what a turn must score to count in the mean
VOTE_IOU = 0.4
VOTE_LENGTH_RATIO = 1.6  # turning by 45° changes an upright box's longer side by √2 at most
STRICT_NMS = 0.5  # NMS at a higher IoU would keep two passes' boxes of one object, so `without_duplicates` merges them

Merge = Literal["mean", "max"]
Detect = Callable[[Canvas, float], Detections]  # takes the score threshold


def check_turns(turns: int, merge: str = "mean") -> None:
    """Refuse a number of turns, or a way to merge them, that test-time rotation does not have."""
    if turns not in TEST_TIME_TURNS:
        raise EqyoloError(f"Test-time rotation takes 1, 4 or 8 turns, not {turns}.")
    if merge not in get_args(Merge):
        raise EqyoloError(f"Turns are merged by 'mean' or 'max', not {merge!r}.")


def merge_tiles(tiles: Sequence[Detections], iou: float) -> Detections:
    """Join the tiles of one canvas, so that an object on a seam counts once.

    Args:
        tiles: Each tile's own detections, after NMS.
        iou: That NMS's threshold, which is 1 for a model that needs none.

    Returns:
        The detections of the whole picture, clipped to it.
    """
    if len(tiles) == 1:
        return tiles[0].clipped()
    return (Detections.joined(tiles).with_nms(iou) if iou < 1 else without_duplicates(tiles)).clipped()


def without_duplicates(passes: Sequence[Detections]) -> Detections:
    """Join passes over one picture, keeping each object's strongest box.

    Unlike in NMS, a box removes none of its own pass and at most one of each other, so a crowd keeps its count.
    """
    source = np.repeat(np.arange(len(passes)), [len(found) for found in passes])
    every = Detections.concatenated(passes)
    order = np.argsort(-every.scores, kind="stable")
    every, source = every.take(order), source[order]

    def are_one(one: Indices, other: Indices) -> np.ndarray:
        across = source[one] != source[other]
        across[across] = _iou(every, one[across], every, other[across]) > VOTE_IOU
        return across

    pairs = neighbours(_bounds(every), every.groups, are_one)
    stronger, weaker = np.minimum(*pairs), np.maximum(*pairs)
    kept, spent = np.ones(len(every), bool), set()
    order = np.lexsort((-_iou(every, stronger, every, weaker) * every.scores[weaker], stronger))
    for winner, loser in zip(stronger[order].tolist(), weaker[order].tolist(), strict=True):
        if kept[winner] and kept[loser] and (winner, source[loser]) not in spent:
            kept[loser] = False
            spent.add((winner, source[loser]))
    return every.take(kept)


def merge_turns(
    detect: Detect, canvas: Canvas, turns: int, conf: float, iou: float, merge: Merge = "mean"
) -> Detections:
    """Test-time rotation: run evenly turned copies, turn their boxes back, and merge them.

    Args:
        detect: Gives a canvas's detections above a score.
        canvas: The picture at the angle that is asked for.
        turns: How many copies.
        conf: The threshold on the merged score.
        iou: The NMS threshold.
        merge: With "mean", an object's score is the mean of its best scores in the copies, a miss counting 0, and its
            box is their score-weighted mean. With "max", it keeps the score and the box of its best turn. An upright
            box comes from the quarter turns wherever one saw the object, since only their boxes turn back exactly.

    Returns:
        The merged detections, in the turned picture of `canvas`.
    """
    return merge_turns_at(detect, canvas, [canvas.angle], turns, conf, iou, merge)[0]


def merge_turns_at(
    detect: Detect, canvas: Canvas, angles: Sequence[float], turns: int, conf: float, iou: float, merge: Merge = "mean"
) -> list[Detections]:
    """Return what `merge_turns` gives at each of several angles. Angles share the copies that they have in common."""
    canvas_at = cache(lambda angle: replace(canvas, angle=angle))
    found_on = cache(lambda source: detect(source, conf if merge == "max" else min(conf, VOTE_FLOOR)))
    targets = [canvas_at(angle) for angle in angles]
    copies = []
    for turn in range(turns):
        sources = [canvas_at((angle + 360 * turn / turns) % 360) for angle in angles]
        stack = stack_passes([found_on(source) for source in sources])
        copies.append(_turned_back(stack, sources, targets, _is_quarter_turn(turn, turns)))
    merged = split_passes(vote(copies, conf, iou, merge), [target.turned_size for target in targets])
    return [found.clipped() for found in merged]


def _is_quarter_turn(turn: int, turns: int) -> bool:
    return turn * 4 % turns == 0


def _turned_back(found: Detections, sources: Sequence[Canvas], targets: Sequence[Canvas], exact: bool) -> Detections:
    """Move the boxes and cells of each pass in a stack from its source to its target."""
    routes, route = list(zip(sources, targets, strict=True)), found.pass_ids
    turns = np.array([turning_between(start.resized.picture_size, start.angle, end.angle) for start, end in routes])
    boxes, corners, cells = moved_boxes(found.boxes, turns[route]), found.corners, found.cells
    if corners is not None:
        corners = np.stack([moved_points(corners[:, corner], turns[route]) for corner in range(4)], axis=1)
        boxes = boxes if exact else corners_to_boxes(corners)
    if cells is not None:
        maps = np.array([start.map_to(end) for start, end in routes])
        last_pixels = np.array([target.size for target in targets]) - 1
        places, strides = moved_points(centres_of(cells), maps[route]).clip(0, last_pixels[route]), cells[:, :1]
        cells = np.hstack([strides, places[:, ::-1].astype(int) // strides])
    return replace(found, boxes=boxes, corners=corners, cells=cells)


def vote(copies: list[Detections], conf: float, iou: float, merge: Merge = "mean") -> Detections:
    """Merge evenly turned copies whose boxes have been turned back. The arguments are those of `merge_turns`."""
    exact = [_is_quarter_turn(turn, len(copies)) for turn in range(len(copies))]
    crowded = merge == "max" or iou > STRICT_NMS
    if merge == "max" and any(copy.corners is not None for copy in copies):
        exact = [True] * len(copies)  # a rotated box turns back exactly from any angle

    def strongest(passes: list[Detections]) -> Detections:
        return without_duplicates(passes) if crowded else Detections.joined(passes).with_nms(iou)

    # Each object has a leader: its strongest box in the quarter turns or, if none saw it, in the oblique copies.
    leaders = strongest([copy for copy, is_exact in zip(copies, exact, strict=True) if is_exact])
    if not all(exact):
        oblique = strongest([copy for copy, is_exact in zip(copies, exact, strict=True) if not is_exact])
        voters, leader_of = _votes(oblique, leaders, False, crowded)
        if merge == "max":
            np.maximum.at(leaders.scores, leader_of, oblique.scores[voters])
        leaders = Detections.joined([leaders, oblique.take(np.setdiff1d(np.arange(len(oblique)), voters))])
    merged = leaders if merge == "max" else _averaged(leaders, copies, exact, crowded)
    return Detections.joined([merged.take(merged.scores > conf)]).with_nms(iou)


def _averaged(leaders: Detections, copies: list[Detections], exact: list[bool], crowded: bool) -> Detections:
    """Give each leader the mean score and the score-weighted mean box of its votes."""
    total, weights = np.zeros(len(leaders)), np.zeros(len(leaders))
    boxes, corners = np.zeros((len(leaders), 4)), np.zeros((len(leaders), 4, 2))
    for copy, is_exact in zip(copies, exact, strict=True):
        voters, leader_of = _votes(copy, leaders, is_exact, crowded)
        leader_of, first = np.unique(leader_of, return_index=True)  # only a copy's strongest box counts
        voters, scores = voters[first], copy.scores[voters[first]]
        total[leader_of] += scores
        if is_exact:
            weights[leader_of] += scores
            boxes[leader_of] += copy.boxes[voters] * scores[:, None]
        if copy.corners is not None and leaders.corners is not None:
            corners[leader_of] += _aligned(copy.corners[voters], leaders.corners[leader_of]) * scores[:, None, None]
    boxes = np.where(weights[:, None] > 0, boxes / np.maximum(weights, 1e-12)[:, None], leaders.boxes)
    merged = replace(leaders, boxes=boxes, scores=total / len(copies))
    if leaders.corners is None:
        return merged
    mean = corners / np.maximum(total, 1e-12)[:, None, None]  # a parallelogram
    return replace(merged, corners=rectangle_corners(rectangles_from_corners(mean)))


def _votes(copy: Detections, leaders: Detections, same_shape: bool, crowded: bool) -> tuple[Indices, Indices]:
    """Return which of a copy's boxes overlap a leader of their class, and the leader that each votes for.

    That is the strongest one or, where leaders may overlap much (`crowded`), the one with most IoU × score.
    """

    def overlap(voter: Indices, leader: Indices) -> PerBox:
        if same_shape or copy.corners is not None:
            return _iou(copy, voter, leaders, leader)
        return _iou_in_any_shape(copy.boxes[voter], leaders.boxes[leader])

    voters, chosen = neighbours_between(
        _bounds(copy), copy.groups, _bounds(leaders), leaders.groups, where=lambda *pair: overlap(*pair) > VOTE_IOU
    )
    order = np.lexsort((-overlap(voters, chosen) * leaders.scores[chosen] if crowded else chosen, voters))
    voters, first = np.unique(voters[order], return_index=True)
    return voters, chosen[order][first]


def _bounds(found: Detections) -> Boxes:
    return found.boxes if found.corners is None else corners_to_boxes(found.corners)


def _iou(first: Detections, one: Indices, second: Detections, other: Indices) -> PerBox:
    if first.corners is None or second.corners is None:
        return box_iou(first.boxes[one], second.boxes[other])
    return rotated_iou(first.corners[one], second.corners[other])


def _iou_in_any_shape(boxes: Boxes, leaders: Boxes) -> PerBox:
    """Return the IoU that each box would have in its leader's shape, or 0 where their lengths are far apart.

    A bus along an axis has a long box, and at 45° a square one. Only their centres and lengths can be compared.
    """
    apart = np.abs((boxes[:, :2] + boxes[:, 2:]) - (leaders[:, :2] + leaders[:, 2:])) / 2
    across, down = np.maximum(1 - apart / np.maximum(leaders[:, 2:] - leaders[:, :2], 1e-6), 0).T
    alike = np.abs(np.log(box_length(boxes) / box_length(leaders))) < np.log(VOTE_LENGTH_RATIO)
    return alike * across * down / (2 - across * down)


def _aligned(corners: Corners, leaders: Corners) -> Corners:
    """Renumber each box's corners, whichever way round they go, to lie closest to its leader's."""
    orders = np.array([np.roll(way, shift) for way in ([0, 1, 2, 3], [3, 2, 1, 0]) for shift in range(4)])
    choices = corners[:, orders]
    return choices[np.arange(len(corners)), ((choices - leaders[:, None]) ** 2).sum(axis=(2, 3)).argmin(axis=1)]
