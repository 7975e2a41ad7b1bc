"""The atomic writing that checkpoints, exports and reports share."""

import csv
import io
import os

import pytest

from eqyolo import EqyoloError
from eqyolo.files import csv_text, remove_partials, replacing, write_file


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
