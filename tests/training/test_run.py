import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from oracles.folders import write_digits
from oracles.networks import relative_error

import eqyolo
from eqyolo import EqyoloError, Recipe, train
from eqyolo.models.checkpoint import read_tensors, write_tensors
from eqyolo.training.run import resume_path
from eqyolo.training.trainer import starting_detector

BRIEF = {"steps": 6, "batch": 4, "crop": 64}
KILLED = """
import os, signal, sys
from eqyolo.training import run
run.SAVE_EVERY_SECONDS = 0
recipe = run.Recipe(init=sys.argv[3], steps=6, batch=4, crop=64)
kill = lambda done, total: done == 4 and os.kill(os.getpid(), signal.SIGKILL)
run.train(*sys.argv[1:3], recipe, device="cpu", progress=kill)
"""
REPLICA = """
import os, sys, torch
from eqyolo.training import run

class Trainer(run.Trainer):
    def step(self, pictures, *rest):
        loss = super().step(pictures, *rest)
        torch.save((self.detector.state_dict(), pictures), f"replica{os.environ['RANK']}.pt")
        return loss

run.Trainer = Trainer
run.train(sys.argv[1], "model", run.Recipe(init="digits-eq", steps=3, batch=4, crop=64), device="cpu", say=print)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits"), {"train": 12, "val": 3}).parent


@pytest.fixture
def no_escnn(monkeypatch):
    monkeypatch.setitem(sys.modules, "escnn", None)


@pytest.fixture
def unfinished(folder, tmp_path):
    """The `--out` of a run that was interrupted, and its recipe."""

    def interrupt(done, total):
        raise KeyboardInterrupt

    recipe = Recipe(init="digits-eq", **BRIEF)
    with pytest.raises(KeyboardInterrupt):
        train(folder, tmp_path / "model", recipe, progress=interrupt)
    return tmp_path / "model", recipe


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
def test_a_new_eq_yolo_learns_and_stays_equivariant(escnn, tmp_path, digit_scene):
    history = train("od-mnist", tmp_path / "eq.safetensors", Recipe("eq", steps=60, batch=8, crop=64), device="cpu")
    assert np.mean(history.losses[-10:]) < 0.8 * max(np.convolve(history.losses, np.ones(5) / 5, "valid")[:15])
    assert [path.name for path in tmp_path.iterdir()] == ["eq.safetensors"]
    upright, turned = (eqyolo.load(tmp_path / "eq.safetensors").observe(digit_scene.read(), angle) for angle in (0, 90))
    assert relative_error(turned.grid(8), np.rot90(upright.grid(8)).copy()) < 1e-3


def test_a_new_eq_yolo_without_escnn_says_what_to_do(no_escnn, tmp_path):
    with pytest.raises(EqyoloError, match=r"needs escnn.*--init"):
        train("od-mnist", tmp_path / "model", Recipe("eq"))


def test_fine_tuning_on_other_classes_needs_no_escnn(no_escnn, folder, tmp_path):
    classes = {"7": "7", "2": "even", "4": "even"}
    train(folder, tmp_path / "model", Recipe(init="digits-eq", turns="none", mirrors=False, **BRIEF), classes=classes)
    tuned = eqyolo.load(tmp_path / "model")
    rows = eqyolo.evaluate(tuned, eqyolo.open_dataset(folder, "train", classes)).classes
    assert sorted(tuned.class_names) == ["7", "even"] and next(row.ap50 for row in rows if row.name == "7") > 0.4


@pytest.mark.parametrize("name", ["digits-eq", "digits-yolo"])
@torch.no_grad()
def test_a_class_keeps_what_it_has_learnt_wherever_it_now_stands(shipped, name):
    pictures = torch.rand(1, 3, 32, 32)
    before = shipped(name).checkpoint.detector(pictures)
    after = starting_detector(Recipe(init=name), ("new", "8", "3")).eval()(pictures)
    torch.testing.assert_close((after.distances, after.classes[:, 1:]), (before.distances, before.classes[:, [8, 3]]))


@pytest.mark.parametrize("start", ["digits-eq", "digits-yolo"])
def test_a_run_that_was_killed_ends_with_the_weights_of_an_unbroken_one(folder, tmp_path, start):
    broken, recipe, said = tmp_path / "broken", Recipe(init=start, **BRIEF), []
    assert subprocess.run([sys.executable, "-c", KILLED, folder, broken, start]).returncode == -signal.SIGKILL
    assert not broken.exists()
    resumed = train(folder, broken, recipe, device="cpu", say=said.append)
    assert "Resuming at step 3 of 6." in said
    assert resumed == train(folder, tmp_path / "unbroken", recipe, device="cpu")
    torch.testing.assert_close(
        *(read_tensors(tmp_path / name, name)[0] for name in ("broken", "unbroken")), atol=0, rtol=0
    )


def test_an_unfinished_run_with_other_settings_is_replaced_only_when_asked(unfinished, folder):
    out, _ = unfinished
    other = Recipe(init="digits-eq", **BRIEF | {"steps": 1})
    with pytest.raises(EqyoloError, match=r"other settings \(steps 6\).*--overwrite"):
        train(folder, out, other)
    assert len(train(folder, out, other, overwrite=True).losses) == 1
    with pytest.raises(EqyoloError, match="exists"):
        train(folder, out, other)


def test_a_damaged_run_is_not_resumed(unfinished, folder):
    out, recipe = unfinished
    tensors, header = read_tensors(resume_path(out), "")
    for damaged in (({"muon.0": tensors["muon.0"]}, header), (tensors, header | {"history": {}})):
        write_tensors(resume_path(out), *damaged)
        with pytest.raises(EqyoloError, match=r"damaged.*--overwrite"):
            train(folder, out, recipe)


def test_two_processes_learn_from_different_crops_and_stay_equal(folder, tmp_path, shipped):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "replica.py").write_text(REPLICA)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, *torchrun, "replica.py", folder]
    done = subprocess.run(command, cwd=tmp_path, env=loopback, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote model") == 1
    (first, first_crops), (second, second_crops) = (torch.load(tmp_path / f"replica{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert len(first_crops) == 2 and not torch.equal(first_crops, second_crops)
    name, start = "backbone.stem.conv.coefficients", shipped("digits-eq").checkpoint.detector.state_dict()
    assert not torch.equal(first[name], start[name])
    assert torch.equal(read_tensors(tmp_path / "model", "")[0][name], first[name].half())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("start", ["digits-eq", "digits-yolo"])
def test_training_on_cuda_follows_the_cpu(tmp_path, start):
    recipe = Recipe(init=start, rate=1e-4, **BRIEF)
    cpu, cuda = (train("od-mnist", tmp_path / device, recipe, device=device) for device in ("cpu", "cuda"))
    assert cuda.losses == pytest.approx(cpu.losses, rel=0.15) and cuda.validations[-1][1] > 0.8
