"""Draw the pictures of docs/explanations.md, one for each view, with the shipped models.

python tests/benchmarks/view_pictures.py [FOLDER]
"""

import io
import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image

import eqyolo
from eqyolo.figures.views.catalogue import VIEWS
from eqyolo.figures.views.draw import draw_view, subjects_for
from eqyolo.files import replacing

ROOT = Path(__file__).resolve().parents[2]
WIDTH = 800
ANGLES = {"channels": 45, "strongest": 45, "equivariance": 30, "consistency": 90}
TWO_LAYERS = eqyolo.ViewOptions(layers=("backbone.stage4", "backbone.stage8"))
OPTIONS = {"saliency": TWO_LAYERS, "average": TWO_LAYERS}
KEPT_BLOCKS = {"costs": slice(1, None)}  # the times belong to one machine


def main(folder):
    models = [eqyolo.load("digits-yolo"), eqyolo.load("digits-eq")]
    picture = eqyolo.open_dataset("od-mnist").items[0].read()
    upright = subjects_for(models, picture)
    for name in VIEWS:
        sheet = draw_view(name, [subject.turned(ANGLES.get(name, 0)) for subject in upright], OPTIONS.get(name))
        sheet = replace(sheet, title="", notice="", blocks=sheet.blocks[KEPT_BLOCKS.get(name, slice(None))])
        figure = Image.open(io.BytesIO(sheet.render())).convert("RGB")
        figure.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
        with replacing(folder / f"{name}.webp") as path:
            figure.save(path, quality=85, method=6)
        print(folder / f"{name}.webp")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs" / "views")
