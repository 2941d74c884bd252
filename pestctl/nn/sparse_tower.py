"""An ASCBF branch. It has two paths with one result: masked, which trains, and gathered, which skips the background."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from pestctl.nn import ascbf
from pestctl.nn.grid import Grid, to_map, to_rows
from pestctl.nn.sparse import Sites, pointwise
from pestctl.nn.tower import Tower

Fusion = Literal["none", "add", "dgff", "printed"]


class MaskedLevel(NamedTuple):
    outputs: Tensor  # [B, O, H, W]
    before_fusion: Tensor  # [B, C, H, W]
    after_fusion: Tensor


class SparseTower(Tower):
    """Each layer gives ReLU(mask * foreground + background); `fusion` says how the last one joins the two.

    The background is a 1x1 convolution of the input, or zero without fusion. Inactive positions predict `rest` [O].
    """

    rest: Tensor

    def __init__(
        self, width: int, depth: int, levels: int, bias: Tensor, kernel: int, rest: Tensor, fusion: Fusion
    ) -> None:
        super().__init__(width, depth, "batch", levels, bias, kernel)
        self.fusion = fusion
        self.context = None if fusion == "none" else nn.Conv2d(width, width, 1)
        self.register_buffer("rest", rest, persistent=False)

    def _background(self, rows: Tensor) -> Tensor:
        return torch.zeros_like(rows) if self.context is None else pointwise(self.context, rows)

    def masked(self, features: Tensor, level: int, mask: Tensor) -> MaskedLevel:
        """Dense convolutions times a [B, HW, 1] mask, on one level."""
        shape = features.shape[2], features.shape[3]
        background = self._background(to_rows(features))
        gate = mask.to(background.dtype)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            foreground = to_rows(norm(conv(features), level))
            if conv is not self.convs[-1] or self.fusion in ("none", "add"):
                joined = torch.addcmul(background, gate, foreground)
            elif self.fusion == "dgff":
                joined = ascbf.fuse(foreground, background, mask, torch.ones_like(mask[0].T))
            else:
                joined = ascbf.fuse_as_printed(gate * foreground, background)
            features = to_map(joined.relu_(), *shape)
        outputs = mask * to_rows(self.predictor(features)).float() + (1 - mask) * self.rest
        return MaskedLevel(to_map(outputs, *shape), to_map(foreground, *shape), features)

    def gathered(self, features: Tensor, sites: Sites, grid: Grid) -> Tensor:
        """The predictions [N, O] at `sites` alone, from all levels' features [B, P, C]."""
        table = features.flatten(0, 1)
        rows, halo = table.index_select(0, sites.index), table.index_select(0, sites.halo)
        background, halo_background = self._background(rows), self._background(halo).relu()
        for conv, norm in zip(self.convs, self.norms, strict=True):
            foreground = norm.on_rows(sites.convolve(conv, rows, halo), sites.levels)  # type: ignore[arg-type, operator]
            halo = halo_background
            if conv is not self.convs[-1] or self.fusion in ("none", "add"):
                rows = (foreground + background).relu()
            elif self.fusion == "dgff":
                levels = len(grid.counts)
                groups = torch.arange(features.shape[0] * levels, device=rows.device)
                members = (groups[:, None] == sites.images * levels + sites.levels).float()
                rows = ascbf.fuse(foreground, background, members.new_ones(1), members).relu()
            else:
                rows, halo = self._fuse_whole_levels(foreground, features, sites, grid)
        return sites.convolve(self.predictor, rows, halo).float()

    def _fuse_whole_levels(
        self, foreground: Tensor, features: Tensor, sites: Sites, grid: Grid
    ) -> tuple[Tensor, Tensor]:
        """The printed fusion takes a softmax over every position, so it cannot stay on the active rows."""
        background = self._background(features)
        spread = nn.functional.pad(foreground, (0, 0, 1, 0))[sites.slots].reshape(background.shape)
        levels = map(ascbf.fuse_as_printed, spread.split(grid.counts, 1), background.split(grid.counts, 1))
        fused = torch.cat(list(levels), 1).flatten(0, 1).relu()
        return fused[sites.index], fused[sites.halo]
