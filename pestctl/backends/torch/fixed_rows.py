"""The sparse head with fixed shapes: no size depends on a value, so the host never waits and a GPU can capture it."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from math import ceil

import torch
from torch import Tensor, nn

from pestctl.backends.torch.dataflow import replace_modules
from pestctl.nn.grid import Grid
from pestctl.nn.head import Computed
from pestctl.nn.sparse.head import SparseHead, local_heads
from pestctl.nn.sparse.sites import Sites

CAPACITIES = (1 / 8, 1 / 4, 1 / 2, 1)  # as shares of all positions
REMEMBERED_INPUTS = 8


class PaddedSites(Sites):
    """Exactly `capacity` rows: the active positions, then spare rows that nothing reads. Any more are left out.

    Every position is in the halo, whose one layer is a 1x1 convolution.
    """

    def __init__(self, active: Tensor, grid: Grid, capacity: int) -> None:
        self.capacity = capacity
        super().__init__(active, grid)

    def _list(self, active: Tensor) -> tuple[Tensor, Tensor]:
        counted = active.long().cumsum(0)
        wanted = torch.arange(1, self.capacity + 1, device=active.device)
        self._is_spare = wanted > counted[-1]
        index = torch.searchsorted(counted, wanted).clamp(max=active.shape[0] - 1)
        return index, torch.where(active & (counted <= self.capacity), counted, 0)

    def _surround(self, active: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        halo = torch.arange(active.shape[0], device=active.device)
        return halo, torch.where(self.slots > 0, self.slots, halo + 1 + self.capacity)

    def rows_of(self, index: Tensor) -> Tensor:
        return super().rows_of(index).clamp(min=0)

    def level_sums(self, rows: Tensor) -> Tensor:
        return super().level_sums(rows.masked_fill(self._is_spare[:, None], 0))


class FixedRowsHead(nn.Module):
    """Runs a sparse head's towers in `forward`, on as many rows as the latest inputs needed.

    An input that overflows them is finished by the plain sparse engine, so nothing is dropped.
    """

    def __init__(self, head: SparseHead) -> None:
        super().__init__()
        self.head = head
        self._needed = deque(CAPACITIES[:1], REMEMBERED_INPUTS)

    @property
    def capacity(self) -> float:
        return max(self._needed)

    def forward(self, levels: Sequence[Tensor], grid: Grid) -> tuple[Tensor, ...]:
        features, masks = self.head(levels, grid)
        listing = partial(PaddedSites, capacity=ceil(self.capacity * masks.shape[0] * grid.positions))
        counts = (masks > 0.5).sum((0, 1))
        return features, masks, counts, *self.head.compute((features, masks), grid, listing)[:4]

    def compute(self, scanned: Sequence[Tensor], grid: Grid) -> Computed:
        features, masks, counts, *rows = scanned
        per_tower = counts.tolist()
        self._needed.append(next(share for share in CAPACITIES if max(per_tower) <= share * masks.shape[:2].numel()))
        if max(per_tower) > len(rows[0]):
            return self.head.compute((features, masks), grid)
        images, positions, logits, boxes = (part[: per_tower[0]] for part in rows)
        return Computed(images, positions, logits, boxes, grid.count_active(positions, len(masks)))


def fix_rows(detector: nn.Module) -> list[FixedRowsHead]:
    """In place."""
    fixed = {head: FixedRowsHead(head) for head in local_heads(detector)}
    replace_modules(detector, fixed)  # type: ignore[arg-type]
    return list(fixed.values())
