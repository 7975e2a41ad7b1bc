import copy
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.digits import od_mnist
from eqyolo.data.labels import Labels
from eqyolo.inference.affine import rotation, transform, turning
from eqyolo.inference.detections import Detections

SIDE = 96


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
    def make(boxes, scores, classes, names=("a", "b"), size=(1000, 1000), cells=None):
        cells = np.arange(len(scores)) if cells is None else np.array(cells)
        arrays = np.array(boxes, float).reshape(-1, 4), np.array(scores, np.float32), np.array(classes, int)
        return Detections(*arrays, np.column_stack([np.full_like(cells, 8), cells, cells]), None, tuple(names), size)

    return make


class Toy:
    """Pictures that each hold one long object, and models whose answers a test dictates. No network is run."""

    def __init__(self, model, detections):
        self.real, self.detections = model, detections
        assert model.runtime  # built once, and shared by the copies

    def truth(self, lying=0):
        corners = np.array([[-30, -6], [30, -6], [30, 6], [-30, 6]])
        return Labels.of_outlines([transform(rotation(lying), corners) + SIDE / 2], [0])

    def data(self, pictures=12, names=("bus",), lying=0, polygons=True):
        def read(number):
            picture = np.random.default_rng(number).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
            picture[SIDE // 2, SIDE // 2] = number
            return picture

        labels = self.truth(lying) if polygons else Labels.of_boxes(self.truth(lying).boxes, [0])
        items = [Item(f"p {n}&.png", SIDE, SIDE, labels, lambda n=n: read(n)) for n in range(pictures)]
        return Dataset("toy", "test", tuple(names), items)

    def model(self, score=lambda canvas, number: 0.9, names=("bus",), lying=0, said=lambda canvas: 0, clutter=0):
        def answer(canvas, conf):
            number = int(canvas.resized.pixels[SIDE // 2, SIDE // 2, 0])
            box = self.truth(lying).moved(turning((SIDE, SIDE), canvas.angle)).boxes
            corners = np.stack(np.divmod(np.arange(clutter), SIDE - 1), axis=1)
            boxes = np.vstack([box, np.hstack([corners, corners + 1])])
            scores, classes = [score(canvas, number)] + [0.01] * clutter, [said(canvas)] + [0] * clutter
            found = self.detections(boxes, scores, classes, names, canvas.turned_size)
            return found.take(found.scores > conf)

        def candidates(canvases, conf):
            yield [answer(canvas, conf) for canvas in canvases]

        model = copy.copy(self.real)
        model.source, model.class_names, model.candidates = "my runs/best #1.pt", tuple(names), candidates
        model.conventions = replace(model.conventions, scale=1.0)
        return model


@pytest.fixture(scope="session")
def toy(shipped, detections):
    return Toy(shipped("digits-eq"), detections)
