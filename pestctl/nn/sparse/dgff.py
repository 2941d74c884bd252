"""DGFF, difference-guided feature fusion (Eqs. 10 to 13): how the foreground and the background are joined."""

import torch
from torch import Tensor

from pestctl.nn.sparse.masked import MaskedLevel
from pestctl.nn.sparse.sites import Sites


def foreground_weights(foreground: Tensor, background: Tensor, where: Sites | MaskedLevel) -> Tensor:
    """From 0 to 1 for each row and channel: Eq. 13's weight of the foreground, over the sum of its two weights."""
    change = foreground - background
    with torch.autocast(change.device.type, enabled=False):
        difference = change.abs().float()  # Eq. 10
        spatial = 1 - torch.exp(-difference.square().mean(-1, keepdim=True))  # Eq. 11
        totals = where.level_sums(difference) + 1e-6
        # Eq. 12 is r / (1 + r), for a channel's total r relative to the mean. Its denominator cancels in the weight.
        weight = spatial * where.from_levels(totals / totals.mean(-1, keepdim=True))
        return (weight / (weight + (1 + 1e-6 - spatial))).to(change.dtype)


def fuse_as_printed(foreground: Tensor, background: Tensor) -> Tensor:
    """Eqs. 10 to 13 to the letter, on whole levels [B, HW, C]; the foreground is zero where inactive."""
    difference = (foreground - background).float().abs()
    spatial = (-difference.square().sum(2, keepdim=True)).softmax(1)
    channel = difference.sum(1, keepdim=True) / (difference.sum((1, 2), keepdim=True) + 1e-6)
    return (spatial * channel * foreground + (1 - spatial) * (1 - channel) * background).to(background.dtype)
