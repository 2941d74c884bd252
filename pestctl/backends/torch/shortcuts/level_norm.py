"""A tower's norm at inference."""

from torch import Tensor

from pestctl.nn.norms import LevelNorm


class FixedLevelNorm(LevelNorm):
    """For weights that never change: the scales and shifts are worked out once."""

    def __init__(self, norm: LevelNorm) -> None:
        super().__init__(norm)
        self.table = norm.affine()

    def affine(self) -> Tensor:
        return self.table
