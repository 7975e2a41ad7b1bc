"""Changed, damaged and hostile module trees. These need no Ultralytics."""

import copy
import random
from collections import defaultdict

import pytest
import torch
from oracles.networks import blotches, relative_error
from oracles.onnx_graphs import run_onnx
from oracles.ultralytics_files import block, save, yolov8
from torch import nn

from eqyolo.errors import EqyoloError
from eqyolo.models import ultralytics
from eqyolo.models.network import Network
from eqyolo.models.pickles import load_inert, names_in
from eqyolo.models.ultralytics import read_pt


@pytest.fixture(scope="module")
def standard():
    return yolov8()


@pytest.fixture
def read(standard, tmp_path):
    """Read a copy of the standard tree, after a function has changed it."""

    def changed(change=lambda model: None, wrap=lambda model: {"model": model}):
        model = copy.deepcopy(standard)
        change(model)
        return read_pt(save(wrap(model), tmp_path / "best.pt", kinds=["CBAM", "YOLO"]), "best.pt")

    return changed


def setting(path, value):
    """Return a change that sets an attribute of a layer's submodule, such as `4.m.0.add`."""
    parent, _, name = f"model.{path}".rpartition(".")
    return lambda model: setattr(model.get_submodule(parent), name, value)


def test_a_plain_yolov8_has_the_layers_and_answers_of_our_own(read):
    model = read()
    ours, pictures = Network.from_detector(model.checkpoint.detector), blotches(1, 64, 96)
    assert (model.network.layers, model.network.heads) == (ours.layers, ours.heads)
    assert model.network.parameter_count == ours.parameter_count
    torch.testing.assert_close(model.network.answers(pictures), ours.answers(pictures))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("3.act", nn.ReLU()),
        ("3.act", nn.LeakyReLU(0.1)),
        ("3.act", nn.Hardswish()),
        ("3.act", nn.ReLU6()),
        ("3.act", nn.BatchNorm2d(64)),
        ("4.m.0.add", False),
        ("20.f", [-1, 8]),
        ("10.mode", "bilinear"),
        ("9.m", nn.MaxPool2d(7, 1, 3)),
        ("9.add", True),
    ],
)
def test_a_changed_yolov8_runs_as_it_was_changed_and_cannot_be_trained_as_a_plain_one(read, path, value):
    model, pictures = read(setting(path, value)), blotches(2, 64, 96)
    scores = model.network.answers(pictures)["scores"]
    assert model.checkpoint is None
    assert relative_error(run_onnx(model.network.to_onnx(), pictures)["scores"], scores) < 1e-4


def shared_many_times(module, times, depth):
    for _ in range(depth):
        module = nn.Sequential(*[module] * times)
    return module


def with_one_weight(conv, out_channels):
    conv.weight, conv.bias = nn.Parameter(torch.zeros(1).expand(out_channels, *conv.weight.shape[1:])), None
    return conv


