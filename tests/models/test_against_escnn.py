import pytest
import torch
from oracles.networks import blotches, lively, relative_error, shipped_bases
from torch import nn

from eqyolo.models.architecture import Architecture
from eqyolo.models.bases import solve_bases
from eqyolo.models.blocks import SPPF, C2f
from eqyolo.models.field_norm import FieldNorm
from eqyolo.models.kits import EquivariantKit
from eqyolo.models.readouts import DistanceConv, OrientationMax, OrientationSoftMax
from eqyolo.models.sources import load_checkpoint
from eqyolo.models.steerable import turn_fields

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


@pytest.fixture(scope="module")
def theirs(escnn):
    from oracles import escnn_twin

    return escnn_twin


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
def test_a_block_equals_escnns_layers_and_turns_as_escnn_says(theirs, name, band_limited):
    channels, make = BLOCKS[name]
    block = randomised(make(EquivariantKit(Architecture("eq", 1, band_limited=band_limited), shipped_bases())))
    reference, features = theirs.twin(block), torch.randn(2, channels, 12, 18)
    for training in (True, False):
        assert relative_error(block.train(training)(features), reference.train(training)(features)) < 1e-5
    for turns in (1, 2, 3):
        assert relative_error(block(theirs.turned(features, turns)), theirs.turned(block(features), turns)) < 1e-5


def test_the_fit_rejects_a_free_filter(theirs):
    assert theirs.fitted_conv(torch.randn(16, 16, 3, 3))[1] > 0.8


def test_turn_fields_is_escnns_action(theirs):
    features = torch.randn(1, 16, 4, 6)
    for turns in range(4):
        assert relative_error(turn_fields(features, turns), theirs.turned(features, turns)) < 1e-6


def test_solved_bases_are_those_that_ship(escnn):
    solved, stored = solve_bases(), shipped_bases()
    torch.testing.assert_close((solved.stem, solved.body), (stored.stem, stored.body))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("channels", [8, 24])
def test_field_norm_learns_and_keeps_statistics_as_inner_batch_norm_does(theirs, layout, channels):
    norm = randomised(FieldNorm(channels, eps=1e-3, momentum=0.3))
    reference = theirs.twin(norm)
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


def test_pooling_over_orientations_is_group_pooling_or_tends_to_it(theirs):
    features = torch.randn(2, 24, 3, 5)
    pooled = theirs.twin(OrientationMax())(features)
    torch.testing.assert_close(OrientationMax()(features), pooled)
    torch.testing.assert_close(OrientationSoftMax()(1e4 * features) / 1e4, pooled, atol=3e-4, rtol=0)
    torch.testing.assert_close(OrientationSoftMax()(torch.full((1, 8, 1, 1), 3.0)), torch.full((1, 1, 1, 1), 3.0))


@pytest.mark.parametrize("readout", ["one-field", "average", "first-orientation"])
def test_a_box_readout_is_the_papers_rule_on_escnns_fields(theirs, readout):
    conv, features = randomised(DistanceConv(16, readout)), torch.randn(2, 16, 3, 4)
    assert relative_error(conv(features), theirs.twin(conv)(features)) < 1e-5


@pytest.mark.parametrize(
    "make",
    [
        lambda: load_checkpoint("digits-eq").detector,
        lambda: lively(Architecture("eq", 3, class_pooling="last", box_readout="average", band_limited=True)),
    ],
    ids=["trained", "random"],
)
@torch.no_grad()
def test_a_whole_network_equals_its_twin_in_escnns_layers(theirs, make):
    detector, pictures = make(), blotches(1, 64, 96)
    for ours, reference in zip(detector(pictures), theirs.twin(detector)(pictures), strict=True):
        assert relative_error(ours - reference.mean(-1, True), reference - reference.mean(-1, True)) < 1e-3
