"""The sparse engine: a convolution at chosen positions only, as a gather and a matrix product.

Nothing here branches on how many positions are active, so the same code exports to ONNX.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.nn.grid import Grid
from pestctl.nn.norms import LevelNorm


class Sites:
    """The active positions of all images and levels, and the neighbour table that every layer reuses.

    `index` [N] lists the active positions and `halo` [Q] the inactive ones next to them, both as image * P + position.
    """

    def __init__(self, active: Tensor, grid: Grid) -> None:
        """`active` is [B, P] bool."""
        self.batch, self.grid = active.shape[0], grid
        active = active.flatten()
        outside = active.shape[0]  # one extra position stands for the zero padding
        self.index, self.slots = self._list(active)
        self.images, self.positions = self.index // grid.positions, self.index % grid.positions
        self.levels = grid.levels[self.positions]

        taps = torch.arange(9, device=active.device)
        across, down = taps % 3 - 1, taps // 3 - 1
        cells, sizes = grid.cells[self.positions], grid.sizes[self.positions]
        x, y, width, height = cells[:, :1] + across, cells[:, 1:] + down, sizes[:, :1], sizes[:, 1:]  # [N, 9]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        neighbours = torch.where(inside, self.index[:, None] + down * width + across, outside).flatten()

        self.halo, table_rows = self._surround(active, neighbours)
        self._reads = F.pad(table_rows, (0, 1))[neighbours]

    def _list(self, active: Tensor) -> tuple[Tensor, Tensor]:
        """`index`, and `slots` [B * P]: each position's place among the active rows from 1, or else 0."""
        return active.nonzero()[:, 0], torch.where(active, active.long().cumsum(0), 0)

    def _surround(self, active: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        """`halo`, and each position's row [B * P] in what layers read: a zero row, the active rows, then the halo."""
        is_read = neighbours.new_zeros(active.shape[0] + 1).scatter(0, neighbours, torch.ones_like(neighbours))[:-1] > 0
        in_halo = is_read & ~active
        return in_halo.nonzero()[:, 0], torch.where(in_halo, in_halo.long().cumsum(0) + self.index.shape[0], self.slots)

    def rows_of(self, index: Tensor) -> Tensor:
        """Where some of the active positions are among the rows."""
        return self.slots[index] - 1

    def gather(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """[B, P, C] -> the active rows [N, C] and the halo's [Q, C]."""
        table = features.flatten(0, 1)
        return table.index_select(0, self.index), table.index_select(0, self.halo)

    def scatter(self, rows: Tensor, elsewhere: Tensor) -> Tensor:
        """Active rows [N, C] -> [B, P, C], with the row `elsewhere` [C] at the other positions."""
        table = torch.cat([elsewhere[None], rows])
        return table.index_select(0, self.slots).reshape(self.batch, -1, rows.shape[1])

    def convolve(self, conv: nn.Conv2d, rows: Tensor, halo: Tensor) -> Tensor:
        """A 1x1 or 3x3 `conv` at the active positions, from its input there [N, C] and on the halo [Q, C]: [N, O]."""
        if conv.kernel_size == (1, 1):
            return pointwise(conv, rows)
        table = torch.cat([rows.new_zeros(1, conv.in_channels), rows, halo])
        patches = table.index_select(0, self._reads).reshape(-1, 9 * conv.in_channels)
        return F.linear(patches, conv.weight.permute(0, 2, 3, 1).flatten(1), conv.bias)

    def normalise(self, norm: LevelNorm, rows: Tensor) -> Tensor:
        return norm.on_rows(rows, self.levels)

    def masked(self, rows: Tensor) -> Tensor:
        """`rows` times the mask, which is 1 at every site."""
        return rows

    def from_coarsest(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The coarsest level's [B, hw, C] -> its values above each active row [N, C] and each halo row [Q, C]."""
        table, grid = values.flatten(0, 1), self.grid
        rows, halo = (
            table.index_select(0, i // grid.positions * values.shape[1] + grid.coarsest_above(i % grid.positions))
            for i in (self.index, self.halo)
        )
        return rows, halo

    def level_sums(self, rows: Tensor) -> Tensor:
        """[N, C] -> [B * L, C]: the sum over each level of each image."""
        every = torch.arange(self.batch * len(self.grid.counts), device=rows.device)
        return (every[:, None] == self._groups()).to(rows.dtype) @ rows

    def from_levels(self, values: Tensor) -> Tensor:
        """[B * L, C] -> its level's values for each active row [N, C]."""
        return values.index_select(0, self._groups())

    def _groups(self) -> Tensor:
        return self.images * len(self.grid.counts) + self.levels

    def everywhere(self) -> "Sites":
        return Sites(self.slots.reshape(self.batch, -1) >= 0, self.grid)

    def on_whole_levels(
        self, join: Callable[[Tensor, Tensor], Tensor], rows: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`join` the active rows, with zeros between them, to `features` [B, P, C] level by level; then `gather`."""
        sparse, counts = self.scatter(rows, rows.new_zeros(rows.shape[1])), self.grid.counts
        return self.gather(torch.cat(list(map(join, sparse.split(counts, 1), features.split(counts, 1))), 1))


def pointwise(conv: nn.Conv2d, rows: Tensor) -> Tensor:
    """A 1x1 `conv` on [..., C] rows. ONNX Runtime's convolution fails on zero rows; its matrix product does not."""
    return F.linear(rows, conv.weight.flatten(1), conv.bias)
