"""Finding pictures that show the same scene: copies, shifted or turned video frames, and overlapping tiles.

ORB descriptors of all pictures are sorted together, so that like ones lie side by side and vote for a pair of pictures.
A pair counts only if, once aligned, its pixels agree over most of what they share. Each picture gets a fixed number of
such checks, so the cost grows with the number of pictures and not with its square.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from eqyolo.data.dataset import Picture

FEATURE_SIDE = 320  # the longer side at which keypoints are found
KEYPOINTS = 256
KEYPOINT_GRID = 8  # keypoints are spread over this many cells a side, so that a tile's edges have some too
THUMBNAIL_SIDE = 128
LAYOUT_SIDE = 16  # 16×16 bits, as many as an ORB descriptor has
MAX_HAMMING = 40  # of 256 bits
MIN_VOTES = 3  # of keypoints; like layouts count as this many
MAX_FAILED_CHECKS = 3  # for each picture
MIN_INLIERS = 6
MIN_OVERLAP = 0.08  # of the first picture
BLOCK = 8  # pixels of a thumbnail; each block with detail either agrees or does not
MIN_BLOCKS = 24  # fewer could be one object that two scenes have in common, unless the pictures show little else
MIN_CORRELATION = 0.7  # of a block that agrees
MIN_AGREEMENT = 0.6  # the share of blocks with detail that must agree
COPY_CORRELATION = 0.95  # of all the detail of two pictures with fewer blocks
FAINT_DETAIL = 0.25  # a block has no detail if its RMS is under this share of the mean over the pair

BIT_COUNTS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(axis=1, dtype=np.uint8)


@dataclass(frozen=True, eq=False, slots=True)
class Signature:
    """What is kept of a picture to compare it with others: about 15 kB."""

    layout: UInt8[np.ndarray, "16 16"]  # grey
    thumbnail: UInt8[np.ndarray, " byte"]  # a grey JPEG
    points: Float[np.ndarray, "keypoint 2"]  # in the thumbnail's pixels
    descriptors: UInt8[np.ndarray, "keypoint 32"]

    @classmethod
    def of(cls, picture: Picture) -> "Signature":
        """Describe an RGB picture."""
        grey = cv2.cvtColor(_shrunk(picture, FEATURE_SIDE), cv2.COLOR_RGB2GRAY)
        grey = cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX)
        thumbnail = _shrunk(grey, THUMBNAIL_SIDE)
        points, descriptors = _keypoints(grey)
        return cls(
            cv2.resize(grey, (LAYOUT_SIDE, LAYOUT_SIDE), interpolation=cv2.INTER_AREA),
            cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 85])[1],
            (points + 0.5) * np.float32(max(thumbnail.shape) / max(grey.shape)) - 0.5,
            descriptors,
        )


class Components:
    """Union-find over the positions of pictures."""

    def __init__(self, count: int) -> None:
        self._parent = list(range(count))

    def find(self, position: int) -> int:
        """Return the first picture of the component that holds this one."""
        while (parent := self._parent[position]) != position:
            self._parent[position] = position = self._parent[parent]
        return position

    def join(self, one: int, other: int) -> None:
        """Make two pictures' components one."""
        first, second = sorted((self.find(one), self.find(other)))
        self._parent[second] = first


def join_duplicates(signatures: Sequence[Signature], components: Components) -> None:
    """Join the components of pictures that show the same scene."""
    failures = [0] * len(signatures)
    for one, other in _candidates(signatures).tolist():
        if components.find(one) == components.find(other) or max(failures[one], failures[other]) >= MAX_FAILED_CHECKS:
            continue
        if same_scene(signatures[one], signatures[other]):
            components.join(one, other)
        else:
            failures[one] += 1
            failures[other] += 1


def same_scene(one: Signature, other: Signature) -> bool:
    """Return whether some shift, turn and zoom lays one picture over the other so that their details agree."""
    first, second = (np.asarray(cv2.imdecode(each.thumbnail, cv2.IMREAD_GRAYSCALE)) for each in (one, other))
    return any(_agree(first, second, matrix) for matrix in _alignments(one, other))


def _shrunk(pixels: np.ndarray, side: int) -> np.ndarray:
    factor = side / max(pixels.shape[:2])
    size = max(round(pixels.shape[1] * factor), 1), max(round(pixels.shape[0] * factor), 1)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) if factor < 1 else pixels


