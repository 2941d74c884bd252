"""Sparse convolution as the paper trains it: dense convolutions times a mask, so that the mask gets a gradient."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pestctl.nn.grid import Grid, to_map, to_rows
from pestctl.nn.norms import LevelNorm


@dataclass(frozen=True)
class MaskedLevel:
    """One level, with the methods of `Sites`. Its rows [B, HW, C] hold every position, so they are their own halo."""

    grid: Grid
    level: int
    mask: Tensor  # [B, HW, 1]
    active_statistics: bool  # whether BatchNorm learns from the active positions alone, as it does on `Sites`

    def to_map(self, rows: Tensor) -> Tensor:
        return to_map(rows, *self.grid.shapes[self.level])

    def gather(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return features, features

    def scatter(self, rows: Tensor, elsewhere: Tensor) -> Tensor:
        return self.mask * rows + (1 - self.mask) * elsewhere

    def convolve(self, conv: nn.Conv2d, rows: Tensor, halo: Tensor) -> Tensor:
        return to_rows(conv(self.to_map(rows)))

    def normalise(self, norm: LevelNorm, rows: Tensor) -> Tensor:
        if not (norm.training and self.active_statistics):
            return to_rows(norm(self.to_map(rows), self.level))
        counted = self.mask.detach().flatten()
        levels = torch.full_like(counted, self.level, dtype=torch.long)
        return norm.on_rows(rows.flatten(0, 1), levels, counted).view_as(rows)

    def masked(self, rows: Tensor) -> Tensor:
        return self.mask.to(rows.dtype) * rows

    def from_coarsest(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return self.gather(values.index_select(1, self.grid.links.coarsest.split(self.grid.counts)[self.level]))

    def level_sums(self, rows: Tensor) -> Tensor:
        return self.mask.detach().mT @ rows

    def from_levels(self, values: Tensor) -> Tensor:
        return values

    def everywhere(self) -> "MaskedLevel":
        return self

    def on_whole_levels(
        self, join: Callable[[Tensor, Tensor], Tensor], rows: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.gather(join(self.masked(rows), features))
