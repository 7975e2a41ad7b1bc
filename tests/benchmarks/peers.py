"""eqyolo against other software: `python tests/benchmarks/peers.py [ultralytics] [exports] [cold] [escnn] [openvino]`.

Needs escnn and OpenVINO here. EQYOLO_ULTRALYTICS_PYTHON needs Ultralytics, onnx, onnxruntime, openvino and nncf.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import eqyolo
from eqyolo.bench.comparisons import sample_picture
from eqyolo.bench.timing import seconds_of, summarise, take_turns
from eqyolo.models.decode import cell_table
from eqyolo.models.shipped import SHIPPED
from eqyolo.training.feed import open_feed
from eqyolo.training.loss import detection_loss

sys.path.insert(0, str(Path(__file__).parents[1]))
from oracles.folders import write_bars
from oracles.ultralytics_files import as_batch
from oracles.ultralytics_oracle import process_for

CLASSES = {"yolov8n": 80, "yolo11n": 80, "yolo26n": 80, "yolo11n-obb": 15, "yolo26n-obb": 15}  # as the official files
FAST, YOLO26 = "aerial-eq-fast", ("yolo26n", "yolo26n-obb")
ROUNDS = 40
PAUSE = 0.25  # before either side, since idle threads spin for a while and a rested core starts slowly


def against_predict(forms, pairs):
    """Each pair is our model and their config. Their side times one `predict` for each line it reads."""
    picture, threads = sample_picture(), torch.get_num_threads()
    batch = as_batch([picture[:320, :320], picture[-320:, -320:]])
    with tempfile.TemporaryDirectory() as folder:
        write_bars(Path(folder, "calibration"))
        arguments = {"models": CLASSES, "batch": batch, "picture": torch.from_numpy(picture), "threads": threads}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(**process_for("timed_predictions", folder, **arguments), **pipes) as peer:
            next(line for line in peer.stdout if line.startswith("ready"))

            def theirs(config, form):
                time.sleep(PAUSE)
                print(config, form, file=peer.stdin, flush=True)
                seconds = next(float(line.split()[1]) for line in peer.stdout if line.startswith("seconds"))
                time.sleep(PAUSE)
                return seconds

            for (name, config), form in product(pairs, forms):
                model = eqyolo.load(name if name in SHIPPED else Path(folder, f"{name}.pt"))
                detect = partial(model.detect, picture, scale=1)
                rounds = [(seconds_of(detect), theirs(config, form)) for _ in range(ROUNDS // 4 + 2)]
                yield summarise(f"{model.name}, picture to detections", f"predict on {config}, {form}", rounds[2:])
            if (FAST, "yolo26n") in pairs:
                yield from in_our_runtime(folder, picture)


def in_our_runtime(folder, picture):
    for config in YOLO26:
        ours, other = (partial(eqyolo.load(each).detect, picture, scale=1) for each in (FAST, f"{folder}/{config}.pt"))
        yield take_turns(f"{FAST}, picture to detections", ours, f"{config}, also run by eqyolo", other, ROUNDS)


def ultralytics():
    """Both sides read the same `.pt` files."""
    return against_predict(["pytorch all"], [*((config, config) for config in CLASSES), ("aerial-eq", "yolo26n-obb")])


def exports():
    """The lean network against what Ultralytics exports for a CPU."""
    return against_predict(["onnx all", "openvino all", "openvino-int8 all"], [(FAST, config) for config in YOLO26])


def cold():
    """One picture, from the command line."""
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(sample_picture()).save(Path(folder, "cars.jpg"))
        subprocess.run(**process_for("other_files", folder, configs=["yolo26n"]), check=True, capture_output=True)
        words = ["predict", "model=yolo26n.pt", "source=cars.jpg", "save=False"]
        theirs = partial(
            subprocess.run, **process_for("command_line", folder, words=words), check=True, capture_output=True
        )
        for model in (FAST, "yolo26n.pt"):
            command = [sys.executable, "-m", "eqyolo", "detect", "cars.jpg", "--model", model]
            ours = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            yield take_turns(f"eqyolo detect, {model}", ours, "yolo predict, yolo26n.pt", theirs, 5)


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
    for benchmark in (ultralytics, exports, cold, escnn, openvino):
        for row in benchmark() if benchmark.__name__ in sys.argv or len(sys.argv) == 1 else ():
            print(
                f"{row.what}: {row.milliseconds:.1f} ms; {row.against}: {row.against_milliseconds:.1f} ms; "
                f"{row.ratio:.2f}×",
                flush=True,
            )
