import sys

import pytest
import torch
from oracles.networks import blotches, lively, relative_error
from torch import nn

import eqyolo
from eqyolo.inference.loading import model_of
from eqyolo.models.architecture import Architecture
from eqyolo.models.bases import shipped_bases
from eqyolo.models.blocks import SPPF, C2f
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.escnn_layers import in_escnn_layers, solve_bases
from eqyolo.models.field_norm import FieldNorm
from eqyolo.models.kits import EquivariantKit
from eqyolo.models.readouts import DistanceConv, OrientationMax, OrientationSoftMax, RectangleConv
from eqyolo.models.steerable import SteerableConv, turn_fields

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

BLOCKS = {  # name: input channels, and how to make it
    "stem": (3, lambda kit: kit.stem(16)),
    "1x1": (16, lambda kit: kit.conv(16, 24, 1)),
    "3x3": (16, lambda kit: kit.conv(16, 24, 3)),
    "downsample": (16, lambda kit: kit.downsample(16, 24)),
    "upsample": (16, lambda kit: nn.Sequential(kit.upsample(), kit.conv(16, 16, 1))),
    "C2f": (16, lambda kit: C2f(kit.conv, 16, 32, 2, shortcut=True)),
    "SPPF": (32, lambda kit: SPPF(kit.conv, 32, kit.pool())),
}


