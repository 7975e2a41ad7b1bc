import json
import os
import signal
import socket
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from eqyolo import EqyoloError
from eqyolo.audit import tally
from eqyolo.audit.run import audit, sampled
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan
from eqyolo.inference import tiles

QUICK = AuditSettings(step=90, remedies=False)
PASSES = len(Plan.of(QUICK).passes)
COMMAND = ("audit", "--model", "digits-yolo", "--data", "od-mnist", "--step", "90", "--limit", "5", "--no-remedies")
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}
KILLED_AT_THE_THIRD_PICTURE = f"""
import os, signal, sys
import eqyolo
from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings
audit(
    [eqyolo.load("digits-yolo")], eqyolo.open_dataset("od-mnist"), sys.argv[1], {replace(QUICK, limit=5)!r},
    progress=lambda done, total: done > {2 * PASSES} and os.kill(os.getpid(), signal.SIGKILL),
)
"""


class Cancelled(Exception):
    pass


def cancel_after(passes):
    def progress(done, total):
        if done > passes:
            raise Cancelled

    return progress


def untimed(out):
    """Return audit.json less what differs from run to run."""
    document = json.loads((out / "audit.json").read_text())
    for remedy in document["models"][0]["remedies"]:
        del remedy["seconds"]
    return document | {"commands": None}


def test_a_killed_audit_resumes_to_the_same_result(cli, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_PICTURE, tmp_path / "killed"], env=ONE_THREAD)
    assert killed.returncode == -signal.SIGKILL
    assert "Resuming with the records of 2 pictures" in cli(*COMMAND, "--out", tmp_path / "killed").err
    cli(*COMMAND, "--out", tmp_path / "whole")
    assert untimed(tmp_path / "killed") == untimed(tmp_path / "whole")
    assert {path.name for path in (tmp_path / "killed").iterdir()} == {"report.html", "audit.json", "audit.csv"}


@pytest.mark.parametrize(
    ("change", "run_again"), [("nothing", 1), ("record", 2), ("pixels", 2), ("labels", 2), ("conf", 3), ("weights", 3)]
)
def test_resuming_runs_again_just_what_has_changed(toy, shipped, tmp_path, change, run_again):
    passes = []
    model, data, settings = toy.model(lambda canvas, _: passes.append(canvas.angle) or 0.9), toy.data(3), QUICK
    with pytest.raises(Cancelled):
        audit([model], data, tmp_path, settings, progress=cancel_after(2 * PASSES))
    first = data.items[0]
    if change == "record":
        next(tmp_path.rglob("*.npz")).write_bytes(b"PK\3\4 cut short")
    if change == "pixels":
        data.items[0] = replace(first, read=lambda: 255 - first.read())
    if change == "labels":
        data.items[0] = replace(first, labels=toy.truth(lying=10))
    if change == "conf":
        settings = replace(settings, conf=0.3)
    if change == "weights":
        model.checkpoint = shipped("digits-yolo").checkpoint
    passes.clear()
    audit([model], data, tmp_path, settings)
    assert len(passes) == run_again * PASSES


def test_two_replicas_give_the_result_of_one_process(cli, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, *torchrun, "-m", "eqyolo", *COMMAND, "--out", tmp_path / "two"]
    two = subprocess.run(command, env=ONE_THREAD, capture_output=True, text=True, timeout=300)
    assert two.returncode == 0, two.stderr
    assert two.stdout == cli(*COMMAND, "--out", tmp_path / "one").out
    assert untimed(tmp_path / "two") == untimed(tmp_path / "one")


def test_an_earlier_audit_is_replaced_only_when_asked(toy, tmp_path):
    (tmp_path / "audit.json").write_text("earlier")
    with pytest.raises(EqyoloError, match="--overwrite"):
        audit([toy.model()], toy.data(2), tmp_path, QUICK)
    with pytest.raises(Cancelled):
        audit([toy.model()], toy.data(2), tmp_path, QUICK, overwrite=True, progress=cancel_after(PASSES))
    assert (tmp_path / "audit.json").read_text() == "earlier"
    audit([toy.model()], toy.data(2), tmp_path, QUICK, overwrite=True)
    assert untimed(tmp_path)["version"] == 1


def test_the_estimate_comes_before_any_progress(toy, tmp_path):
    events = []
    audit([toy.model()], toy.data(2), tmp_path, QUICK, say=events.append, progress=lambda *step: events.append(step))
    assert "Estimated time" in events[0] and events[1] == (1, 2 * PASSES) and events[-1] == (2 * PASSES, 2 * PASSES)


