"""Train Ultralytics' YOLO26n-obb from scratch on one core, and score it as `eqyolo reproduce rotated` scores ours.

python tests/benchmarks/from_scratch.py DATA MINUTES

DATA is a YOLO-OBB folder with a `data.yaml`. EQYOLO_ULTRALYTICS_PYTHON names a python that has Ultralytics.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import eqyolo

sys.path.insert(0, str(Path(__file__).parents[1]))
from oracles.ultralytics_oracle import ask

if __name__ == "__main__":
    data, minutes = sys.argv[1], float(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(data, Path(folder, "data"))  # Ultralytics writes its caches beside the labels
        weights, epochs = ask(
            "from_scratch", Path(folder), config="yolo26n-obb", data=str(copy / "data.yaml"), hours=minutes / 60
        )
        print(f"YOLO26n-obb, {epochs} epochs in {minutes:g} minutes")
        for scores in eqyolo.evaluate(eqyolo.load(weights), eqyolo.open_dataset(data)).classes:
            print(f"{scores.name}: rotated AP50 {scores.ap50:.3f}, AP50-95 {scores.ap50_95:.3f}")
