"""The positions of a feature pyramid as one flat list: level after level, row after row."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

OUTSIDE = 2**29  # a step past the end of any batch


def to_rows(level: Tensor) -> Tensor:
    """[B, C, H, W] -> [B, HW, C]; free for channels-last maps."""
    return level.reshape(level.shape[0], level.shape[1], -1).transpose(1, 2)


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
    """[6, P]: each position's column and row, and its level's width, height, number and stride."""
    one = torch.ones((), dtype=torch.long, device=device)
    heights, widths = (torch.stack([one * side for side in sides]) for sides in zip(*shapes, strict=True))
    ends = (heights * widths).cumsum(0)
    positions = torch.arange(sum(height * width for height, width in shapes), device=device)
    levels = (positions >= ends[:, None]).sum(0)
    each_level = torch.stack([ends - heights * widths, widths, heights, torch.stack([one * s for s in strides])])
    start, width, height, stride = each_level.index_select(1, levels)
    return torch.stack([(positions - start) % width, (positions - start) // width, width, height, levels, stride])


class Links(NamedTuple):
    """What a sparse layer reads for each position."""

    steps: Tensor  # [P, 9] from it to each position of its 3x3 patch; OUTSIDE where that is past the level's edge
    coarsest: Tensor  # [P] the position that covers it on the coarsest level, counted within that level


def _links(shapes: Sequence[tuple[int, int]], strides: Sequence[int], device: torch.device) -> Links:
    column, row, width, height, _, stride = _position_table(shapes, strides, device)
    taps = torch.arange(-1, 2, device=device)[:, None]
    across = torch.where((column + taps >= 0) & (column + taps < width), taps, OUTSIDE)  # [3, P]
    down = torch.where((row + taps >= 0) & (row + taps < height), taps * width, OUTSIDE)
    above = torch.minimum(row * stride // strides[-1], height[-1] - 1) * width[-1]
    above += torch.minimum(column * stride // strides[-1], width[-1] - 1)
    return Links((down[:, None] + across).reshape(9, -1).T.contiguous(), above)


@lru_cache(32)
@torch.inference_mode(False)  # so that training may use a table that a prediction made
def _kept(build: Callable[..., Any], *layout: Any) -> Any:
    return build(*layout)


class Grid:
    """Where each of the P positions lies."""

    def __init__(self, levels: Sequence[Tensor], strides: Sequence[int]) -> None:
        self.shapes = [(level.shape[2], level.shape[3]) for level in levels]
        self.counts = [height * width for height, width in self.shapes]
        self.level_strides, self._device = tuple(strides), levels[0].device
        table = self._table(_position_table)
        self.cells = table[0:2].T  # [P, 2] column and row
        self.sizes = table[2:4].T  # [P, 2] width and height of the position's level
        self.levels = table[4]  # [P]
        self.strides = table[5, :, None].float()  # [P, 1]
        self.positions = table.shape[1]
        self._links: Links | None = None

    def _table(self, build: Callable[..., Any]) -> Any:
        layout = tuple(self.shapes), self.level_strides, self._device
        is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()  # sizes are then symbols
        return build(*layout) if is_traced else _kept(build, *layout)

    @property
    def links(self) -> Links:
        if self._links is None:
            self._links = self._table(_links)
        return self._links

    @property
    def centres(self) -> Tensor:
        """[P, 2] x and y in input pixels."""
        return (self.cells + 0.5) * self.strides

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
