"""An ASCBF branch: sparse convolutions give the foreground F_s, and a 1x1 convolution the background F_g."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.nn.grid import to_rows
from pestctl.nn.head import HeadOptions
from pestctl.nn.sparse import dgff
from pestctl.nn.sparse.masked import MaskedLevel
from pestctl.nn.sparse.sites import Sites, product
from pestctl.nn.tower import Tower

# Cells of the coarsest level: all of a close-up. A window, so that a model trained on crops suits whole photos too.
CONTEXT_WINDOW = 5


class TowerRows(NamedTuple):
    outputs: Tensor  # [..., O] float32
    before_fusion: Tensor  # [..., C]
    after_fusion: Tensor


class SparseTower(Tower):
    """An inactive position holds the background in every layer, for its active neighbours to read."""

    inactive_output: Tensor

    def __init__(self, options: HeadOptions, levels: int, bias: Tensor, kernel: int, inactive_output: Tensor) -> None:
        width = options.width
        super().__init__(width, options.depth, "batch", levels, bias, kernel)
        self.fusion = "printed" if options.fusion == "dgff" and options.as_printed("fusion") else options.fusion
        self.foreground, self.normalises_background = options.foreground, options.normalise_background
        self.context = None if self.fusion == "none" else _quiet_conv(width)
        self.global_context = _quiet_conv(width) if self.context and options.global_context else None
        self.register_buffer("inactive_output", inactive_output, persistent=False)

    def sparse(self, features: Tensor, coarsest: Tensor, where: Sites | MaskedLevel) -> TowerRows:
        """The rows that `where` computes, from `features` [B, P, C] and the `coarsest` level [B, C, h, w]."""
        rows, halo = where.gather(features)
        background, halo_background = self._backgrounds(rows, halo, coarsest, where)
        for conv, norm in self.layers():
            foreground = where.normalise(norm, where.convolve(conv, rows, halo))
            halo = halo_background
            if conv is not self.convs[-1]:
                rows = self._join(foreground, background, where).relu_()
            elif self.fusion != "printed":
                rows = self._fuse(foreground, background, where).relu_()
            else:  # its softmax runs over all of a level's positions
                everywhere = where.everywhere()
                whole = self._backgrounds(*everywhere.gather(features), coarsest, everywhere)[0].view_as(features)
                rows, halo = map(torch.relu, where.on_whole_levels(dgff.fuse_as_printed, foreground, whole))
        return TowerRows(where.convolve(self.predictor, rows, halo).float(), foreground, rows)

    def _join(self, foreground: Tensor, background: Tensor, where: Sites | MaskedLevel) -> Tensor:
        """Every layer but the last."""
        return background + where.masked(foreground - background if self.foreground == "whole" else foreground)

    def _fuse(self, foreground: Tensor, background: Tensor, where: Sites | MaskedLevel) -> Tensor:
        """The last layer. With DGFF, the foreground has `weight` and the background 1 - weight (Eq. 13)."""
        if self.fusion in ("none", "add"):
            return background + where.masked(foreground)
        weight = dgff.foreground_weights(foreground, background, where)
        if self.foreground == "whole":
            return background + where.masked(foreground - weight * background)
        change = weight * (foreground - background)
        return background + where.masked(2 * change + background if self.foreground == "summed" else change)

    def _background(self, conv: nn.Conv2d | None, rows: Tensor) -> Tensor:
        """A pyramid's features are ten times as large as the foreground, and a background from them soon drowns it."""
        if conv is None:
            return torch.zeros_like(rows)
        return product(conv, F.layer_norm(rows, [conv.in_channels]) if self.normalises_background else rows)

    def _backgrounds(
        self, rows: Tensor, halo: Tensor, coarsest: Tensor, where: Sites | MaskedLevel
    ) -> tuple[Tensor, Tensor]:
        """F_g on the rows, and ReLU(F_g) on the halo."""
        on_rows = self._background(self.context, rows)
        on_halo = on_rows if halo is rows else self._background(self.context, halo)
        if self.global_context is not None:
            pooled = F.avg_pool2d(coarsest, CONTEXT_WINDOW, 1, CONTEXT_WINDOW // 2, count_include_pad=False)
            for_rows, for_halo = where.from_coarsest(self._background(self.global_context, to_rows(pooled)))
            on_rows, on_halo = on_rows + for_rows, on_halo + for_halo
        return on_rows, on_halo.relu()


def _quiet_conv(width: int) -> nn.Conv2d:
    """At torch's own starting scale, the background would drown the foreground and saturate DGFF's weights."""
    conv = nn.Conv2d(width, width, 1)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.zeros_(conv.get_parameter("bias"))
    return conv
