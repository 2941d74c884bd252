"""AMMS, the adaptive multilayer mask-ratio strategy (Eqs. 1 to 3): how the masks learn."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pestctl.nn.grid import Grid, flatten_levels
from pestctl.nn.losses import normaliser


def gumbel_noise(like: Tensor, printed: bool) -> Tensor:
    """Eq. 1. The difference of two Gumbel draws is centred; their sum, as printed, has a mean of 1.15."""
    first, second = (-(-torch.rand_like(like).clamp(1e-9, 1 - 1e-7).log()).log() for _ in range(2))
    return first + second if printed else first - second


def binarise(grey: Tensor, thresholds: Tensor, grid: Grid) -> Tensor:
    """Eq. 1: [B, P, M] values from 0 to 1 and [B, L, M] thresholds -> masks of 0 and 1."""
    masks = (grey >= thresholds.index_select(1, grid.levels)).float()
    return torch.maximum(masks, masks[..., :1])  # a position that is scored needs a box


def sample_masks(logits: Tensor, thresholds: Tensor, grid: Grid, printed: bool) -> Tensor:
    """Eq. 1 in training: noisy masks, with the sigmoid's gradient in place of the step's (straight-through)."""
    grey = (logits + gumbel_noise(logits, printed)).sigmoid()
    return binarise(grey, thresholds, grid) + (grey - grey.detach())


def dilate(marked: Tensor, cells: int, grid: Grid) -> Tensor:
    """Grow [B, P, 1] marks by `cells` on each level."""
    return flatten_levels([F.max_pool2d(level, 2 * cells + 1, 1, cells) for level in grid.split(marked)])


def ratio_loss(masks: Tensor, target: Tensor, grid: Grid) -> Tensor:
    """Eqs. 2 and 3: [B, P, M] masks against a [B, P, 1] target, by their share of each level."""
    return (grid.level_means(masks) - grid.level_means(target)).square().mean()


def location_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Says where the mask belongs, which Eq. 3 does not: a cross-entropy, balanced between its two sides."""
    marked, unmarked = normaliser(torch.stack([target.sum(), (1 - target).sum()]))
    errors = F.binary_cross_entropy_with_logits(logits, target.expand_as(logits), reduction="none").mean(2, True)
    return (errors * (target / marked + (1 - target) / unmarked)).sum() / 2
