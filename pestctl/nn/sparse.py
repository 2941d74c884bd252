"""The sparse engine: a convolution at chosen positions only, as a gather and a matrix product.

Nothing here branches on how many positions are active, so the same code exports to ONNX.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.nn.grid import Grid


class Sites:
    """The active positions of all images and levels, and the neighbour table that every layer reuses.

    `index` [N] lists the active positions and `halo` [Q] the inactive ones next to them, both as image * P + position.
    """

    def __init__(self, active: Tensor, grid: Grid) -> None:
        """`active` is [B, P] bool."""
        active = active.flatten()
        outside = active.shape[0]  # one extra position stands for the zero padding
        self.index = active.nonzero()[:, 0]
        self.images, positions = self.index // grid.positions, self.index % grid.positions
        self.levels = grid.levels[positions]

        taps = torch.arange(9, device=active.device)
        across, down = taps % 3 - 1, taps // 3 - 1
        cells, sizes = grid.cells[positions], grid.sizes[positions]
        x, y, width, height = cells[:, :1] + across, cells[:, 1:] + down, sizes[:, :1], sizes[:, 1:]  # [N, 9]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        neighbours = torch.where(inside, self.index[:, None] + down * width + across, outside).flatten()

        is_read = neighbours.new_zeros(outside + 1).scatter(0, neighbours, torch.ones_like(neighbours))[:-1] > 0
        in_halo = is_read & ~active
        self.halo = in_halo.nonzero()[:, 0]
        # Layers read a table of one zero row, the active rows, then the halo rows.
        self.slots = torch.where(active, active.long().cumsum(0), 0)  # [B * P] 1-based among the active rows, else 0
        table_rows = torch.where(in_halo, in_halo.long().cumsum(0) + self.index.shape[0], self.slots)
        self._reads = F.pad(table_rows, (0, 1))[neighbours]

    def convolve(self, conv: nn.Conv2d, rows: Tensor, halo: Tensor) -> Tensor:
        """A 1x1 or 3x3 `conv` at the active positions, from its input there [N, C] and on the halo [Q, C]: [N, O]."""
        if conv.kernel_size == (1, 1):
            return pointwise(conv, rows)
        table = torch.cat([rows.new_zeros(1, conv.in_channels), rows, halo])
        patches = table.index_select(0, self._reads).reshape(-1, 9 * conv.in_channels)
        return F.linear(patches, conv.weight.permute(0, 2, 3, 1).flatten(1), conv.bias)


def pointwise(conv: nn.Conv2d, rows: Tensor) -> Tensor:
    """A 1x1 `conv` on [..., C] rows. ONNX Runtime's convolution fails on zero rows; its matrix product does not."""
    return F.linear(rows, conv.weight.flatten(1), conv.bias)


def convolve_where(conv: nn.Conv2d, features: Tensor, wanted: Tensor, grid: Grid) -> Tensor:
    """[B, P, C] `features`, with a 3x3 `conv` of them in their place at the `wanted` [B, P] positions."""
    sites, table = Sites(wanted, grid), features.flatten(0, 1)
    rows = sites.convolve(conv, table.index_select(0, sites.index), table.index_select(0, sites.halo))
    return table.index_put((sites.index,), rows.to(table.dtype)).reshape(features.shape)


def through_both(wide: nn.Conv2d, narrow: nn.Conv2d, maps: Tensor) -> Tensor:
    """`narrow(wide(maps))` for two 3x3 convolutions with biases, without computing the channels between them.

    Each of `narrow`'s nine taps is a 1x1 convolution, which merges into `wide`; the taps are then shifted and added.
    Merging both into one 5x5 convolution would be wrong at the rim, where `narrow` reads zeros.
    """
    assert wide.bias is not None
    taps = narrow.weight.permute(0, 2, 3, 1).flatten(0, 2)  # [9 O, C]
    merged = (taps @ wide.weight.permute(0, 2, 3, 1).flatten(1)).reshape(-1, 3, 3, wide.in_channels)
    per_tap = F.conv2d(maps, merged.permute(0, 3, 1, 2), (taps * wide.bias).sum(1), padding=1)
    shifts = torch.eye(9, device=maps.device).reshape(1, 9, 3, 3).repeat(len(narrow.weight), 1, 1, 1)
    return F.conv2d(per_tap, shifts, narrow.bias, padding=1, groups=len(narrow.weight))
