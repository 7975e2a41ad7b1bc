import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from oracles.folders import write_bars, write_digits
from oracles.networks import relative_error
from oracles.ultralytics_files import write_yolov8

import eqyolo
from eqyolo import EqyoloError, Recipe, train
from eqyolo.models.architecture import Architecture
from eqyolo.models.bases import shipped_bases
from eqyolo.models.checkpoint import read_tensors, write_tensors
from eqyolo.models.detector import Detector
from eqyolo.progress import notebook_progress
from eqyolo.replicas import Replicas
from eqyolo.training.resume import resume_path
from eqyolo.training.start import starting_detector
from eqyolo.training.trainer import Trainer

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


def test_a_new_eq_yolo_learns_rotated_boxes_without_escnn_and_stays_equivariant(no_escnn, tmp_path):
    data, out = write_bars(tmp_path / "bars"), tmp_path / "out" / "eq.safetensors"
    history = train(data, out, Recipe("eq", "lean", steps=130, batch=6, crop=64, scale=1), device="cpu")
    model, dataset = eqyolo.load(out), eqyolo.open_dataset(data)
    result = eqyolo.evaluate(model, dataset)
    assert result.iou_type == "rotated" and result.map50 > 0.8
    upright, turned = (model.detect(dataset.items[0].read(), angle) for angle in (0, 90))
    np.testing.assert_allclose(turned.scores, upright.scores, atol=1e-4)
    expected = np.stack([upright.corners[..., 1], 90 - upright.corners[..., 0]], axis=-1)
    np.testing.assert_allclose(np.sort(turned.corners, axis=1), np.sort(expected, axis=1), atol=0.01)

    assert sorted(path.name for path in out.parent.iterdir()) == ["eq.curves.csv", "eq.curves.png", "eq.safetensors"]
    rows = list(csv.DictReader((out.parent / "eq.curves.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["loss"]) for row in rows] == history.losses
    assert float(rows[-1]["val_map50"]) == pytest.approx(result.map50, abs=0.03)


@pytest.mark.parametrize("start", ["digits-eq", "ultralytics"])
def test_a_run_that_learns_nothing_gives_what_it_started_from(tmp_path, start, digit_scene):
    data = write_digits(tmp_path / "data", {"train": 2, "val": 1})
    if start == "ultralytics":
        start = str(write_yolov8(tmp_path / "best.pt", imgsz=224, names=tuple("0123456789")))
    train(data, tmp_path / "tuned", Recipe(init=start, rate=1e-9, **BRIEF))
    before, after = (eqyolo.load(each).observe(digit_scene.read()) for each in (start, tmp_path / "tuned"))
    assert after.canvas.size == before.canvas.size and relative_error(after.scores, before.scores) < 0.02


def test_fewer_classes_and_oriented_labels_cost_an_upright_model_nothing_that_it_knew(tmp_path):
    names, said = [*map(str, range(79)), "bar"], []
    start, data = write_yolov8(tmp_path / "coco.pt", imgsz=96, names=names), write_bars(tmp_path / "bars")
    train(data, tmp_path / "tuned", Recipe(init=str(start), rate=1e-9, **BRIEF), say=said.append)
    picture, tuned = eqyolo.open_dataset(data).items[0].read(), eqyolo.load(tmp_path / "tuned")
    assert relative_error(tuned.observe(picture).scores, eqyolo.load(start).observe(picture).scores[79:]) < 0.05
    assert not tuned.oriented and "stays upright" in said[0]


def test_a_model_that_knows_nothing_of_objects_this_large_is_rescaled_and_says_so(tmp_path):
    said = []
    train(write_bars(tmp_path, length=120), tmp_path / "tuned", Recipe(init="digits-eq", **BRIEF), say=said.append)
    assert eqyolo.load(tmp_path / "tuned").conventions.scale < 0.25 and "scale changes from 1 to 0." in said[0]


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
    after = starting_detector(Recipe(init=name), ("new", "8", "3"), shipped(name).checkpoint).eval()(pictures)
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


@pytest.mark.parametrize("changed", ["labels/train/train-000.txt", "images/train/train-000.png"])
def test_a_run_resumes_on_its_own_data_wherever_that_lies_and_on_no_other(unfinished, folder, tmp_path, changed):
    out, recipe = unfinished
    other, moved = (shutil.copytree(folder, tmp_path / place / folder.name) for place in ("other", "moved"))
    shutil.copy(other / changed.replace("000", "001"), other / changed)
    with pytest.raises(EqyoloError, match="other pictures or labels"):
        train(other, out, recipe)
    assert len(train(moved, out, recipe).losses) == 6


def test_an_unfinished_run_never_replaces_a_model_that_has_since_taken_its_name(unfinished, folder):
    out, recipe = unfinished
    out.write_text("another model")
    with pytest.raises(EqyoloError, match="exists"):
        train(folder, out, recipe)
    assert out.read_text() == "another model"


def test_a_run_shares_its_output_with_no_other_and_never_replaces_its_starting_model(folder, tmp_path):
    out, refusals = tmp_path / "model", []

    def rival(done, total):
        with ThreadPoolExecutor() as pool:
            refusals.append(pool.submit(train, folder, out, recipe, overwrite=True).exception())

    recipe = Recipe(init="digits-eq", **BRIEF | {"steps": 1})
    train(folder, out, recipe, progress=rival)
    assert "Another run" in str(refusals[0])
    with pytest.raises(EqyoloError, match="inputs"):
        train(folder, out, Recipe(init=str(out), **BRIEF), overwrite=True)


def test_a_run_of_version_1_goes_on_with_its_own_head_and_choices(folder, tmp_path):
    recipe = Recipe("eq", steps=4, batch=4)
    detector = Detector(Architecture("eq", 10), shipped_bases().smoother())
    settings = {
        **{"arch": "eq", "size": None, "class_pooling": "soft", "box_readout": "one-field", "band_limited": False},
        **{"init": None, "steps": 4, "batch": 4, "crop": 64, "scale": 0.9, "turns": "quarter", "mirrors": True},
        **{"rate": None, "fraction": 1.0, "seed": 0, "data": folder.name, "classes": [*"0123456789"], "objects": 48},
    }
    header = {"format": "resume", "version": 1, "settings": settings, "history": {"losses": [9, 8], "validations": []}}
    write_tensors(tmp_path / "model.resume", Trainer(detector, torch.device("cpu"), Replicas(), 0.01).state(), header)
    losses = train(folder, tmp_path / "model", recipe).losses
    model = eqyolo.load(tmp_path / "model")
    assert (losses[:2], len(losses), model.conventions.scale) == ([9, 8], 4, 0.9)
    assert model.checkpoint.detector.architecture == detector.architecture


def test_a_recipe_as_people_type_it_trains_a_model_that_loads_and_a_script_hears_of_it(tmp_path, capsys):
    data, first = write_bars(tmp_path / "bars"), tmp_path / "first"
    train(data, first, Recipe("yolo", "lean", steps=np.int64(1), batch=2.0, crop=64, turns=30, scale=np.float32(1)))
    said = capsys.readouterr()
    assert not said.out and "Learning rotated boxes of bar, from 40 labels, at scale 1, in crops of 64 px." in said.err
    train(data, tmp_path / "second", Recipe(init=first, steps=1, batch=2, crop=64, turns=22.5))
    record = eqyolo.load(tmp_path / "second").checkpoint.training
    assert (record["init"], record["turns"]) == ("first", "22.5")


@pytest.mark.parametrize(
    "wrong",
    [
        {"arch": "equi"},
        {"size": "nano"},
        {"class_pooling": "max"},
        {"box_readout": None},
        {"steps": 2.5},
        {"steps": "100"},
        {"batch": None},
        {"rate": "0.01"},
        {"mirrors": "no"},
        {"seed": float("nan")},
    ],
)
def test_a_mistyped_recipe_is_refused_at_once(wrong):
    with pytest.raises(EqyoloError, match=f"{next(iter(wrong))} must be"):
        Recipe(**{"arch": "eq"} | wrong)


def test_a_cut_off_picture_is_left_out_and_named_but_many_stop_the_run(tmp_path):
    def cut_off(*names):
        for path in (tmp_path / "images" / f"{name}.png" for name in names):
            path.write_bytes(path.read_bytes()[:150])

    data, recipe, said = write_bars(tmp_path), Recipe("yolo", "lean", steps=5, batch=12, crop=64), []
    cut_off("train/3", "val/1")
    assert len(train(data, tmp_path / "model", recipe, say=said.append).validations) == 1
    notes = [line for line in said if line.startswith("Left out")]
    assert len(notes) == 2 and "val/1.png" in notes[0] and "train/3.png" in notes[1]
    cut_off("train/4", "train/5")
    with pytest.raises(EqyoloError, match="Too many pictures"):
        train(data, tmp_path / "other", recipe)


def test_a_model_may_lie_among_its_pictures_and_is_not_quietly_scored_on_them(tmp_path):
    write_bars(tmp_path / "bars")
    flat, recipe = tmp_path / "flat", Recipe("yolo", "lean", steps=1, batch=2, crop=64)
    for part in ("images", "labels"):
        shutil.copytree(tmp_path / "bars" / part / "train", flat, dirs_exist_ok=True)
    for _ in range(2):
        train(flat, flat / "model.safetensors", recipe, overwrite=True)
    model, other = eqyolo.load(flat / "model.safetensors"), shutil.copytree(flat, tmp_path / "other")
    own, unseen = (eqyolo.evaluate(model, eqyolo.open_dataset(each)) for each in (flat, other))
    assert own.pictures == 10
    assert ["what it learnt" in " ".join(each.notes) for each in (own, unseen)] == [True, False]


def test_a_notebook_gets_a_bar_that_ends_full(monkeypatch):
    shown = []
    handle = SimpleNamespace(display=lambda data, raw: shown.append(data), update=lambda data, raw: shown.append(data))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(DisplayHandle=lambda: handle))
    progress = notebook_progress("Training")
    for done in range(1, 1001):
        progress(done, 1000)
    assert len(shown) < 100 and '<progress value="1000" max="1000">' in shown[-1]["text/html"]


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
