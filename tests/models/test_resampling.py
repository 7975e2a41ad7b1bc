import pytest
import torch

from eqyolo.models.resampling import BlurDown


@pytest.mark.parametrize("size", [4, 6])
@pytest.mark.parametrize(("height", "width"), [(2, 2), (6, 10)])
def test_the_blur_and_its_gradient_in_bfloat16_are_those_in_float32(size, height, width):
    torch.manual_seed(0)
    features, gradient = torch.rand(2, 8, height, width), torch.rand(2, 8, height // 2, width // 2)
    results = []
    for dtype in (torch.float32, torch.bfloat16):
        source = features.to(dtype, memory_format=torch.channels_last).requires_grad_()
        blurred = BlurDown(8, size)(source)
        results.append([blurred.float(), torch.autograd.grad(blurred, source, gradient.to(dtype))[0].float()])
    torch.testing.assert_close(*results, rtol=0.02, atol=0)
