"""What is set for the whole process is tried in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path

import eqyolo

DETECT = """
import eqyolo, numpy
eqyolo.load("digits-yolo").detect(numpy.zeros((32, 32, 3), "uint8"))
"""
PRECISION = """
import numpy, torch, eqyolo
from torch import backends
from eqyolo.inference.runtime import TorchRuntime

def precisions():
    settings = backends.cudnn.conv, backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn
    return [each.fp32_precision for each in settings]

runtime, during = TorchRuntime(eqyolo.load("digits-yolo").network, torch.device("cpu")), []
runtime.network.module.get_submodule("backbone.stem").register_forward_hook(lambda *_: during.append(precisions()[:2]))
for change in CHANGES:
    exec(change)
    before = precisions()
    assert runtime(numpy.zeros((1, 3, 32, 32), "float32")).scores.shape == (1, 10, 21)
    assert during.pop() == ["ieee", "ieee"] and precisions() == before, change
"""
CHANGES = [
    "pass",
    "backends.fp32_precision = 'ieee'; assert precisions() == ['ieee'] * 4",  # the pass before it has pinned nothing
    "backends.fp32_precision = 'tf32'; assert precisions() == ['tf32'] * 4",
    "backends.fp32_precision = 'none'; backends.cudnn.conv.fp32_precision = 'ieee'",
    "backends.cudnn.fp32_precision = backends.cudnn.conv.fp32_precision = 'tf32'",
    "backends.cudnn.allow_tf32 = backends.cuda.matmul.allow_tf32 = True",
]


def run(code, environment=None):
    root = Path(eqyolo.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_onnx_runtime_stores_no_device_id(tmp_path):
    """The environment is bare, since ONNX Runtime also holds its telemetry back where it sees signs of CI."""
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    run(DETECT, kept | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_the_torch_runtime_works_in_full_precision_and_leaves_the_users_setting():
    run(f"CHANGES = {CHANGES!r}\n{PRECISION}")
