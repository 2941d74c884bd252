"""Which positions answer for which object, in the scout models."""

import torch
from torch import Tensor

from pestctl.models.detector import Batch
from pestctl.nn import boxes as geometry
from pestctl.nn.grid import Grid

_NEVER = 1e4


@torch.no_grad()
def assign(batch: Batch, predicted: Tensor, grid: Grid, count: int, cells: float, alignment: float) -> Tensor:
    """For each position, the index of its box or -1: [B, P].

    A box takes its `count` cheapest positions. The cost grows with the distance from its centre, with how far the
    level is from spanning it in `cells` cells, and with how badly the `predicted` boxes [B, P, 4] fit it.
    """
    boxes, strides = batch.boxes[:, :, None], grid.strides[:, 0]  # [B, M, 1, 4], [P]
    reach = torch.maximum(geometry.sides(boxes), grid.strides * 1.01) / 2  # even a speck holds one cell's centre
    offsets = (grid.centres - geometry.centres(boxes)) / reach  # [B, M, P, 2], within -1 and 1 inside the box
    best_stride = (geometry.areas(boxes).sqrt() / cells).clamp(grid.level_strides[0], grid.level_strides[-1])
    cost = offsets.square().sum(3) + (strides / best_stride).log2().square()
    cost += alignment * (1 - geometry.ious(boxes, predicted[:, None]))
    cost = torch.where((offsets.abs().amax(3) < 1) & (batch.labels >= 0)[..., None], cost, _NEVER)
    cheapest = cost.topk(min(count, grid.positions), largest=False)
    lowest, matches = torch.full_like(cost, _NEVER).scatter(2, cheapest.indices, cheapest.values).min(1)
    return torch.where(lowest < _NEVER, matches, -1)
