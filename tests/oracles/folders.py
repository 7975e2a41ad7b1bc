"""OD-MNIST scenes written out as a YOLO folder."""

import json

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
