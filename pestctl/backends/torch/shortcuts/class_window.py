"""YOLOX's class branch, only where there is an object."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pestctl.models.detector import Detector
from pestctl.models.yolox import YOLOX
from pestctl.models.yolox.head import DecoupledHead
from pestctl.nn.grid import Grid

_CLASS_BRANCH_REACH = 2  # cells to each side


class WindowedClassBranch(nn.Module):
    """A YOLOX head whose class branch waits for the objectness, and runs on the smallest window that is asked for."""

    def __init__(self, head: DecoupledHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, levels: Sequence[Tensor]) -> tuple[list[Tensor], Tensor, Tensor]:
        return self.head.locate(levels)

    def logits_at(self, stems: Sequence[Tensor], images: Tensor, positions: Tensor, grid: Grid) -> Tensor:
        logits, levels = (
            stems[0].new_empty(len(positions), self.head.classes, dtype=torch.float32),
            grid.levels[positions],
        )
        for level in levels.unique().tolist():
            here = levels == level
            cells = grid.cells[positions[here]]
            corner = (cells.amin(0) - _CLASS_BRANCH_REACH).clamp(min=0)
            (left, top), (right, bottom) = corner, cells.amax(0) + _CLASS_BRANCH_REACH + 1
            window = self.head.classify(level, stems[level][:, :, top:bottom, left:right])
            logits[here] = window[images[here], :, cells[:, 1] - top, cells[:, 0] - left].float()
        return logits


def window_class_branch(detector: Detector) -> None:
    """In place, for YOLOX's own decoding. It branches on values, so it does not export."""
    stages = [getattr(type(detector), name, None) for name in ("forward", "network", "decode")]
    if stages == [YOLOX.forward, YOLOX.network, YOLOX.decode] and type(detector.head) is DecoupledHead:
        detector.head = WindowedClassBranch(detector.head)
