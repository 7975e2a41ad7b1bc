from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from PIL import Image

from eqyolo import wrap
from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.digits import od_mnist
from eqyolo.data.labels import Labels, bounds
from eqyolo.inference.affine import rotation, transform
from eqyolo.inference.detections import Detections

SIDE = 96
CENTRE = np.full(2, SIDE / 2)
POINTER = np.array([36, 0])  # from the centre


@pytest.fixture(scope="session")
def digits():
    return od_mnist("test")


@pytest.fixture(scope="session")
def digit_audit(shipped, digits, tmp_path_factory):
    """One real audit, which many tests read."""
    models = [shipped("digits-yolo"), shipped("digits-eq")]
    return audit(models, digits, tmp_path_factory.mktemp("digits"), AuditSettings(step=45, limit=12))


@pytest.fixture
def digit_folder(digits, tmp_path):
    """Write a few digit scenes as a YOLO folder of box-only labels, with the given splits."""

    def write(splits=("train", "test"), pictures=3, labelled=True):
        root = tmp_path / "my data"
        for split in splits:
            (root / "images" / split).mkdir(parents=True)
            for item in digits.items[:pictures]:
                Image.fromarray(item.read()).save(root / "images" / split / f"{item.name}.png")
                if labelled:
                    low, high = item.labels.boxes[:, :2] / item.width, item.labels.boxes[:, 2:] / item.width
                    (root / "labels" / split).mkdir(parents=True, exist_ok=True)
                    rows = np.column_stack([item.labels.classes, (low + high) / 2, high - low])
                    np.savetxt(root / "labels" / split / f"{item.name}.txt", rows, "%g")
        if labelled:
            places = "".join(f"{split}: images/{split}\n" for split in splits)
            (root / "data.yaml").write_text(f"{places}names: {list(digits.class_names)}\n")
        return root

    return write


@pytest.fixture(scope="session")
def detections():
    def make(boxes, scores, classes, names=("a", "b"), size=(1000, 1000)):
        arrays = np.array(boxes, float).reshape(-1, 4), np.array(scores, np.float32), np.array(classes, int)
        return Detections(*arrays, None, None, tuple(names), size)

    return make


@dataclass(frozen=True)
class Seen:
    """What a toy model reads from the pixels that it is shown."""

    number: int  # of the picture
    angle: int  # to the nearest 5°
    heading: float  # of its object
    shifted: bool
    blurred: bool


def rectangle(centre, heading, length=60, width=12):
    return transform(rotation(heading), np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (length, width) / 2) + centre


class Toy:
    """Pictures that each hold one object, and wrapped functions whose answers a test dictates.

    On a ground of noise, a red disc marks the object's centre and a green one shows which way the picture has turned.
    Their blue levels give the picture's number and the direction in which its object lies.
    """

    def picture(self, number, lying=0):
        picture = np.random.default_rng(number).integers(160, size=(SIDE, SIDE, 3), dtype=np.uint8)
        rows, cols = np.mgrid[:SIDE, :SIDE] + 0.5
        for (x, y), colour in ((CENTRE, (255, 0, number)), (CENTRE + POINTER, (0, 255, lying))):
            picture[np.hypot(cols - x, rows - y) < 6] = colour
        return picture

    def truth(self, lying=0, class_index=0, width=12):
        return Labels.of_outlines([rectangle(CENTRE, lying, width=width)], [class_index])

    def data(self, pictures=12, names=("bus",), lying=0, polygons=True, width=12):
        """`lying` is in whole degrees, or a function of the picture's number."""
        items = []
        for number in range(pictures):
            own = lying(number) if callable(lying) else lying
            labels = self.truth(own, width=width)
            labels = labels if polygons else Labels.of_boxes(labels.boxes, [0])
            items.append(Item(f"p {number}&.png", SIDE, SIDE, labels, lambda n=number, own=own: self.picture(n, own)))
        return Dataset("toy", "test", tuple(names), items)

    def see(self, rgb):
        places = []
        for channel in (0, 1):
            mask = (rgb[..., channel] > 215) & (rgb[..., 1 - channel] < 40)
            places.append(np.argwhere(mask).mean(axis=0)[::-1] + 0.5)
        (x, y), (pointer_x, pointer_y) = places
        angle = 5 * round(np.degrees(np.arctan2(y - pointer_y, pointer_x - x)) / 5) % 360
        number, lying = (int(rgb[int(row), int(col), 2]) for col, row in places)
        shifted = np.hypot(x - rgb.shape[1] / 2, y - rgb.shape[0] / 2) > 2
        ground = rgb[int(y) + 10 : int(y) + 24, int(x) - 7 : int(x) + 7].astype(np.float32)
        blurred = np.abs(cv2.Laplacian(ground, -1)).mean() < 130
        return places[0], Seen(number, angle, (angle + lying) % 180, bool(shifted), bool(blurred))

    def model(self, score=lambda seen: 0.9, names=("bus",), said=lambda seen: 0, clutter=0, tilt=None, width=12, **how):
        """With `tilt`, a function that gives the error of its axis, the model is oriented."""

        def predict(rgb):
            centre, seen = self.see(rgb)
            corners = rectangle(centre, seen.heading + (tilt(seen) if tilt else 0), width=width)
            scores, classes = [score(seen)] + [0.01] * clutter, [said(seen)] + [0] * clutter
            if tilt:
                return corners[None], scores, classes
            specks = np.stack(np.divmod(np.arange(clutter), SIDE - 1), axis=1)
            return np.vstack([bounds(corners), np.hstack([specks, specks + 1])]), scores, classes

        return wrap(predict, class_names=names, **{"name": "my runs/best #1.pt"} | how)


@pytest.fixture(scope="session")
def toy():
    return Toy()
