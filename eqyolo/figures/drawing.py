"""Detections drawn on their picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

from eqyolo.data.pictures import PictureSource, as_picture
from eqyolo.figures.chart import shortened
from eqyolo.figures.colours import CLASS_COLOURS
from eqyolo.figures.fonts import text_mask
from eqyolo.geometry.boxes import Boxes, box_area, box_intersection, box_length
from eqyolo.geometry.rotated import boxes_to_corners, corners_to_boxes
from eqyolo.inference.affine import Affine, Size, transform
from eqyolo.inference.canvas import turn_picture
from eqyolo.inference.detections import Detections
from eqyolo.inference.oriented import oriented_corners
from eqyolo.inference.tracking import second_guesses

MAX_TAGS = 500
TAG_FONT_SIZE = 11
TAG_HEIGHT = 15
ROOMY = 16  # a box of this many times a tag's area can hold a tag without its object being hidden
DRAWN_LENGTH = 80  # of the median box, if the picture is small enough to enlarge
MAX_ENLARGED_SIDE = 1300


@dataclass(frozen=True, eq=False)
class Annotation:
    """An outline with a tag.

    Attributes:
        corners: In the turned picture's pixels.
        colour: Of both.
        texts: What the tag may say, longest first. The first that finds room is drawn.
    """

    corners: Float[np.ndarray, "4 2"]
    colour: str
    texts: Sequence[str]


def annotations_of(
    found: Detections, colours: Sequence[str], labels: Sequence[str] = (), oriented: bool = False
) -> list[Annotation]:
    """Return an annotation for each object. A second class for the same box gets none.

    Args:
        found: The detections, strongest first.
        colours: One for each.
        labels: One for each, in place of their classes' names.
        oriented: Whether to fit rotated boxes to an upright Eq-YOLO's octagons. An oriented model's are always rotated.
    """
    outlines = oriented_corners(found) if oriented or found.corners is not None else boxes_to_corners(found.boxes)
    hidden = second_guesses(found) if len(found) <= MAX_TAGS else np.zeros(len(found), bool)
    labels = [shortened(label) for label in labels or [found.class_names[index] for index in found.classes]]
    return [
        Annotation(outlines[index], colours[index], (f"{labels[index]} · {found.scores[index]:.2f}", labels[index]))
        for index in np.flatnonzero(~hidden)
    ]


def place_tag(box: Float[np.ndarray, " 4"], width: int, boxes: Boxes, tags: Boxes, size: Size) -> np.ndarray | None:
    """Find where a box's tag covers no other tag and hides no object.

    Args:
        box: The one that it names.
        width: The tag's.
        boxes: All boxes. The tag may lie within a much larger one, but touches no other.
        tags: The tags that are already placed.
        size: The picture's width and height.

    Returns:
        The tag's box: above, below, beside or, failing those, within its own box. None if there is no room.
    """
    (left, top), (right, bottom) = np.floor(box[:2]).tolist(), np.ceil(box[2:]).tolist()
    above, inside = top - TAG_HEIGHT, max(top, 0)
    starts = [(x, y) for y in (above, bottom) for x in (left, right - width)]
    corners = np.array([*starts, (left, inside), (right, inside), (left - width, inside)])
    corners[:, 0] = np.maximum(np.minimum(corners[:, 0], size[0] - width), 0)
    places = np.hstack([corners, corners + np.array([width, TAG_HEIGHT])])
    obstacles = np.vstack([boxes[box_area(boxes) < ROOMY * width * TAG_HEIGHT], tags])
    free = (places[:, 1] >= 0) & (places[:, 3] <= size[1]) & ~box_intersection(places[:, None], obstacles).any(axis=1)
    # A place that is clear of large boxes too comes first, and otherwise the earliest.
    covered = np.where(free, box_intersection(places[:, None], boxes).sum(axis=1), np.inf)
    return places[covered.argmin()] if free.any() else None


def draw_annotations(image: Image.Image, annotations: Sequence[Annotation], to_image: Affine) -> None:
    """Draw outlines, and tags for as many as have room, strongest first. `to_image` maps their corners."""
    if not annotations:
        return
    pen = ImageDraw.Draw(image)
    outlines = transform(to_image, np.array([each.corners for each in annotations]))
    boxes, tags = corners_to_boxes(outlines), np.zeros((0, 4))
    for annotation, outline in reversed(list(zip(annotations, outlines, strict=True))):
        pen.line([*outline.ravel(), *outline[0], *outline[1]], annotation.colour, width=2, joint="curve")
    for annotation, box in zip(annotations[:MAX_TAGS], boxes, strict=False):
        for text in annotation.texts:
            mask = text_mask(text, TAG_FONT_SIZE)
            if (place := place_tag(box, mask.width + 4, boxes, tags, image.size)) is not None:
                left, top, right, bottom = place.astype(int).tolist()
                pen.rectangle((left, top, right - 1, bottom - 1), annotation.colour)
                pen.bitmap((left + 2, top + (TAG_HEIGHT - mask.height) // 2), mask, "black")
                tags = np.vstack([tags, place])
                break


def draw_detections(
    picture: PictureSource, found: Detections, angle: float = 0.0, fill: int = 0, oriented: bool = False
) -> Image.Image:
    """Draw boxes and tags, in any script that an installed font covers.

    Args:
        picture: The upright picture.
        found: What `detect` gave for it.
        angle: The angle that `detect` was given.
        fill: The grey level of the corners that an oblique turn adds.
        oriented: Whether to fit rotated boxes to an upright Eq-YOLO's octagons. An oriented model's are always rotated.

    Returns:
        The turned picture. A small one is enlarged by a whole factor, so that tags can be read.
    """
    image = Image.fromarray(turn_picture(as_picture(picture), angle, fill))
    length = max(np.median(box_length(found.boxes)), 1) if len(found) else DRAWN_LENGTH
    zoom = max(int(min(DRAWN_LENGTH / length, MAX_ENLARGED_SIDE / max(image.size))), 1)
    if zoom > 1:
        image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC)
    colours = [CLASS_COLOURS[index % len(CLASS_COLOURS)] for index in found.classes]
    draw_annotations(image, annotations_of(found, colours, oriented=oriented), np.diag([zoom, zoom, 1]))
    return image
