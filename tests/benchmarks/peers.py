"""eqyolo against other software: `python tests/benchmarks/peers.py [ultralytics] [exports] [escnn] [openvino]`.

Needs escnn and OpenVINO here, and in EQYOLO_ULTRALYTICS_PYTHON an Ultralytics with onnx, onnxruntime and openvino.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

import eqyolo
from eqyolo.bench.comparisons import sample_picture
from eqyolo.bench.timing import seconds_of, summarise, take_turns
from eqyolo.models.decode import cell_table
from eqyolo.models.shipped import SHIPPED
from eqyolo.training.feed import open_feed
from eqyolo.training.loss import detection_loss

sys.path.insert(0, str(Path(__file__).parents[1]))
from oracles.ultralytics_files import as_batch

CLASSES = {"yolov8n": 80, "yolo11n": 80, "yolo26n": 80, "yolo11n-obb": 15, "yolo26n-obb": 15}  # as the official files
ROUNDS = 40
PAUSE = 0.25  # before either side, since idle threads spin for a while and a rested core starts slowly


def ultralytics(forms=("pytorch default", "pytorch all")):
    """Both sides read the same `.pt` files. Theirs times one `predict` for each line it reads, so they take turns."""
    picture = sample_picture()
    with tempfile.TemporaryDirectory() as folder:
        batch = as_batch([picture[:320, :320], picture[-320:, -320:]])
        arguments = {"models": CLASSES, "batch": batch, "picture": torch.from_numpy(picture)}
        torch.save(("timed_predictions", arguments | {"threads": torch.get_num_threads()}), Path(folder, "question.pt"))
        settings = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        command = [
            Path(os.environ["EQYOLO_ULTRALYTICS_PYTHON"]).absolute(),
            Path(__file__).parents[1].absolute() / "oracles" / "ultralytics_side.py",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=os.environ | settings, **pipes) as peer:
            next(line for line in peer.stdout if line.startswith("ready"))

            def theirs(config, form):
                time.sleep(PAUSE)
                print(config, form, file=peer.stdin, flush=True)
                seconds = next(float(line.split()[1]) for line in peer.stdout if line.startswith("seconds"))
                time.sleep(PAUSE)
                return seconds

            pairs = [(eqyolo.load(Path(folder, f"{config}.pt")), config) for config in CLASSES]
            pairs += [(eqyolo.load(name), "yolo26n-obb") for name in SHIPPED if name.startswith("aerial")]
            for (model, config), form in product(pairs, forms):
                detect = partial(model.detect, picture, scale=1)
                rounds = [(seconds_of(detect), theirs(config, form)) for _ in range(ROUNDS // 4 + 2)]
                yield summarise(f"{model.name}, picture to detections", f"predict on {config}, {form}", rounds[2:])


def exports():
    """The same, against what Ultralytics exports for a CPU."""
    return ultralytics(("onnx all", "openvino all"))


def escnn():
    """The forward pass, the loss and the backward pass: the optimiser would be the same for both."""
    model = eqyolo.load("digits-eq-aug")
    theirs, ours = eqyolo.to_escnn(model).train(), model.checkpoint.detector.train()
    pictures, targets = open_feed(["od-mnist"], eqyolo.Recipe("eq", crop=128)).batch(0, range(12))

    def step(network):
        detection_loss(network.head8, network(pictures), cell_table(128, 128), targets).total.backward()

    yield take_turns(
        "Eq-YOLO, training step in float32",
        partial(step, ours),
        "escnn's layers",
        partial(step, theirs),
        ROUNDS // 4,
    )


def openvino():
    sys.modules["openvino_telemetry"] = None  # it would report to Intel
    from openvino import Core

    pixels = as_batch([sample_picture()]).contiguous().numpy()
    for model in map(eqyolo.load, ("aerial-yolo", "aerial-eq")):
        core, ours = Core(), model.predictor.predict_cells
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
        request = core.compile_model(core.read_model(model.network.to_onnx()), "CPU", settings).create_infer_request()

        def other(part, request=request):
            request.infer([part], share_inputs=True)

        yield take_turns(
            f"{model.name}, ONNX Runtime", partial(ours, pixels), "OpenVINO", partial(other, pixels), ROUNDS
        )
        parts = [np.ascontiguousarray(pixels[..., :side, :side]) for side in range(160, 640, 32)]
        rounds = [(seconds_of(partial(ours, part)), seconds_of(partial(other, part))) for part in parts]
        yield summarise(f"{model.name}, ONNX Runtime at a new size", "OpenVINO", rounds)


if __name__ == "__main__":
    for benchmark in (ultralytics, exports, escnn, openvino):
        for row in benchmark() if benchmark.__name__ in sys.argv or len(sys.argv) == 1 else ():
            print(
                f"{row.what}: {row.milliseconds:.1f} ms; {row.against}: {row.against_milliseconds:.1f} ms; "
                f"{row.ratio:.2f}×"
            )
