import sys
from dataclasses import replace

import pytest

import eqyolo
from eqyolo.audit.run import audit
from eqyolo.audit.running import pictures
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.labels import Labels

QUICK = AuditSettings(step=180, remedies=False)
PASSES = len(Plan.of(QUICK).passes)
FUNCTION = """
from pathlib import Path
import eqyolo, journal_helper

def predict(rgb):
    score = float(Path(__file__).with_name("weights.txt").read_text())
    return [[18, 42, 78, 54]], [journal_helper.adjust(score)], [0]

model = eqyolo.wrap(predict, class_names=["bus"])
"""


class Cancelled(Exception):
    pass


def unfinished(model, data, out, settings=QUICK):
    """Leave the records of the first two pictures."""

    def progress(done, total):
        if done > 2 * PASSES:
            raise Cancelled

    with pytest.raises(Cancelled):
        audit([model], data, out, settings, progress=progress)


@pytest.fixture
def pictures_run(monkeypatch):
    """Finish an audit, and return how many pictures it had to run."""

    def count(model, data, out, settings=QUICK, **how):
        started, start = [], pictures.start_passes
        with monkeypatch.context() as patch:
            patch.setattr(pictures, "start_passes", lambda *arguments: started.append(1) or start(*arguments))
            audit([model], data, out, settings, **how)
        return len(started)

    return count


@pytest.fixture
def three(digits):
    return replace(digits, items=list(digits.items[:3]))


@pytest.mark.parametrize(
    ("change", "run_again"), [("nothing", 1), ("record", 2), ("pixels", 2), ("labels", 2), ("conf", 3), ("weights", 3)]
)
def test_resuming_runs_again_just_what_has_changed(shipped, three, tmp_path, pictures_run, change, run_again):
    model, settings, first = shipped("digits-yolo"), QUICK, three.items[0]
    unfinished(model, three, tmp_path)
    if change == "record":
        next(tmp_path.rglob("*.npz")).write_bytes(b"PK\3\4 cut short")
    if change == "pixels":
        three.items[0] = replace(first, read=lambda: 255 - first.read())
    if change == "labels":
        three.items[0] = replace(first, labels=Labels.of_boxes(first.labels.boxes + 1, first.labels.classes))
    if change == "conf":
        settings = replace(settings, conf=0.3)
    if change == "weights":
        model = shipped("digits-yolo-aug")
    assert pictures_run(model, three, tmp_path, settings) == run_again


@pytest.mark.parametrize(
    ("file", "text", "run_again"),
    [
        ("unrelated.txt", "", 1),
        ("mine.py", FUNCTION + "LIMIT = 2", 3),
        ("journal_helper.py", "adjust = lambda score: score if score < 0.95 else 0", 3),
        ("weights.txt", "0.8", 3),
    ],
)
def test_a_functions_records_serve_only_the_same_code_and_weights(
    toy, tmp_path, monkeypatch, pictures_run, file, text, run_again
):
    def load():
        sys.modules.pop("journal_helper", None)
        return eqyolo.load(f"{tmp_path / 'mine.py'}:model")

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "journal_helper", None)
    for name, source in (("mine.py", FUNCTION), ("journal_helper.py", "adjust = float"), ("weights.txt", "0.9")):
        (tmp_path / name).write_text(source)
    unfinished(load(), toy.data(3), tmp_path / "out")
    (tmp_path / file).write_text(text)
    assert pictures_run(load(), toy.data(3), tmp_path / "out") == run_again


def test_a_function_from_no_file_leaves_no_records_to_go_stale(toy, tmp_path, pictures_run):
    model = toy.model()
    unfinished(model, toy.data(3), tmp_path)
    assert not list(tmp_path.iterdir()) and pictures_run(model, toy.data(3), tmp_path) == 3


@pytest.mark.parametrize(("overwrite", "run_again"), [(False, 1), (True, 3)])
def test_another_audit_keeps_an_unfinished_ones_records_unless_told(
    shipped, three, tmp_path, pictures_run, overwrite, run_again
):
    unfinished(shipped("digits-yolo"), three, tmp_path)
    audit([shipped("digits-eq")], three, tmp_path, QUICK, overwrite=overwrite)
    assert pictures_run(shipped("digits-yolo"), three, tmp_path, overwrite=True) == run_again
    assert not (tmp_path / ".audit-journal").exists()
