"""The files in version_1/ were written by the first release: a finished audit, and the journal of an unfinished one."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from eqyolo import EqyoloError
from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.stored import read_audit
from eqyolo.inference.loading import model_of
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.detector import Detector

VERSION_1 = Path(__file__).with_name("version_1")
SETTINGS = AuditSettings(step=180, remedies=False)


def constant_checkpoint():
    """A YOLOv8 of one class whose weights are exact on any machine. Every cell scores 0.5."""
    detector = Detector(Architecture("yolo", 1))
    for tensor in detector.state_dict().values():
        torch.nn.init.zeros_(tensor)
    return Checkpoint(detector.eval(), ("7",))


def keys_of(value, path=""):
    if isinstance(value, list):
        return {key for part in value for key in keys_of(part, path)}
    parts = value.items() if isinstance(value, dict) else ()
    return {path, *(key for name, part in parts for key in keys_of(part, f"{path}.{name}"))}


@pytest.fixture
def two_scenes(digits):
    return replace(digits, items=digits.items[:2])


def test_an_audit_of_version_1_opens_whole(tmp_path):
    written = json.loads(shutil.copy(VERSION_1 / "finished.json", tmp_path / "audit.json").read_text())
    stored = read_audit(tmp_path)
    assert written["version"] == 1 and stored.verdict == written["verdict"] and "constant on od-mnist" in stored.title
    assert stored.document["models"][0].items() >= written["models"][0].items()
    assert (stored.document["version"], stored.document["models"][0]["iou_type"]) == (2, "upright")


def test_a_journal_of_version_1_resumes_to_what_that_release_gave(two_scenes, tmp_path):
    shutil.copytree(VERSION_1 / "journal", tmp_path / ".audit-journal")
    steps = []
    model = model_of("constant", constant_checkpoint())
    audit([model], two_scenes, tmp_path, SETTINGS, progress=lambda done, total: steps.append(done))
    assert steps[:2] == [5, 6] and not (tmp_path / ".audit-journal").exists()  # the first picture's 5 passes at once

    old, new = json.loads((VERSION_1 / "finished.json").read_text()), read_audit(tmp_path).document
    assert keys_of(old) <= keys_of(new)
    for before, now in zip(old["models"][0]["angles"], new["models"][0]["angles"], strict=True):
        assert before["false_alarms"] and all(now[key] == before[key] for key in ("score", "missed", "false_alarms"))


def test_an_audit_is_read_back_by_its_folder_or_its_report(toy, tmp_path):
    result = audit([toy.model(name="mine")], toy.data(1), tmp_path, SETTINGS)
    assert read_audit(result.out).title == "mine on toy (1 of 1 pictures)"
    assert (read_audit(result.report).files, read_audit(result.out).verdict) == (result.files, result.verdict)


@pytest.mark.parametrize(
    ("text", "message"), [(None, "Cannot read"), ("{", "not the JSON"), ('{"version": 3}', "later eqyolo")]
)
def test_what_is_no_audit_is_refused_in_words(tmp_path, text, message):
    if text:
        (tmp_path / "audit.json").write_text(text)
    with pytest.raises(EqyoloError, match=message):
        read_audit(tmp_path)


def test_the_package_reaches_its_settings_and_stored_audits_without_torch():
    code = "import sys, eqyolo.audit as a; a.settings, a.stored.read_audit; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
