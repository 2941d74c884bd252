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
        active = active.reshape(-1)
        outside = active.shape[0]  # one extra position stands for the zero padding
        self.index, self.slots = self._list(active)
        self.images, self.positions = self.index // grid.positions, self.index % grid.positions
        self.levels = grid.levels.index_select(0, self.positions)
        steps = grid.links.steps.index_select(0, self.positions)
        neighbours = (self.index[:, None] + steps).reshape(-1).clamp(max=outside)
        self.halo, table_rows = self._surround(active, neighbours)
        self._reads = F.pad(table_rows, (0, 1)).index_select(0, neighbours)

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
        return self.slots.index_select(0, index) - 1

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
            return product(conv, rows)
        table = torch.cat([rows.new_zeros(1, conv.in_channels), rows, halo])
        patches = table.index_select(0, self._reads).reshape(-1, 9 * conv.in_channels)
        return product(conv, patches)

    def normalise(self, norm: LevelNorm, rows: Tensor) -> Tensor:
        return norm.on_rows(rows, self.levels)

    def masked(self, rows: Tensor) -> Tensor:
        """`rows` times the mask, which is 1 at every site."""
        return rows

    def from_coarsest(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The coarsest level's [B, hw, C] -> its values above each active row [N, C] and each halo row [Q, C]."""
        firsts = torch.arange(self.batch, device=values.device)[:, None] * values.shape[1]
        table, above = values.flatten(0, 1), (firsts + self.grid.links.coarsest).reshape(-1)
        rows, halo = (table.index_select(0, above.index_select(0, index)) for index in (self.index, self.halo))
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


def product(conv: nn.Conv2d, patches: Tensor) -> Tensor:
    """`conv` on [..., k * k * C] patches. ONNX Runtime's convolution fails on zero rows; its product does not."""
    if not isinstance(conv, nn.Conv2d):  # a back end's stand-in
        return conv.on_patches(patches)
    return F.linear(patches, as_matrix(conv.weight), conv.bias)


def as_matrix(kernel: Tensor) -> Tensor:
    """[O, C, k, k] -> [O, k * k * C]."""
    return kernel.permute(0, 2, 3, 1).flatten(1)
