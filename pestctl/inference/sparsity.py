"""Watching and steering the sparse heads of a detector, from outside."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from pestctl.nn.grid import Grid
from pestctl.nn.head import Head, Rows


def assume_ratio(detector: nn.Module, share: float) -> bool:
    """Replace learnt masks by a patch of this share of each level, and say whether the model has masks."""
    masked = [module for module in detector.modules() if hasattr(module, "assumed_ratio")]
    for module in masked:
        module.assumed_ratio = share  # type: ignore[assignment]
    return bool(masked)


class ActiveWatch:
    """Notes which positions the sparse head computed in the latest pass. It stays attached: give it a copy."""

    def __init__(self, detector: nn.Module) -> None:
        self.heads = [head for head in detector.modules() if isinstance(head, Head) and type(head).rows != Head.rows]
        self.strides: tuple[int, ...] = ()
        for head in self.heads:
            head.rows = partial(self._note, head.rows)  # type: ignore[method-assign]

    def _note(self, compute: Callable[..., Rows], levels: Sequence[Tensor], grid: Grid) -> Rows:
        rows = compute(levels, grid)
        self._positions, self._levels, self._images = rows.positions, grid.levels, levels[0].shape[0]
        self.strides = grid.level_strides
        return rows

    def counts(self) -> Tensor:
        """[2, L]: for each level, the positions scored and all positions. L is 0 for a dense model."""
        if not self.strides:
            return torch.zeros(2, 0, dtype=torch.int64)
        members = (self._levels[:, None] == torch.arange(len(self.strides), device=self._levels.device)).long()
        return torch.stack([members[self._positions].sum(0), members.sum(0) * self._images])

    def share(self) -> float:
        return len(self._positions) / (len(self._levels) * self._images)
