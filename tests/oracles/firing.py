"""Random weights that detect things. Needs only torch, since Ultralytics' side imports it too."""

import torch
from torch import nn


@torch.no_grad()
def make_fire(model, pictures, class_readouts, other_readouts, share=0.02):
    """Fit a new network's norms and last convolutions to a batch, so that about `share` of its cells score over 0.25.

    Left as it is, its signal dies away layer by layer, it finds nothing, and any two implementations agree.
    """
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    momentum = norms[0].momentum
    for norm in norms:
        norm.weight.normal_(0.5, 0.1)
        norm.bias.normal_(0.3, 0.15)
        norm.momentum = 1.0

    def fit(conv, _, output):
        gain = (1.5 if conv in class_readouts else 0.5) / output.std(dim=(0, 2, 3))
        conv.weight *= gain[:, None, None, None]
        conv.bias.copy_((conv.bias - output.mean(dim=(0, 2, 3))) * gain)
        if conv in class_readouts:
            best = ((output - output.mean(dim=(0, 2, 3), keepdim=True)) * gain[:, None, None]).amax(dim=1)
            conv.bias += torch.logit(torch.tensor(0.25)) - best.quantile(1 - share)
        elif conv.out_channels == 64:  # 16 bins for each side, of which the near ones are made likely
            conv.bias -= 0.5 * torch.arange(16).repeat(4)
        elif conv.out_channels in (4, 32):  # YOLO26's distances and a mask's coefficients, which must be positive
            conv.bias += 3

    hooks = [conv.register_forward_hook(fit) for conv in (*class_readouts, *other_readouts)]
    model.train()(pictures)
    for hook in hooks:
        hook.remove()
    for norm in norms:
        norm.momentum = momentum
    return model.eval()