def test_a_limit_takes_a_seeded_sample(digits):
    def names(**settings):
        return {item.name for item in sampled(digits, AuditSettings(**settings)).items}

    assert len(names(limit=5)) == 5 and names(limit=5) < names(limit=9) and names(limit=5) != names(limit=5, seed=1)


def test_a_picture_that_cannot_be_read_is_reported_and_left_out(cli, digit_folder, tmp_path):
    broken = min((root := digit_folder()).glob("images/test/*"))
    broken.write_bytes(broken.read_bytes()[:200])
    outcome = cli("audit", "--model", "digits-eq", "--data", root, "--step", 180, "--out", tmp_path)
    assert outcome.code == 0 and broken.name in outcome.err and "unreadable: 1 picture" in outcome.out
    assert untimed(tmp_path)["data"]["pictures"] == 2 and broken.name in (tmp_path / "report.html").read_text()


def test_a_folder_with_no_labels_is_held_to_each_models_upright_answers(cli, digit_folder, tmp_path):
    models, root = ("--model", "digits-yolo", "--model", "digits-eq"), digit_folder(["test"], labelled=False)
    outcome = cli("audit", *models, "--data", root, "--step", 90, "--no-remedies", "--out", tmp_path)
    document = json.loads((tmp_path / "audit.json").read_text())
    plain, equivariant = ([angle["map50"] for angle in model["angles"]] for model in document["models"])
    assert plain[0] == 1 and plain[1] < 0.7 and equivariant == [1, 1, 1, 1]
    assert "consistency, not accuracy" in outcome.out and document["commands"]["train_eq"] is None


def test_no_labels_and_no_answers_is_refused_in_words(toy, tmp_path):
    with pytest.raises(EqyoloError, match="finds nothing"):
        audit([toy.model(lambda *_: 0)], replace(toy.data(2), labelled=False), tmp_path, QUICK)


def test_a_picture_in_tiles_scores_as_it_does_whole(shipped, digits, tmp_path, monkeypatch):
    item = digits.items[0]
    wide = replace(item, width=5 * item.width, read=lambda: np.pad(item.read(), ((0, 0), (0, 4 * item.width), (0, 0))))
    models, data = [shipped("digits-eq")], replace(digits, items=[wide])
    whole = audit(models, data, tmp_path / "whole", QUICK).models[0]
    monkeypatch.setattr(tiles, "CORE", 128)
    monkeypatch.setattr(tiles, "RIM", 96)
    tiled = audit(models, data, tmp_path / "tiled", QUICK).models[0]
    assert [at.overall.outcomes for at in tiled.trials] == [at.overall.outcomes for at in whole.trials]
    assert tiled.quarter_swing.size < 0.005


def test_memory_is_flat_with_ten_times_the_pictures(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "CHUNK", 1000)
    model, settings, peaks = toy.model(clutter=400), replace(QUICK, step=180), []
    for pictures in (1, 8, 80):  # the first warms the caches
        tracemalloc.start()
        audit([model], toy.data(pictures), tmp_path / str(pictures), settings)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 800_000  # the resamples take up to 0.4 MB; the records would take 1.8, and pixels 2


@pytest.mark.parametrize(("bar", "code"), [(0.9, 1), (0, 0)])
def test_fail_under_holds_the_worst_angle_to_a_bar_and_still_writes(cli, tmp_path, bar, code):
    assert cli(*COMMAND, "--out", tmp_path, "--fail-under", bar).code == code
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    "bad", [("--step", 0), ("--step", "nan"), ("--limit", 0), ("--fail-under", 80), ("--scale", -1), ("--map", "x=1")]
)
def test_bad_input_exits_with_2_and_one_line(cli, tmp_path, bad):
    outcome = cli(*COMMAND, "--out", tmp_path / "out", *bad)
    assert outcome.code == 2 and outcome.err.count("\n") == 1 and bad[0] in outcome.err
    assert not (tmp_path / "out").exists()


def test_rounding_does_not_choose_an_objects_worst_angle(toy, tmp_path):
    model = toy.model(lambda canvas, _: 0.5 - canvas.angle * 1e-7 if canvas.angle % 90 else 0.9)
    result = audit([model], toy.data(2), tmp_path, AuditSettings(step=45, remedies=False))
    assert {one.worst_angle for one in result.models[0].unstable} == {45}