def turned(features, quarter_turns):
    """Return what escnn says that a picture, or regular fields, become under anticlockwise quarter turns."""
    import escnn

    plane, channels = escnn.gspaces.rot2dOnR2(8), features.shape[1]
    kinds = [plane.trivial_repr] * 3 if channels == 3 else [plane.regular_repr] * (channels // 8)
    element = plane.fibergroup.element(2 * quarter_turns)
    return escnn.nn.FieldType(plane, kinds).transform_fibers(features.rot90(quarter_turns, (2, 3)), element)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randomised(module):
    for parameter in module.parameters():
        if parameter.ndim == 1:
            nn.init.normal_(parameter, 0.7, 0.3)
    return module


@pytest.mark.parametrize("band_limited", [False, True])
@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_equals_escnns_layers_and_turns_as_escnn_says(escnn, name, band_limited):
    channels, make = BLOCKS[name]
    block = randomised(make(EquivariantKit(Architecture("eq", 1, band_limited=band_limited), shipped_bases())))
    reference, features = in_escnn_layers(block), torch.randn(2, channels, 12, 18)
    for training in (True, False):
        assert relative_error(block.train(training)(features), reference.train(training)(features)) < 1e-5
    for turns in (1, 2, 3):
        assert relative_error(block(turned(features, turns)), turned(block(features), turns)) < 1e-5


def test_the_fit_rejects_a_free_filter(escnn):
    with pytest.raises(eqyolo.EqyoloError, match="outside escnn's"):
        in_escnn_layers(SteerableConv(16, 16, torch.randn(6, 8, 3, 3)))


def test_turn_fields_is_escnns_action(escnn):
    features = torch.randn(1, 16, 4, 6)
    for turns in range(4):
        assert relative_error(turn_fields(features, turns), turned(features, turns)) < 1e-6


def test_solved_bases_are_those_that_ship(escnn):
    solved, stored = solve_bases(), shipped_bases()
    torch.testing.assert_close((solved.stem, solved.body), (stored.stem, stored.body), atol=1e-6, rtol=0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("channels", [8, 24])
def test_field_norm_learns_and_keeps_statistics_as_inner_batch_norm_does(escnn, layout, channels):
    norm = randomised(FieldNorm(channels, eps=1e-3, momentum=0.3))
    reference = in_escnn_layers(norm)
    (inner,) = reference.layer.children()
    for _ in range(2):
        # Each orientation has its own mean, which the field's variance must take in.
        features = (2 * torch.randn(3, channels, 5, 4) + torch.randn(channels, 1, 1)).contiguous(memory_format=layout)
        upstream = torch.randn_like(features)
        features.requires_grad_()
        outputs = norm(features), reference(features)
        torch.testing.assert_close(*outputs)
        torch.testing.assert_close(
            torch.autograd.grad(outputs[0], [features, norm.weight, norm.bias], upstream),
            torch.autograd.grad(outputs[1], [features, inner.weight, inner.bias], upstream),
            atol=1e-4,
            rtol=1e-4,
        )
    torch.testing.assert_close((norm.running_mean, norm.running_var), (inner.running_mean, inner.running_var))
    torch.testing.assert_close(norm.eval()(features), reference.eval()(features))


def test_pooling_over_orientations_is_group_pooling_or_tends_to_it(escnn):
    features = torch.randn(2, 24, 3, 5)
    pooled = in_escnn_layers(OrientationMax())(features)
    torch.testing.assert_close(OrientationMax()(features), pooled)
    torch.testing.assert_close(OrientationSoftMax()(1e4 * features) / 1e4, pooled, atol=3e-4, rtol=0)
    torch.testing.assert_close(OrientationSoftMax()(torch.full((1, 8, 1, 1), 3.0)), torch.full((1, 1, 1, 1), 3.0))


@pytest.mark.parametrize("readout", ["one-field", "average", "first-orientation"])
def test_a_box_readout_is_the_papers_rule_on_escnns_fields(escnn, readout):
    conv, features = randomised(DistanceConv(16, readout, 16, 8, False)), torch.randn(2, 16, 3, 4)
    fields = in_escnn_layers(conv)[0](features).unflatten(1, (-1, 16, 8))  # batch, estimate, bin, orientation
    sides, estimates = (180, 90, 0, 270, 225, 135, 45, 315), range(fields.shape[1])
    expected = [sum(fields[:, k, :, (side // 45 + 2 * k) % 8] for k in estimates) / len(estimates) for side in sides]
    if readout == "first-orientation":
        expected = [fields[:, side, :, 0] for side in range(4)]
    assert relative_error(conv(features), torch.cat(expected, dim=1)) < 1e-5


def test_a_rectangles_logits_turn_as_escnns_irreps_of_frequency_1_0_and_2(escnn):
    conv, features = randomised(RectangleConv(16, False)), torch.randn(1, 16, 1, 1)
    group, upward = escnn.group.cyclic_group(8), torch.tensor([1.0, -1, 1, 1, 1, 1])  # escnn's y points up
    for turn in range(8):
        matrices = [torch.tensor(group.irrep(frequency)(group.element(turn))) for frequency in (1, 0, 0, 2)]
        shifted = features.unflatten(1, (2, 8)).roll(turn, dims=2).flatten(1, 2)
        expected = torch.block_diag(*matrices).float() @ (conv(features).flatten() * upward)
        assert relative_error(conv(shifted).flatten() * upward, expected) < 1e-5


@pytest.mark.parametrize("start", ["digits-eq", "random"])
@torch.no_grad()
def test_a_whole_network_in_escnns_layers_gives_the_same(escnn, shipped, start):
    architecture = Architecture("eq", 3, "lean", "last", "average", oriented=True, bins="signed")
    model = model_of("", Checkpoint(lively(architecture), ("a", "b", "c"))) if start == "random" else shipped(start)
    twin, pictures = eqyolo.to_escnn(model), blotches(1, 64, 96)
    assert isinstance(twin.backbone.stem.conv.layer, escnn.nn.R2Conv)
    assert not any(isinstance(module, SteerableConv | FieldNorm) for module in twin.modules())
    for ours, reference in zip(model.checkpoint.detector(pictures), twin(pictures), strict=True):
        if ours is not None:
            assert relative_error(ours - reference.mean(-1, True), reference - reference.mean(-1, True)) < 1e-3


def test_to_escnn_says_what_it_needs(shipped, monkeypatch):
    with pytest.raises(eqyolo.EqyoloError, match="not an Eq-YOLO"):
        eqyolo.to_escnn(shipped("digits-yolo"))
    monkeypatch.setitem(sys.modules, "escnn", None)
    with pytest.raises(eqyolo.EqyoloError, match="pip install"):
        eqyolo.to_escnn(shipped("digits-eq"))
