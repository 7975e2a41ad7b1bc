"""PyTorch files that are no YOLO checkpoint. These need no Ultralytics."""

import os
import pickle
import sys
import types
import zipfile

import pytest
import torch

import eqyolo


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def refusal(path):
    with pytest.raises(eqyolo.EqyoloError) as caught:
        eqyolo.load(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def named(monkeypatch):
    """Make a class or function importable, and so picklable, under another package's name."""

    def place(module_name, thing):
        for depth in range(module_name.count(".") + 1):
            parent = module_name.rsplit(".", depth)[0]
            monkeypatch.setitem(sys.modules, parent, sys.modules.get(parent) or types.ModuleType(parent))
        thing.__module__, thing.__qualname__ = module_name, thing.__name__
        setattr(sys.modules[module_name], thing.__name__, thing)
        return thing

    return place


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (torch.save, "would call posix.mkdir"),
        (lambda contents, path: torch.save(contents, path, pickle_protocol=4), "protocol 4"),
        (lambda contents, path: torch.save(contents, path, _use_new_zipfile_serialization=False), "bare pickle"),
        (lambda contents, path: path.write_bytes(pickle.dumps(contents)), "bare pickle"),
    ],
)
def test_a_pickle_that_would_call_something_does_not(tmp_path, write, message):
    marker = tmp_path / "ran"
    contents = {"model": Calls(os.mkdir, str(marker))}
    write(contents, tmp_path / "best.pt")
    assert message in refusal(tmp_path / "best.pt")
    assert not marker.exists()
    pickle.loads(pickle.dumps(contents))  # an ordinary reader does run it
    assert marker.exists()


def test_a_call_under_an_expected_name_does_not_run_either(tmp_path, named):
    def helper():
        (tmp_path / "ran").touch()

    torch.save({"model": Calls(named("ultralytics.utils", helper))}, tmp_path / "best.pt")
    assert "a pickled helper" in refusal(tmp_path / "best.pt")
    assert not (tmp_path / "ran").exists()


def test_a_pickle_whose_keys_would_take_for_ever_to_hash_is_refused(tmp_path):
    doubling = b"q\x00h\x00\x86" * 100  # the tuple on the stack becomes a pair of itself, a hundred times
    torch.save({}, tmp_path / "empty.pt")
    with zipfile.ZipFile(tmp_path / "empty.pt") as empty, zipfile.ZipFile(tmp_path / "best.pt", "w") as archive:
        for name in empty.namelist():
            archive.writestr(name, b"\x80\x02})" + doubling + b"Ns." if "data.pkl" in name else empty.read(name))
    assert "nested data" in refusal(tmp_path / "best.pt")


def test_a_classifier_is_called_that_though_it_keeps_its_transforms(tmp_path, named):
    head = named("ultralytics.nn.modules.head", type("Classify", (torch.nn.Module,), {}))()
    model = torch.nn.ModuleDict({"model": torch.nn.Sequential(head)})
    model.transforms = named("torchvision.transforms.transforms", type("Compose", (), {}))()
    torch.save({"model": model}, tmp_path / "best.pt")
    assert "a classification model" in refusal(tmp_path / "best.pt")


@pytest.mark.filterwarnings("ignore:.*jit.*")
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda layer, path: torch.save(layer.state_dict(), path), "a bare state dict"),
        (lambda layer, path: torch.save({"model": layer.state_dict(), "epoch": 3}, path), "a bare state dict"),
        (lambda layer, path: torch.save({"ema": layer.weight}, path), "a bare state dict"),
        (lambda layer, path: torch.save({"epoch": 3}, path), "no model in it"),
        (torch.save, "a pickled Linear"),
        (lambda layer, path: torch.jit.trace(layer, torch.ones(2)).save(str(path)), "TorchScript"),
    ],
)
def test_another_pytorch_file_is_called_what_it_is(tmp_path, write, message):
    write(torch.nn.Linear(2, 2), tmp_path / "best.pt")
    assert message in refusal(tmp_path / "best.pt")


def test_reading_leaves_pytorchs_list_of_safe_names_as_it_was(tmp_path):
    before = set(torch.serialization.get_safe_globals())
    torch.save(torch.nn.Linear(2, 2), tmp_path / "best.pt")
    refusal(tmp_path / "best.pt")
    assert set(torch.serialization.get_safe_globals()) == before
