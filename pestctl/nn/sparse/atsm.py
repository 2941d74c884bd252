"""ATSM, the adaptive threshold segmentation method (Eqs. 4 to 9): where a mask's grey values are cut."""

from typing import Literal

import torch
from torch import Tensor, nn

from pestctl.nn.grid import Grid
from pestctl.nn.head import Gates
from pestctl.nn.sparse.amms import binarise

GREY_LEVELS = 256
THRESHOLD_RANGE = (0.25, 0.5)  # Otsu splits even a level that is all background or all insect


def otsu_thresholds(grey: Tensor, grid: Grid) -> Tensor:
    """Per image, level and mask: [B, P, M] values from 0 to 1 -> [B, L, M]."""
    images, _, masks = grey.shape
    levels, grey = len(grid.counts), grey.transpose(1, 2)  # the long axis last, along which arithmetic is vectorised
    bins = (grey * (GREY_LEVELS - 1)).round().long().clamp(0, GREY_LEVELS - 1) + grid.levels * GREY_LEVELS
    counts = grey.new_zeros(images, masks, levels * GREY_LEVELS).scatter_add(2, bins, torch.ones_like(grey))
    counts = counts.reshape(images, masks, levels, GREY_LEVELS)
    below = counts.cumsum(3)
    below_sum = (counts * torch.arange(GREY_LEVELS, device=grey.device)).cumsum(3)
    above, above_sum = below[..., -1:] - below, below_sum[..., -1:] - below_sum
    variance = below * above * (below_sum / below.clamp(min=1) - above_sum / above.clamp(min=1)).square()
    best, split = variance.max(3)  # Eq. 9: the split with the most variance between its two sides
    return torch.where(best > 0, (split + 0.5) / (GREY_LEVELS - 1), 0.5).transpose(1, 2)


class Threshold(nn.Module):
    """Mask logits [B, P, M] -> masks, cut at a fixed value or at Otsu's. As printed, Otsu's is not clamped."""

    def __init__(self, value: Literal["otsu"] | float, printed: bool) -> None:
        super().__init__()
        self.value, self.printed = value, printed

    def forward(self, logits: Tensor, grid: Grid) -> Gates:
        logits = logits.float()
        grey = logits.detach().sigmoid()
        if self.value != "otsu":
            thresholds = torch.full_like(grey[:, :1], self.value).expand(-1, len(grid.counts), -1)
        elif self.printed:
            thresholds = otsu_thresholds(grey, grid)
        else:
            thresholds = otsu_thresholds(grey, grid).clamp(*THRESHOLD_RANGE)
        return Gates(logits, thresholds, binarise(grey, thresholds, grid))
