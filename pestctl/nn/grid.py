"""The positions of a feature pyramid as one flat list: level after level, row after row."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor


def to_rows(level: Tensor) -> Tensor:
    """[B, C, H, W] -> [B, HW, C]; free for channels-last maps."""
    return level.permute(0, 2, 3, 1).flatten(1, 2)


def to_map(rows: Tensor, height: int, width: int) -> Tensor:
    """[B, HW, C] -> [B, C, H, W]."""
    return rows.reshape(rows.shape[0], height, width, rows.shape[2]).permute(0, 3, 1, 2)


def flatten_levels(levels: Sequence[Tensor]) -> Tensor:
    """Each [B, C, H, W] -> [B, P, C]."""
    return torch.cat([to_rows(level) for level in levels], 1)


def take_rows(values: Tensor, index: Tensor) -> Tensor:
    """Each image's own rows: `values` [B, K, C] at `index` [B, ...] -> [B, ..., C]."""
    rows = values.gather(1, index.flatten(1)[..., None].expand(-1, -1, values.shape[2]))
    return rows.reshape(*index.shape, values.shape[2])


class ActiveCounts(NamedTuple):
    """How much of the pyramid a sparse model scored."""

    strides: tuple[int, ...]  # [L]
    counts: Tensor  # [2, L] for each level, over the batch: the positions scored, and all positions


def _position_table(shapes: Sequence[tuple[int, int]], strides: Sequence[int], device: torch.device) -> Tensor:
    """[P, 6]: each position's column and row, and its level's width, height, number and stride."""
    parts = []
    for level, ((height, width), stride) in enumerate(zip(shapes, strides, strict=True)):
        place = torch.arange(height * width, device=device)
        one = torch.ones_like(place)
        parts.append(torch.stack([place % width, place // width, one * width, one * height, one * level, one * stride]))
    return torch.cat(parts, 1).T


# Out of inference mode, so that training may use a table that a prediction made.
_kept_table = lru_cache(16)(torch.inference_mode(False)(_position_table))


class Grid:
    """Where each of the P positions lies."""

    def __init__(self, levels: Sequence[Tensor], strides: Sequence[int]) -> None:
        self.shapes = [(level.shape[2], level.shape[3]) for level in levels]
        self.counts = [height * width for height, width in self.shapes]
        self.level_strides = tuple(strides)
        layout = tuple(self.shapes), self.level_strides, levels[0].device
        is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()  # sizes are then symbols
        table = _position_table(*layout) if is_traced else _kept_table(*layout)
        self.cells = table[:, 0:2]  # [P, 2] column and row
        self.sizes = table[:, 2:4]  # [P, 2] width and height of the position's level
        self.levels = table[:, 4]  # [P]
        self.strides = table[:, 5:6].float()  # [P, 1]
        self.positions = table.shape[0]

    @property
    def centres(self) -> Tensor:
        """[P, 2] x and y in input pixels."""
        return (self.cells + 0.5) * self.strides

    def coarsest_above(self, positions: Tensor) -> Tensor:
        """For each of `positions` [N], the position on the coarsest level that covers it, counted within that level."""
        cells = self.cells[positions] * self.strides[positions].long() // self.level_strides[-1]
        column, row = torch.minimum(cells, self.sizes[-1] - 1).unbind(1)
        return row * self.sizes[-1, 0] + column

    def split(self, rows: Tensor) -> list[Tensor]:
        """[B, P, C] -> each [B, C, H, W]."""
        return [to_map(part, *shape) for part, shape in zip(rows.split(self.counts, 1), self.shapes, strict=True)]

    def level_means(self, rows: Tensor) -> Tensor:
        """[B, P, C] -> [B, L, C]."""
        return torch.stack([part.mean(1) for part in rows.split(self.counts, 1)], 1)

    def count_active(self, positions: Tensor, images: int) -> ActiveCounts:
        """`positions` [N] are those that were scored, in a batch of `images`."""
        zeros = self.levels.new_zeros(len(self.counts))
        scored, every = (
            zeros.scatter_add(0, levels, torch.ones_like(levels))
            for levels in (self.levels.index_select(0, positions), self.levels)
        )
        return ActiveCounts(self.level_strides, torch.stack([scored, every * images]))
