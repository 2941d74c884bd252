"""The normalisation layers of a tower. Each is told the pyramid level, since all levels share the tower."""

from typing import Any, Literal

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F

Norm = Literal["none", "group", "batch"]
_EPSILON = 1e-5


class NoNorm(nn.Module):
    def forward(self, features: Tensor, level: int) -> Tensor:
        return features

    def on_rows(self, rows: Tensor, levels: Tensor) -> Tensor:
        return rows


class GroupNorm(nn.GroupNorm):
    def forward(self, features: Tensor, level: int = 0) -> Tensor:
        return super().forward(features)


class LevelNorm(nn.ModuleList):
    """BatchNorm with separate statistics for each level. At inference it is a scale and a shift for each row."""

    def forward(self, features: Tensor, level: int) -> Tensor:
        norm = self[level]
        if self.training and features.numel() == features.shape[1]:  # one value a channel has no variance
            return F.batch_norm(features, norm.running_mean, norm.running_var, norm.weight, norm.bias)  # type: ignore[arg-type]
        return norm(features)

    def on_rows(self, rows: Tensor, levels: Tensor, counted: Tensor | float = 1) -> Tensor:
        """[N, C] rows, each from its own level [N]. Training takes its statistics from the `counted` [N] ones."""
        table = self._affine(*self._learn(rows, levels, counted)) if self[0].training else self.affine()
        scale, shift = (part.index_select(0, levels) for part in table.to(_working_type(rows, table)))
        return torch.addcmul(shift, rows, scale).to(rows.dtype)

    def affine(self) -> Tensor:
        """[2, L, C]: each level's scale and shift at inference."""
        return self._affine(self._stacked("running_mean"), self._stacked("running_var"))

    def _affine(self, mean: Tensor, variance: Tensor) -> Tensor:
        scale = self._stacked("weight") * (variance + _EPSILON).rsqrt()
        return torch.stack([scale, self._stacked("bias") - mean * scale])

    def _stacked(self, name: str) -> Tensor:
        return torch.stack([getattr(norm, name) for norm in self])

    def _learn(self, rows: Tensor, levels: Tensor, counted: Tensor | float) -> tuple[Tensor, Tensor]:
        """Each level's mean and variance [L, C], which also move the running ones. Under two rows, those stand in."""
        with torch.autocast(rows.device.type, enabled=False):
            members = (torch.arange(len(self), device=rows.device)[:, None] == levels).float() * counted  # [L, N]
            count, rows = self._pooled(members.sum(1, keepdim=True)), rows.float()
            mean = self._pooled(members @ rows) / count.clamp(min=1)
            variance = self._pooled(members @ (rows - mean.index_select(0, levels)).square()) / count.clamp(min=1)
        statistics = []
        for name, measured in (("running_mean", mean), ("running_var", variance)):
            statistics.append(torch.where(count > 1, measured, self._stacked(name)))
            for norm, value in zip(self, statistics[-1].detach(), strict=True):
                getattr(norm, name).lerp_(value, norm.momentum)
        return statistics[0], statistics[1]

    def _pooled(self, sums: Tensor) -> Tensor:
        """Over all processes, if the norms are synchronised."""
        return _SumOverProcesses.apply(sums) if isinstance(self[0], nn.SyncBatchNorm) else sums


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(total := values.contiguous().clone())
        return total

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _SumOverProcesses.apply(gradient)


def _working_type(rows: Tensor, table: Tensor) -> torch.dtype:
    """A gradient is summed over thousands of rows, which bf16 cannot do."""
    return table.dtype if table.requires_grad else rows.dtype


def make_norm(norm: Norm, width: int, levels: int) -> nn.Module:
    if norm == "batch":
        return LevelNorm(nn.BatchNorm2d(width, _EPSILON) for _ in range(levels))
    return GroupNorm(32 if width % 64 == 0 else 8, width) if norm == "group" else NoNorm()
