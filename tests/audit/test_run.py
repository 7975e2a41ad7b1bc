import json
import os
import signal
import socket
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import eqyolo
from eqyolo import EqyoloError
from eqyolo.audit.run import audit, sampled
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.statistics import counts, precision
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
    assert untimed(tmp_path)["version"] == 2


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
    assert plain[0] == 1 and plain[1] < 0.8 and equivariant == [1, 1, 1, 1]
    assert "consistency, not accuracy" in outcome.out and document["commands"]["train_eq"] is None


def test_no_labels_and_no_answers_is_refused_in_words(toy, tmp_path):
    with pytest.raises(EqyoloError, match="finds nothing"):
        audit([toy.model(lambda seen: 0)], replace(toy.data(2), labelled=False), tmp_path, QUICK)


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
    monkeypatch.setattr(counts, "CHUNK", 1000)
    monkeypatch.setattr(precision, "STEPS", 8)
    model, settings, peaks = toy.model(clutter=400), replace(QUICK, step=180, group="picture"), []
    noted = []

    def note_peak(done, total):  # last called before the report, whose Plotly would hide any growth
        noted[:] = [tracemalloc.get_traced_memory()[1]]

    for pictures in (1, 8, 80):  # the first warms the caches
        tracemalloc.start()
        audit([model], toy.data(pictures), tmp_path / str(pictures), settings, progress=note_peak)
        peaks.append(noted[-1])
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
    model = toy.model(lambda seen: 0.5 - seen.angle * 1e-7 if seen.angle % 90 else 0.9)
    result = audit([model], toy.data(2), tmp_path, AuditSettings(step=45, remedies=False))
    assert {one.worst_angle for one in result.models[0].unstable} == {45}


def test_a_second_audit_cannot_enter_the_folder_of_a_running_one(toy, tmp_path):
    refusals = []

    def start_another(done, total):
        if done == PASSES + 1:
            with ThreadPoolExecutor(1) as pool:
                refusals.append(pool.submit(audit, [toy.model()], toy.data(1), tmp_path, overwrite=True).exception())

    assert audit([toy.model()], toy.data(2), tmp_path, QUICK, progress=start_another).data.pictures == 2
    assert "Another run is writing" in str(refusals[0])


def test_an_input_is_not_replaced_even_when_asked(toy, tmp_path):
    (labels := tmp_path / "audit.json").write_text("my labels")
    with pytest.raises(EqyoloError, match="inputs"):
        audit([toy.model()], replace(toy.data(1), other_files=(labels,)), tmp_path, QUICK, overwrite=True)
    assert labels.read_text() == "my labels"


def test_a_function_is_called_only_from_the_callers_thread(toy, tmp_path):
    threads = set()
    audit([toy.model(lambda seen: threads.add(threading.get_ident()) or 0.9)], toy.data(3), tmp_path, QUICK)
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize(("iou", "suppressed"), [(None, None), (0.5, 0)])
def test_suppression_is_counted_only_where_it_can_be_seen(toy, tmp_path, iou, suppressed):
    audit([toy.model(iou=iou)], toy.data(1), tmp_path, QUICK)
    assert untimed(tmp_path)["models"][0]["angles"][0]["suppressed"] == suppressed


def test_a_function_is_audited_past_a_picture_that_cannot_be_read(toy, tmp_path):
    def broken():
        raise EqyoloError("a.png is cut short.")

    data = toy.data(2)
    data.items[0] = replace(data.items[0], read=broken)
    assert audit([toy.model()], data, tmp_path, QUICK).data.unread == ("a.png is cut short.",)


def test_an_onnx_export_is_audited_as_its_checkpoint_is(cli, shipped, digits, tmp_path):
    assert cli("export", "--model", "digits-yolo", "--out", tmp_path / "digits.onnx").code == 0
    models = [shipped("digits-yolo"), eqyolo.load(tmp_path / "digits.onnx")]
    result = audit(models, digits, tmp_path, replace(QUICK, limit=4))
    ours, exported = ([at.overall.outcomes for at in model.trials] for model in result.models)
    assert ours == exported and abs(result.models[1].lead.value) < 0.01


def test_the_range_of_deep_pictures_is_passed_on(cli, digit_folder, tmp_path):
    for path in (root := digit_folder()).glob("images/*/*.png"):
        Image.fromarray(np.asarray(Image.open(path))[..., 0].astype(np.uint16) * 16).save(path)
    for name, limits in (("fitting", "0,4080"), ("black", "5000,6000")):
        options = ("--step", 180, "--no-remedies", "--range", limits, "--exif-labels", "stored")
        assert cli("audit", "--model", "digits-eq", "--data", root, *options, "--out", tmp_path / name).code == 0
    fitting, black = (json.loads((tmp_path / name / "audit.json").read_text()) for name in ("fitting", "black"))
    assert fitting["models"][0]["mean_map50"] > 0.7 and black["models"][0]["finding"] == "finds-little"
    assert "--range=0,4080 --exif-labels stored" in fitting["commands"]["train_eq"]
