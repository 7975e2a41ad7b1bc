"""What each adapter adds to its bare pass: `python tests/benchmarks/adapters.py [MODEL ...]`.

Both sides start from the same 640×640 uint8 picture. For a network or an ONNX file, the bare pass is ONNX Runtime's
`run` on a ready batch; the other side is all of `detect`: drawing the input, decoding and NMS. Takes about a minute.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import eqyolo
from eqyolo.bench.timing import take_turns
from eqyolo.data.pictures import aerial_sample

sys.path.insert(0, str(Path(__file__).parents[1]))
from oracles.detectors import as_fixed_size, with_nms
from oracles.ultralytics_files import write_yolov8

ROUNDS = 60
PICTURE = cv2.resize(aerial_sample(), None, fx=1.9, fy=1.9)[:640, :640].copy()
BATCH = np.ascontiguousarray(PICTURE.transpose(2, 0, 1)[None] / np.float32(255))


def made_up_files(folder):
    yield "aerial-eq"
    yield write_yolov8(folder / "coco.pt", 640, names=list(map(str, range(80))), pictures=[PICTURE], share=0.005)
    eqyolo.export_onnx(eqyolo.load("aerial-yolo"), folder / "ours.onnx")
    yield folder / "ours.onnx"
    eqyolo.export_onnx(eqyolo.load(folder / "coco.pt"), folder / "coco.onnx")
    yield as_fixed_size(folder / "coco.onnx", folder / "fixed.onnx", 640)
    yield with_nms(folder / "fixed.onnx", folder / "nms.onnx")


def comparisons(sources):
    for source in sources:
        model = eqyolo.load(source)
        session = getattr(model.predictor, "runtime", model.predictor).session
        bare = partial(session.run, None, {"images": BATCH})
        yield take_turns(model.name, partial(model.detect, PICTURE, scale=1), "its bare pass", bare, ROUNDS)
    function = partial(eqyolo.load("aerial-eq").detect, scale=1)
    wrapped = eqyolo.wrap(function, function.func.__self__.class_names)
    yield take_turns("wrap", partial(wrapped.detect, PICTURE), "its function", partial(function, PICTURE), ROUNDS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for each in comparisons(sys.argv[1:] or made_up_files(Path(folder))):
            times = f"{each.milliseconds:.1f} ms against {each.against_milliseconds:.1f}"
            print(f"{each.what}: {each.ratio:.2f}× {each.against} ({times})", flush=True)
