"""One branch of a head: a stack of 3x3 convolutions shared by all levels, and its predictor."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Norm = Literal["none", "group", "batch"]
_EPSILON = 1e-5


class LevelNorm(nn.ModuleList):
    """BatchNorm with separate statistics for each level. At inference it is a scale and a shift for each row."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__(nn.BatchNorm2d(width, _EPSILON) for _ in range(levels))
        self.fixed: Tensor | None = None  # `affine()`, kept by a back end whose weights never change

    def forward(self, features: Tensor, level: int) -> Tensor:
        norm = self[level]
        if self.training and features.numel() == features.shape[1]:  # one value a channel has no variance
            return F.batch_norm(features, norm.running_mean, norm.running_var, norm.weight, norm.bias)  # type: ignore[arg-type]
        return norm(features)

    def affine(self) -> Tensor:
        """[L, 2, C]: each level's scale and shift."""
        weight, bias, mean, variance = (
            torch.stack([getattr(norm, name) for norm in self])
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        scale = weight * (variance + _EPSILON).rsqrt()
        return torch.stack([scale, bias - mean * scale], 1)

    def on_rows(self, rows: Tensor, levels: Tensor) -> Tensor:
        """[N, C] rows, each from its own level [N]."""
        table = self.affine() if self.fixed is None else self.fixed
        scale, shift = table.to(rows.dtype).index_select(0, levels).unbind(1)
        return torch.addcmul(shift, rows, scale)


class Tower(nn.Module):
    """`bias` [O] gives the predictor's outputs and their starting values."""

    def __init__(self, width: int, depth: int, norm: Norm, levels: int, bias: Tensor, kernel: int = 3) -> None:
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1, bias=norm == "none") for _ in range(depth))
        self.norms = nn.ModuleList(_make_norm(norm, width, levels) for _ in range(depth))
        self.predictor = nn.Conv2d(width, len(bias), kernel, padding=kernel // 2)
        for conv in self.modules():
            if isinstance(conv, nn.Conv2d):
                nn.init.normal_(conv.weight, std=0.01)
                if conv.bias is not None:
                    conv.bias.data.copy_(bias if conv is self.predictor else torch.zeros(width))

    def forward(self, features: Tensor, level: int) -> Tensor:
        """[B, C, H, W] -> [B, O, H, W]."""
        for conv, norm in zip(self.convs, self.norms, strict=True):
            features = conv(features)
            features = (norm(features, level) if isinstance(norm, LevelNorm) else norm(features)).relu_()
        return self.predictor(features)


def _make_norm(norm: Norm, width: int, levels: int) -> nn.Module:
    if norm == "batch":
        return LevelNorm(width, levels)
    return nn.GroupNorm(32 if width % 64 == 0 else 8, width) if norm == "group" else nn.Identity()
