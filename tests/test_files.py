"""The rule for outputs, and the atomic writing that checkpoints, exports and reports share."""

import csv
import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from eqyolo import EqyoloError
from eqyolo.files import claim_outputs, csv_text, remove_partials, replacing, write_file


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("half of the n")
        assert path.read_text() == "old"
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_folders_are_made_and_the_longest_name_fits(tmp_path):
    path = tmp_path / "new" / "deeper" / ("车" * 83 + ".bin")
    write_file(path, b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "a folder"), ("file/model", "is a file, not a folder"), ("pipe", "not a regular"), ("x" * 300, "too long")],
)
def test_a_path_that_cannot_take_a_file_is_refused(tmp_path, name, cause):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(EqyoloError, match=cause):
        write_file(tmp_path / name, b"new")


def test_only_a_files_own_leftovers_are_removed(tmp_path):
    with replacing(tmp_path / "a[1].resume") as own, replacing(tmp_path / "a1.resume") as other:
        own.touch()
        other.touch()
        remove_partials(tmp_path / "a[1].resume")
        assert other.exists() and not own.exists()
        own.touch()


def test_text_never_becomes_a_formula_and_numbers_stay_numbers():
    rows = list(csv.reader(io.StringIO(csv_text([["=1+1", " @x", "car, big", -1.5]]))))
    assert rows == [["'=1+1", "' @x", "car, big", "-1.5"]]


@pytest.mark.parametrize("alias", ["photo.png", "folder/../photo.png", "soft.png", "hard.png", "linked/photo.png"])
def test_an_input_is_never_an_output_by_any_of_its_names(tmp_path, alias):
    photo = tmp_path / "photo.png"
    photo.write_text("pixels")
    (tmp_path / "folder").mkdir()
    (tmp_path / "soft.png").symlink_to(photo)
    (tmp_path / "hard.png").hardlink_to(photo)
    (tmp_path / "linked").symlink_to(tmp_path)
    for output, source in ((photo, tmp_path / alias), (tmp_path / alias, photo)):
        with pytest.raises(EqyoloError, match="inputs"), claim_outputs([output], inputs=[None, source], overwrite=True):
            pass


def test_an_existing_file_is_claimed_only_with_overwrite(tmp_path):
    (tmp_path / "old").touch()
    with pytest.raises(EqyoloError, match=r"exists.*--overwrite"), claim_outputs([tmp_path / "new", tmp_path / "old"]):
        pass
    with claim_outputs([tmp_path / "old"], overwrite=True), claim_outputs([tmp_path / "old"]):
        write_file(tmp_path / "old", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_failed_run_leaves_no_empty_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), claim_outputs([tmp_path / "a" / "b" / "file", tmp_path / "a" / "file"]):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_of_runs_that_start_together_one_gets_a_shared_output_and_all_get_their_own(tmp_path):
    start, end = threading.Barrier(4), threading.Barrier(4)

    def run(name):
        start.wait()
        try:
            with claim_outputs([tmp_path / name], overwrite=True):
                end.wait()
        except EqyoloError as error:
            end.wait()
            return str(error).split(" is ")[0]
        return "done"

    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(run, ["shared", "shared", "one", "other"]))
    assert sorted(ends[:2]) == ["Another run", "done"] and ends[2:] == ["done", "done"]


def test_a_killed_run_holds_nothing(tmp_path):
    holder = "import sys, eqyolo.files as f\nwith f.claim_outputs(sys.argv[1:]): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path / "out"], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(EqyoloError, match="Another run"), claim_outputs([tmp_path / "out"]):
            pass
        process.kill()
    with claim_outputs([tmp_path / "out"]):
        pass
    assert not list(tmp_path.iterdir())
