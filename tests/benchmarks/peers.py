"""eqyolo against other software: `python tests/benchmarks/peers.py [ultralytics] [escnn] [openvino]`.

Needs escnn and OpenVINO here, and in EQYOLO_ULTRALYTICS_PYTHON an Ultralytics with onnx, onnxruntime and openvino.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import eqyolo
from eqyolo.bench.comparisons import sample_picture
from eqyolo.bench.timing import seconds_of, summarise, take_turns
from eqyolo.models.decode import cell_table
from eqyolo.training.feed import open_feed
from eqyolo.training.loss import detection_loss

sys.path.insert(0, str(Path(__file__).parents[1]))
from oracles.ultralytics_oracle import their_weights

ROUNDS = 40
PAUSE = 0.25  # before either side, since idle threads spin for a while and a rested core starts slowly


def ultralytics():
    """Its side times one `predict` for each line that it reads, so that the two take turns."""
    picture, plain = sample_picture(), eqyolo.load("aerial-yolo")
    with tempfile.TemporaryDirectory() as folder:
        arguments = {"weights": their_weights(plain.checkpoint.detector), "names": plain.class_names}
        arguments |= {"picture": torch.from_numpy(picture), "threads": torch.get_num_threads()}
        torch.save(("timed_predictions", arguments), Path(folder, "question.pt"))
        settings = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        command = [
            Path(os.environ["EQYOLO_ULTRALYTICS_PYTHON"]).absolute(),
            Path(__file__).parents[1].absolute() / "oracles" / "ultralytics_side.py",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=os.environ | settings, **pipes) as peer:

            def theirs(form):
                time.sleep(PAUSE)
                print(form, file=peer.stdin, flush=True)
                seconds = next(float(line.split()[1]) for line in peer.stdout if line.startswith("seconds"))
                time.sleep(PAUSE)
                return seconds

            for form in ("pytorch default", "pytorch all", "onnx all", "openvino all"):
                for model in (plain, eqyolo.load("aerial-eq")):
                    rounds = [(seconds_of(partial(model.detect, picture)), theirs(form)) for _ in range(ROUNDS + 3)]
                    yield summarise(f"{model.name}, picture to detections", f"Ultralytics' predict, {form}", rounds[3:])


def escnn():
    """The forward pass, the loss and the backward pass: the optimiser would be the same for both."""
    from oracles.escnn_twin import twin

    ours = eqyolo.load("digits-eq-aug").checkpoint.detector.train()
    pictures, targets = open_feed("od-mnist", eqyolo.Recipe("eq", crop=128)).batch(0, range(12))

    def step(network):
        detection_loss(network(pictures), cell_table(128, 128), targets).total.backward()

    yield take_turns(
        "Eq-YOLO, training step in float32",
        partial(step, ours),
        "escnn's layers",
        partial(step, twin(ours)),
        ROUNDS // 4,
    )


def openvino():
    sys.modules["openvino_telemetry"] = None  # it would report to Intel
    from openvino import Core

    from eqyolo.models.onnx_graph import INPUT, Graph
    from eqyolo.models.onnx_network import write_network

    pixels = sample_picture()[None].astype(np.float32) / 255
    for model in map(eqyolo.load, ("aerial-yolo", "aerial-eq")):
        graph, core = Graph(), Core()
        distances, scores = write_network(graph, model.frozen, INPUT)
        proto = graph.model({"distances": (distances, ["b", "d", "n"]), "scores": (scores, ["b", "c", "n"])})
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
        request = core.compile_model(core.read_model(proto.SerializeToString()), "CPU", settings).create_infer_request()

        def other(part, request=request):
            request.infer([np.ascontiguousarray(part.transpose(0, 3, 1, 2))], share_inputs=True)

        yield take_turns(
            f"{model.name}, ONNX Runtime", partial(model.runtime, pixels), "OpenVINO", partial(other, pixels), ROUNDS
        )
        parts = [np.ascontiguousarray(pixels[:, :side, :side]) for side in range(160, 640, 32)]
        rounds = [(seconds_of(partial(model.runtime, part)), seconds_of(partial(other, part))) for part in parts]
        yield summarise(f"{model.name}, ONNX Runtime at a new size", "OpenVINO", rounds)


if __name__ == "__main__":
    for benchmark in (ultralytics, escnn, openvino):
        for row in benchmark() if benchmark.__name__ in sys.argv or len(sys.argv) == 1 else ():
            print(
                f"{row.what}: {row.milliseconds:.1f} ms; {row.against}: {row.against_milliseconds:.1f} ms; "
                f"{row.ratio:.2f}×"
            )
