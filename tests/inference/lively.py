"""Tiny models whose outputs depend on every layer, as a trained model's do."""

import torch
from torch import nn

from pestctl.nn.tower import Tower
from tests.tiny import tiny_model


@torch.no_grad()
def lively_model(name, **options):
    """Fresh norms do nothing, or silence their whole branch, and would hide a mistake in rewriting them."""
    detector = tiny_model(name, **options)
    for module in detector.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight, module.running_var):
                tensor.uniform_(0.7, 1.3)
            for tensor in (module.bias, module.running_mean):
                tensor.normal_(0, 0.2)
        if isinstance(module, Tower):
            for conv in module.convs:
                nn.init.kaiming_normal_(conv.weight)
    return detector.eval()
