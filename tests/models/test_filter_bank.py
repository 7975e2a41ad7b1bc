import torch
from oracles.networks import relative_error, shipped_bases
from torch.nn.functional import conv2d

from eqyolo.models.filter_bank import FilterBank
from eqyolo.models.steerable import SteerableConv


@torch.no_grad()
def test_six_fixed_filters_and_a_1x1_do_what_a_steerable_3x3_does():
    torch.manual_seed(0)
    steerable, features = SteerableConv(16, 24, shipped_bases().body), torch.randn(1, 16, 7, 9)
    bank = FilterBank.of(shipped_bases().body)
    responses = [conv2d(features, one.expand(16, 1, 3, 3), padding=1, groups=16) for one in bank.surrounds]
    assert len(responses) == 5
    mixed = conv2d(torch.cat([features, *responses], dim=1), bank.mixing(steerable.filters()[0]))
    assert relative_error(mixed, steerable(features)) < 1e-6


def test_a_basis_that_fills_more_of_the_kernel_gets_no_bank():
    torch.manual_seed(0)
    assert FilterBank.of(torch.randn(6, 8, 3, 3)) is None
    assert FilterBank.of(torch.ones(1, 8, 5, 5)) is None