def holding_itself():
    module = nn.Sequential()
    module.append(module)
    return module


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("4", block("CBAM", f=-1), "unknown block, CBAM"),
        ("4.m.0.attention", block("CBAM"), "unknown block, CBAM"),
        ("4.m.0.extra", nn.SiLU(), "Bottleneck made of cv1, cv2, extra"),
        ("11.w", nn.Parameter(torch.ones(2)), "Concat with weights of its own"),
        ("22.stem", nn.SiLU(), "Detect with a part named stem"),
        ("3.act", nn.GELU(), "unknown block, GELU"),
        ("3.conv.padding_mode", "reflect", "does not pad with zeros"),
        ("0.conv", nn.Conv2d(4, 16, 3, 2, 1), "takes 4 channels"),
        ("3.conv.padding", (10**6, 10**6), "impossible settings"),
        ("3.conv.padding", (0, 0), "keep its grid aligned"),
        ("16.conv.stride", (1, 1), "do not fit together"),
        ("3.conv.weight", nn.Parameter(torch.full((64, 32, 3, 3), torch.nan)), "not finite"),
        ("3.conv.weight", nn.Parameter(torch.zeros(1).expand(10**4, 10**4, 3, 3)), "more than 400,000,000 weights"),
        ("3.bn.running_var", -torch.ones(64), "variance"),
        ("11.f", [-1, 12], "layer 11 is wired"),
        ("11.f", [-1] * 1000, "layer 11 is wired"),
        ("22.f", [15, 18, 21, 21], "4 layers, and has branches for 3"),
        ("10.scale_factor", 10**6, "Upsample"),
        ("0.act", shared_many_times(nn.SiLU(), 10, 10), "more than 5,000 modules"),
        ("0.act", holding_itself(), "20 deep"),
        ("0.act", shared_many_times(nn.Upsample(scale_factor=4), 10, 1), "memory or the arithmetic"),
        ("0.act", with_one_weight(nn.Conv2d(16, 1, 31, padding=15), 1024), "memory or the arithmetic"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tree_that_cannot_be_run_is_refused_in_one_line_that_says_why(read, path, value, message):
    with pytest.raises(EqyoloError, match=message) as caught:
        read(setting(path, value))
    assert "\n" not in str(caught.value)


def test_a_model_of_the_anchor_based_repositories_is_called_that(read):
    with pytest.raises(EqyoloError, match="original YOLOv5"):
        read(lambda model: model.model[-1].register_buffer("anchors", torch.ones(3, 3, 2)))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["x", "y", 7], ("x", "y", "7")),
        ({"2": "z", "0": "x", "1": "y"}, ("x", "y", "z")),
        (None, ("class0", "class1", "class2")),
    ],
)
def test_class_names_are_read_in_each_form_that_releases_have_stored(read, names, expected):
    assert read(lambda model: setattr(model, "names", names)).class_names == expected


def test_too_few_class_names_are_refused(read):
    with pytest.raises(EqyoloError, match="scores 3 classes"):
        read(lambda model: setattr(model, "names", ["x"]))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: block("YOLO", model=model),
        lambda model: {"model": None, "ema": model, "optimizer": {"state": defaultdict(list, step=[1])}},
        lambda model: {"model": block("CBAM"), "ema": model},
    ],
)
def test_the_model_is_found_however_it_was_saved(read, wrap):
    assert read(wrap=wrap).conventions.letterbox == (640, 640)


def test_a_file_that_is_cut_short_is_refused(standard, tmp_path):
    path = save({"model": standard}, tmp_path / "cut.pt")
    path.write_bytes(path.read_bytes()[:3_000_000])
    with pytest.raises(EqyoloError, match="cut short"):
        read_pt(path, "cut.pt")


def test_any_one_attribute_may_be_damaged_without_a_traceback(standard, tmp_path, monkeypatch):
    path = save({"model": standard}, tmp_path / "best.pt")
    contents = load_inert(path, "", names_in(path, ""))
    monkeypatch.setattr(ultralytics, "names_in", lambda *_: [])
    monkeypatch.setattr(ultralytics, "load_inert", lambda *_: contents)
    modules = [contents["model"]]
    for module in modules:
        modules.extend(module._modules.values())
    junk = [None, -1, 10**9, 0.5, "x\ny", [], (0, 0), {1: 2}, torch.zeros(0), torch.zeros(1).expand(10**10)]
    choose, refused = random.Random(0).choice, 0
    for _ in range(24):
        module = choose(modules)
        holder = choose([each for each in (vars(module), module._modules, module._parameters) if each])
        with monkeypatch.context() as patch:
            patch.setitem(holder, choose(list(holder)), choose([choose(junk), choose(modules)]))
            try:
                assert read_pt(path, "best.pt").network.predict(torch.zeros(1, 3, 32, 96)).distances.isfinite().all()
            except EqyoloError as error:
                refused += "\n" not in str(error)
    assert refused >= 6
