import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.networks import blotches, lively, relative_error
from safetensors.torch import save_file

from eqyolo import EqyoloError, load
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint, Conventions, read_tensors, save_checkpoint, write_tensors
from eqyolo.models.shipped import SHIPPED
from eqyolo.models.sources import MAX_CHECKPOINT_BYTES, load_checkpoint


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "good.safetensors"
    save_checkpoint(load_checkpoint("digits-eq"), path)
    return path


def refusal(source):
    with pytest.raises(EqyoloError) as caught:
        load_checkpoint(source)
    message = str(caught.value)
    assert "\n" not in message and str(source) in message
    return message


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_is_what_its_name_says(shipped, name):
    model = shipped(name)
    architecture = model.checkpoint.detector.architecture
    assert (architecture.kind, architecture.size) == (name.split("-")[1], "lean" if name.endswith("fast") else "n")
    assert model.class_names == (tuple("0123456789") if name.startswith("digits") else ("car", "large-vehicle"))


@pytest.mark.parametrize(
    "architecture",
    [Architecture("smooth", 2), Architecture("eq", 2, "n", "first", "average", band_limited=True)],
    ids=["smooth", "eq"],
)
@torch.no_grad()
def test_a_checkpoint_comes_back_as_it_was_saved(tmp_path, architecture):
    before = Checkpoint(lively(architecture), ("车", "<b>=1"), Conventions(7, 0.5, (64, 96)), 21.5, {"steps": 3})
    save_checkpoint(before, tmp_path / "any name.pt")
    after, pictures = load_checkpoint(tmp_path / "any name.pt"), blotches(1, 64, 64)
    assert vars(after) | {"detector": None} == vars(before) | {"detector": None}
    assert after.detector.architecture == architecture
    assert relative_error(after.detector(pictures).distances, before.detector(pictures).distances) < 0.02


@torch.no_grad()
def test_a_checkpoint_of_version_1_has_whole_bins_and_upright_boxes(tmp_path):
    detector = lively(Architecture("yolo", 2))
    options = {"size": "n", "class_pooling": "soft", "box_readout": "one-field", "band_limited": False}
    header = {
        **{"format": "checkpoint", "version": 1, "architecture": {"kind": "yolo", "classes": 2, **options}},
        **{"class_names": ["a", "b"], "object_size": 20.0, "training": {}},
        "conventions": {"fill": 0, "scale": 1.0, "letterbox": None},
    }
    write_tensors(tmp_path / "old", detector.state_dict(), header)
    pictures = blotches(1, 64, 64)
    outputs = load_checkpoint(tmp_path / "old").detector.predict(pictures)
    expected = (detector(pictures).distances.softmax(dim=2) * torch.arange(16)[:, None]).sum(dim=2)
    assert outputs.rectangles is None and relative_error(outputs.distances, expected) < 1e-6


def test_an_eq_yolo_of_the_first_release_finds_what_that_release_found(aerial_photo):
    stored = Path(__file__).with_name("version_1") / "aerial-eq.safetensors"
    found = load(stored).detect(aerial_photo, angle=30, scale=1.7, conf=0.5)
    expected = np.loadtxt(stored.with_suffix(".csv"), delimiter=",")
    np.testing.assert_allclose(np.c_[found.boxes, found.scores, found.classes], expected, atol=2e-3)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(data=st.data(), value=JSON)
def test_whatever_a_header_holds_it_loads_or_is_refused_in_one_line(saved, data, value):
    tensors, header = read_tensors(saved, "good")
    holder = data.draw(st.sampled_from([header, header["architecture"], header["conventions"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    write_tensors(saved.with_name("fuzzed"), tensors, header)
    try:
        assert len(load_checkpoint(saved.with_name("fuzzed")).class_names) == 10
    except EqyoloError as error:
        assert "\n" not in str(error)


def test_loading_leaves_the_callers_random_numbers_alone(saved):
    state = torch.get_rng_state()
    load_checkpoint(saved)
    assert torch.equal(torch.get_rng_state(), state)


DAMAGE = {
    "format 3": lambda tensors, header: header.update(version=3),
    "unfinished run": lambda tensors, header: header.update(format="resume"),
    "lacks 'class_names'": lambda tensors, header: header.pop("class_names"),
    "names do not fit": lambda tensors, header: header["class_names"].pop(),
    "architecture.kind": lambda tensors, header: header["architecture"].update(kind="yolo99"),
    "architecture.box_readout": lambda tensors, header: header["architecture"].update(box_readout="new"),
    "weights do not fit": lambda tensors, header: header["architecture"].update(size="s"),
    "scale 0": lambda tensors, header: header["conventions"].update(scale=0),
    "fill 999": lambda tensors, header: header["conventions"].update(fill=999),
    "input size": lambda tensors, header: header["conventions"].update(letterbox=[0, 64]),
    "object_size": lambda tensors, header: header.update(object_size="big"),
    "lacks 'bases.stem'": lambda tensors, header: tensors.pop("bases.stem"),
    "wrong shape": lambda tensors, header: tensors.update({"bases.body": tensors["bases.body"][..., :2]}),
    "bases are not finite": lambda tensors, header: tensors["bases.body"].fill_(torch.inf),
    "weights are not finite": lambda tensors, header: tensors["backbone.stem.norm.bias"].fill_(torch.nan),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_or_newer_checkpoint_is_refused_with_its_cause(saved, tmp_path, cause):
    tensors, header = read_tensors(saved, "good")
    tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    DAMAGE[cause](tensors, header)
    write_tensors(tmp_path / "bad", tensors, header)
    assert cause in refusal(tmp_path / "bad")


@pytest.mark.parametrize("kept", [9, 500, -1])
def test_a_checkpoint_that_is_cut_short_is_refused(saved, tmp_path, kept):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:kept])
    assert "cut short" in refusal(tmp_path / "cut")


def oversized(path):
    path.touch()
    os.truncate(path, MAX_CHECKPOINT_BYTES + 1)  # sparse


def archive(path):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("weights/best.pt", "…")


OTHER_FILES = {
    "does not exist": lambda path: None,
    "is empty": lambda path: path.touch(),
    "is a folder": lambda path: path.mkdir(),
    "too large": oversized,
    "zip archive": archive,
    "not a checkpoint": lambda path: path.write_text("<!doctype html>"),
    "Git LFS pointer": lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
    "bare tensors": lambda path: save_file({"weight": torch.ones(1)}, path),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_another_kind_of_file_is_called_what_it_is(tmp_path, kind):
    OTHER_FILES[kind](tmp_path / "best.pt")
    assert kind in refusal(tmp_path / "best.pt")


def test_an_unknown_name_lists_the_shipped_ones_and_a_web_address_is_not_fetched():
    assert all(name in refusal("digits-eqq") for name in SHIPPED)
    assert "web address" in refusal("http://127.0.0.1/best.pt")
    assert "does not exist" in refusal("~nobody-of-this-name/best.pt")
