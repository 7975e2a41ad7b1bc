"""Writing on paper, which the digit models know only as white on black."""

import cv2
import numpy as np

from eqyolo.data.dataset import Picture

PROBE_SIDE = 256
BLANK_SHARE = 0.7  # of the sheet
LEAST_SHEET = 0.2  # of the picture
DARKEST_PAPER = 90
DESK_CONTRAST = 0.2  # how far a colour may lie from the paper's, as a share of its brightness, and still be paper
FAINTEST_INK = 0.15  # how much darker than the paper round it
STOUTEST_STROKE = 0.36  # thickness over length; a car seen from above has about 0.45
DIGIT_HEIGHT, PEN_WIDTH = 20, 2.6  # as in MNIST, in pixels
DRAWING_SIDE, MAX_DRAWING_WIDTH = 96, 240


def _probe(picture: Picture) -> Picture:
    step = max(max(picture.shape) // (4 * PROBE_SIDE), 1)
    sampled = np.ascontiguousarray(picture[::step, ::step])
    zoom = PROBE_SIDE / max(sampled.shape[:2])
    size = [max(round(side * zoom), 1) for side in sampled.shape[1::-1]]
    return cv2.resize(sampled, size, interpolation=cv2.INTER_AREA)


def _sheet(probe: Picture) -> np.ndarray:
    """Return a mask of the sheet: the hull of the largest light area that no sharp edge crosses.

    Shade changes the paper's colour slowly, and a desk changes it at once, so paper of any tint is found on any desk.
    """
    smooth = cv2.medianBlur(probe, 5)
    edges = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)).max(axis=2)
    even = edges < DESK_CONTRAST / 2 * np.maximum(smooth.max(axis=2), 1)
    count, regions, statistics, _ = cv2.connectedComponentsWithStats(even.astype(np.uint8), connectivity=4)
    mask = np.zeros(probe.shape[:2], np.uint8)
    if count == 1:
        return mask + 1
    areas = statistics[1:, cv2.CC_STAT_AREA]
    colours = np.stack([np.bincount(regions.ravel(), plane.ravel())[1:] / areas for plane in cv2.split(smooth)], axis=1)
    paper = colours[np.argmax(areas * colours.mean(axis=1) ** 3)]
    # Ruled lines and long strokes cut the sheet into parts of one colour.
    parts = (np.abs(colours - paper).max(axis=1) < DESK_CONTRAST * paper.max()) & (areas > areas.max() / 20)
    points = cv2.findNonZero(np.isin(regions, 1 + np.flatnonzero(parts)).astype(np.uint8))
    return mask + 1 if points is None else cv2.fillConvexPoly(mask, cv2.convexHull(points), (1,))


def _darkness(picture: Picture, probe: Picture, sheet: np.ndarray) -> np.ndarray:
    """Return how much darker each pixel of the sheet is than the paper round it, from 0 to 1, whatever the light."""
    on_sheet = cv2.cvtColor(probe, cv2.COLOR_RGB2GRAY) * sheet
    reach = np.ones((PROBE_SIDE // 4 - 1,) * 2, np.uint8)
    # Closing fills the strokes with the paper beside them. Beyond the sheet's edge, the nearest paper stands in.
    paper = cv2.blur(
        cv2.morphologyEx(np.where(sheet, on_sheet, cv2.dilate(on_sheet, reach)), cv2.MORPH_CLOSE, reach), (9, 9)
    )
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    size = grey.shape[::-1]
    darkness = 1 - grey / np.maximum(cv2.resize(paper, size), 1).astype(np.float32)
    return darkness.clip(0, 1) * cv2.resize(sheet, size, interpolation=cv2.INTER_NEAREST)


def _is_strokes(ink: np.ndarray) -> bool:
    """Whether most of the ink lies in marks that are thin for their length."""
    count, marks, statistics, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    depths = np.zeros(count)
    np.maximum.at(
        depths, marks.ravel().astype(int), cv2.distanceTransform(ink.astype(np.uint8), cv2.DIST_L2, 3).ravel()
    )
    lengths, areas = statistics[1:, 2:4].max(axis=1), statistics[1:, cv2.CC_STAT_AREA]
    thin = (2 * depths[1:] - 1 < STOUTEST_STROKE * lengths) & (lengths >= 6)
    return bool(areas[thin].sum() > 0.6 * areas.sum())


def is_on_black(picture: Picture) -> bool:
    """Return whether most of a picture is black, as a scene of MNIST digits is."""
    return bool(np.mean(_probe(picture).max(axis=2) < 24) > BLANK_SHARE)


def is_on_paper(picture: Picture) -> bool:
    """Guess whether a picture shows writing.

    Args:
        picture: A scan, or a photo in which a desk may surround the paper.

    Returns:
        Whether it holds a light sheet of any tint that is blank but for thin, dark strokes.
    """
    probe = _probe(picture)
    sheet = _sheet(probe)
    darkness, inside = _darkness(probe, probe, sheet), sheet.astype(bool)
    if inside.mean() < LEAST_SHEET or np.median(probe[inside].max(axis=1)) < DARKEST_PAPER:
        return False
    ink = darkness > max(FAINTEST_INK, darkness.max() / 2)
    return bool(np.mean(darkness[inside] < 0.06) > BLANK_SHARE) and _is_strokes(ink)


def white_on_black(picture: Picture) -> Picture:
    """Return a picture of writing with its ink white, and its paper and whatever surrounds that black."""
    probe = _probe(picture)
    darkness = _darkness(picture, probe, _sheet(probe))
    ink = (darkness - max(FAINTEST_INK, 0.3 * float(darkness.max()))).clip(0)  # drops ruled lines and show-through
    return cv2.cvtColor(cv2.convertScaleAbs(ink, alpha=300 / max(float(ink.max()), 0.1)), cv2.COLOR_GRAY2RGB)


def draw_strokes(strokes: list[np.ndarray]) -> Picture:
    """Draw handwriting as MNIST has it: 20 px high, with the same pen, however large it was written.

    Args:
        strokes: Each stroke's points, as x and y in any unit.

    Returns:
        The strokes in white, in the middle of a black picture.
    """
    points, finer = np.concatenate(strokes), 8  # drawn this much larger, since OpenCV's pens have whole widths
    (width, height), middle = np.ptp(points, axis=0), (points.min(axis=0) + points.max(axis=0)) / 2
    zoom = min((DIGIT_HEIGHT - PEN_WIDTH) / max(height, 20), MAX_DRAWING_WIDTH / max(width, 1))
    size = np.array([max(DRAWING_SIDE, 2 * int(np.ceil(width * zoom / 2)) + 40), DRAWING_SIDE])
    lines = [
        (((np.vstack([stroke[:1], stroke]) - middle) * zoom + size / 2) * finer).astype(np.int32) for stroke in strokes
    ]
    large = np.zeros((*(size[::-1] * finer), 3), np.uint8)
    cv2.polylines(large, lines, False, (255, 255, 255), round(PEN_WIDTH * finer))
    return cv2.resize(large, size.tolist(), interpolation=cv2.INTER_AREA)
