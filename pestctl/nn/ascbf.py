"""The equations of ASCBF: mask ratio (AMMS), threshold (ATSM) and fusion (DGFF).

Where an equation cannot work as printed, both readings are here; docs/departures.md gives the reasons.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from pestctl.nn.grid import Grid, flatten_levels

GREY_LEVELS = 256
THRESHOLD_RANGE = (0.25, 0.5)  # Otsu splits even a level that is all background or all insect


def otsu_thresholds(grey: Tensor, grid: Grid) -> Tensor:
    """Eqs. 4 to 9, per image, level and mask: [B, P, M] values from 0 to 1 -> [B, L, M]."""
    images, _, masks = grey.shape
    levels = len(grid.counts)
    bins = (grey * (GREY_LEVELS - 1)).round().nan_to_num().long() + grid.levels[:, None] * GREY_LEVELS
    counts = grey.new_zeros(images, levels * GREY_LEVELS, masks).scatter_add(1, bins, torch.ones_like(grey))
    counts = counts.reshape(images, levels, GREY_LEVELS, masks)
    below = counts.cumsum(2)
    below_sum = (counts * torch.arange(GREY_LEVELS, device=grey.device)[:, None]).cumsum(2)
    above, above_sum = below[:, :, -1:] - below, below_sum[:, :, -1:] - below_sum
    variance = below * above * (below_sum / below.clamp(min=1) - above_sum / above.clamp(min=1)).square()
    best, split = variance.max(2)
    return torch.where(best > 0, (split + 0.5) / (GREY_LEVELS - 1), 0.5)


def gumbel_noise(like: Tensor, printed: bool) -> Tensor:
    """Eq. 1. The difference of two Gumbel draws is centred; their sum, as printed, has a mean of 1.15."""
    first, second = (-(-torch.rand_like(like).clamp(1e-9, 1 - 1e-7).log()).log() for _ in range(2))
    return first + second if printed else first - second


def dilate(marked: Tensor, grid: Grid) -> Tensor:
    """Grow [B, P, 1] marks by one cell on each level."""
    return flatten_levels([F.max_pool2d(level, 3, 1, 1) for level in grid.split(marked)])


def ratio_loss(masks: Tensor, target: Tensor, grid: Grid) -> Tensor:
    """Eqs. 2 and 3: [B, P, M] masks against a [B, P, 1] target, by their share of each level."""
    return (grid.level_means(masks) - grid.level_means(target)).square().mean()


def location_loss(logits: Tensor, target: Tensor, marked: Tensor, unmarked: Tensor) -> Tensor:
    """Says where the mask belongs, which Eq. 3 does not. `marked` and `unmarked` count the target's two sides."""
    errors = F.binary_cross_entropy_with_logits(logits, target.expand_as(logits), reduction="none").mean(2, True)
    return (errors * (target / marked + (1 - target) / unmarked)).sum() / 2


def fuse(foreground: Tensor, background: Tensor, mask: Tensor, members: Tensor) -> Tensor:
    """Eqs. 10 to 13, normalised so that the foreground survives: rows [..., R, C] and their mask [..., R, 1].

    `members` [G, R] says which rows share an image and level, and so share their channel weights.
    """
    change = foreground - background
    with torch.autocast(change.device.type, enabled=False):
        difference = change.float().abs()  # Eq. 10
        spatial = 1 - torch.exp(-difference.square().mean(-1, keepdim=True))  # Eq. 11
        totals = members @ (difference * mask.detach()) + 1e-6
        relative = totals / totals.mean(-1, keepdim=True)
        channel = members.T @ (relative / (1 + relative))  # Eq. 12
        toward = spatial * channel
        weight = toward / (toward + (1 - spatial) * (1 - channel) + 1e-6)  # Eq. 13
    return background + (mask * weight).to(change.dtype) * change


def fuse_as_printed(foreground: Tensor, background: Tensor) -> Tensor:
    """Eqs. 10 to 13 to the letter, on whole levels [B, HW, C]; the foreground is zero where inactive."""
    difference = (foreground - background).float().abs()
    spatial = (-difference.square().sum(2, keepdim=True)).softmax(1)
    channel = difference.sum(1, keepdim=True) / (difference.sum((1, 2), keepdim=True) + 1e-6)
    return (spatial * channel * foreground + (1 - spatial) * (1 - channel) * background).to(background.dtype)
