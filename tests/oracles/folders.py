"""Small data sets, written out as YOLO folders."""

import json

import cv2
import numpy as np
from PIL import Image

from eqyolo.data.digits import od_mnist


def write_digits(folder, counts, names=tuple("0123456789")):
    """Write so many scenes of each split, and return the path of `data.yaml`."""
    for split, count in counts.items():
        for part in ("images", "labels"):
            (folder / part / split).mkdir(parents=True)
        for item in od_mnist(split).items[:count]:
            Image.fromarray(item.read()).save(folder / "images" / split / f"{item.name}.png")
            rows = [
                f"{index} {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}\n"
                for index, (left, top, right, bottom) in zip(item.labels.classes, item.labels.boxes / 134, strict=True)
            ]
            (folder / "labels" / split / f"{item.name}.txt").write_text("".join(rows))
    description = {split: f"images/{split}" for split in counts} | {"names": list(names)}
    (folder / "data.yaml").write_text(json.dumps(description))
    return folder / "data.yaml"


def write_bars(folder, names=("bar",), length=30, oriented=True, dark_share=0, seed=0):
    """Write grey pictures of four bars, each three times as long as wide and at any angle. Return `data.yaml`."""
    random, side = np.random.default_rng(seed), 3 * length
    for split, count in (("train", 10), ("val", 4)):
        for part in ("images", "labels"):
            (folder / part / split).mkdir(parents=True)
        for number in range(count):
            picture, rows = np.full((side, side), 120, np.uint8), []
            for centre in (
                np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) * side / 4 + random.uniform(-4, 4, (4, 2))
            ).tolist():
                corners = cv2.boxPoints((centre, (length, length / 3), random.uniform(0, 180)))
                ink = 10 if number < dark_share * count else 240
                cv2.fillConvexPoly(picture, ((corners - 0.5) * 16).astype(np.int32), ink, cv2.LINE_AA, 4)
                low, high = corners.min(axis=0), corners.max(axis=0)
                values = corners.ravel() if oriented else np.concatenate([(low + high) / 2, high - low])
                rows.append(" ".join(map(str, [len(rows) % len(names), *values / side])))
            Image.fromarray(picture).save(folder / "images" / split / f"{number}.png")
            (folder / "labels" / split / f"{number}.txt").write_text("\n".join(rows))
    (folder / "data.yaml").write_text(json.dumps({"train": "images/train", "val": "images/val", "names": list(names)}))
    return folder / "data.yaml"