def _keypoints(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest ORB keypoints of each cell of a grid, and their descriptors."""
    orb = cv2.ORB.create(8 * KEYPOINTS, nlevels=1, edgeThreshold=8, patchSize=19, fastThreshold=8)
    found = orb.detect(grey) if min(grey.shape) > 16 else ()
    if not found:
        return np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8)
    cells = (np.asarray(cv2.KeyPoint.convert(found)) * KEYPOINT_GRID // max(grey.shape)) @ (1, KEYPOINT_GRID)
    order = np.lexsort(([-point.response for point in found], cells))
    rank_in_cell = np.arange(len(order)) - cells[order].searchsorted(cells[order])
    chosen = order[np.argsort(rank_in_cell, kind="stable")[:KEYPOINTS]]
    kept, descriptors = orb.compute(grey, [found[index] for index in chosen])
    return np.asarray(cv2.KeyPoint.convert(kept)), descriptors


def _candidates(signatures: Sequence[Signature]) -> Int[np.ndarray, "pair 2"]:
    """Return the pairs of pictures that are worth a check, the likeliest first."""
    count = len(signatures)
    layouts = [np.packbits(each.layout > each.layout.mean())[None] for each in signatures]
    by_layout = np.unique(_like_pairs(layouts))
    by_keypoints = _like_pairs([each.descriptors for each in signatures])
    pairs, votes = np.unique(np.concatenate([by_keypoints, by_layout.repeat(MIN_VOTES)]), return_counts=True)
    order = np.argsort(-votes, kind="stable")[: (votes >= MIN_VOTES).sum()]
    return np.stack(np.divmod(pairs[order], count), axis=1)


def _like_pairs(descriptors: Sequence[np.ndarray]) -> Int[np.ndarray, " vote"]:
    """Return `first × pictures + second` for each two like descriptors that some sorting puts side by side."""
    bits = np.concatenate(descriptors)
    owner = np.repeat(np.arange(len(descriptors)), [len(each) for each in descriptors])
    found = []
    for start in range(0, 32, 2):
        order = np.argsort(bits.take(range(start, start + 8), axis=1, mode="wrap").view(">u8")[:, 0], kind="stable")
        one, other = np.minimum(order[:-1], order[1:]), np.maximum(order[:-1], order[1:])
        like = (owner[one] != owner[other]) & (BIT_COUNTS[bits[one] ^ bits[other]].sum(axis=1) <= MAX_HAMMING)
        found.append(one[like] * len(bits) + other[like])
    one, other = np.divmod(np.unique(np.concatenate(found)), max(len(bits), 1))
    return owner[one] * len(descriptors) + owner[other]


def _alignments(one: Signature, other: Signature) -> Iterator[Float[np.ndarray, "2 3"]]:
    """Yield maps from the second thumbnail to the first: the identity, and the one that their keypoints give."""
    yield np.eye(2, 3)
    if min(len(one.points), len(other.points)) < MIN_INLIERS:
        return
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(one.descriptors, other.descriptors)
    pairs = np.array([(match.queryIdx, match.trainIdx) for match in matches if match.distance <= MAX_HAMMING])
    if len(pairs) >= MIN_INLIERS:
        matrix, inliers = cv2.estimateAffinePartial2D(
            other.points[pairs[:, 1]], one.points[pairs[:, 0]], ransacReprojThreshold=1.5, maxIters=500
        )
        if matrix is not None and inliers.sum() >= MIN_INLIERS and 0.5 < np.hypot(*matrix[0, :2]) < 2:
            yield matrix


def _agree(first: np.ndarray, second: np.ndarray, matrix: Float[np.ndarray, "2 3"]) -> bool:
    """Compare band-passed thumbnails block by block. Like lighting, a shared logo or a shared object is not enough."""
    size, blocks = first.shape[::-1], (max(first.shape[1] // BLOCK, 1), max(first.shape[0] // BLOCK, 1))
    shared = cv2.warpAffine(np.ones(second.shape, np.float32), matrix, size, flags=cv2.INTER_NEAREST)
    if shared.mean() < MIN_OVERLAP:
        return False
    details = _detail(first), _detail(second)
    one, other = details[0] * shared, cv2.warpAffine(details[1], matrix, size) * shared
    product, power, other_power, cover = (
        cv2.resize(values, blocks, interpolation=cv2.INTER_AREA) for values in (one * other, one**2, other**2, shared)
    )
    strength = np.sqrt(np.maximum(power, other_power))
    detailed = (cover > 0.5) & (strength > FAINT_DETAIL * strength.sum() / cover.sum())
    agreeing = int((detailed & (product > MIN_CORRELATION * np.sqrt(power * other_power) + 1e-3)).sum())
    if agreeing < MIN_AGREEMENT * detailed.sum():
        return False
    whole_correlation = (one * other).sum() / max(np.linalg.norm(details[0]) * np.linalg.norm(details[1]), 1e-6)
    return bool(agreeing >= MIN_BLOCKS or whole_correlation > COPY_CORRELATION)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Return a difference of Gaussians, which drops both pixel noise and lighting."""
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 0.8) - cv2.GaussianBlur(values, (0, 0), 2.0)
