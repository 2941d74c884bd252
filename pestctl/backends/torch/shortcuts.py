"""Modules that give a model's results with less work. A back end swaps them into its own copy of a detector."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.models.resnet import Bottleneck
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.backends.torch.dataflow import replace_modules, watch_detector
from pestctl.backends.torch.onednn import PackedConv
from pestctl.models.detector import Detector
from pestctl.models.yolox import YOLOX
from pestctl.models.yolox.head import DecoupledHead
from pestctl.nn.grid import Grid, flatten_levels
from pestctl.nn.head import Computed
from pestctl.nn.norms import LevelNorm
from pestctl.nn.sparse.amms import dilate
from pestctl.nn.sparse.head import SparseHead
from pestctl.nn.sparse.sites import Sites

LEAST_WIDTH_TO_DEFER = 256  # a narrower convolution costs too little more than the masks and a second table
_CLASS_BRANCH_REACH = 2  # cells to each side


class FixedLevelNorm(LevelNorm):
    """For weights that never change: the scales and shifts are worked out once."""

    def __init__(self, norm: LevelNorm) -> None:
        super().__init__(norm)
        self.table = norm.affine()

    def affine(self) -> Tensor:
        return self.table


class FusedBottleneck(nn.Module):
    """A ResNet block whose last convolution also adds the shortcut and rectifies: two passes over memory fewer."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        names = "conv1", "bn1", "act1", "conv2", "bn2", "drop_block", "act2", "aa"
        self.body = nn.Sequential(
            *(layer for layer in map(block.get_submodule, names) if type(layer) is not nn.Identity)
        )
        self.last, self.shortcut = block.conv3, block.downsample or nn.Identity()

    @staticmethod
    def suits(block: Any) -> bool:
        if type(block) is not Bottleneck or block._forward_hooks or block._forward_pre_hooks:
            return False
        tail = map(type, (block.conv3, block.bn3, block.act3))
        return (*tail, block.se, block.drop_path) == (PackedConv, nn.Identity, nn.ReLU, None, None)

    def forward(self, x: Tensor) -> Tensor:
        return self.last.add_and_rectify(self.body(x), self.shortcut(x))


class DeferredOutputConv(nn.Module):
    """A sparse head that runs the finest level's last 3x3 convolution itself, only where its towers read.

    In an FPN that convolution is most of the arithmetic.
    """

    def __init__(self, head: SparseHead, conv: nn.Conv2d) -> None:
        super().__init__()
        self.head, self.conv = head, conv

    def forward(self, levels: Sequence[Tensor], grid: Grid) -> tuple[Tensor, ...]:
        gate = self.head.gate
        logits = flatten_levels([through_both(self.conv, gate, levels[0]), *map(gate, levels[1:])])
        return flatten_levels(levels), self.head.threshold(logits, grid).masks

    def compute(self, scanned: Sequence[Tensor], grid: Grid) -> Computed:
        features, masks = scanned
        is_read = dilate(masks[..., -1:], 1, grid)[..., 0] > 0.5  # the last mask holds the others
        sites = Sites(is_read & (grid.levels == 0), grid)
        rows = sites.convolve(self.conv, *sites.gather(features)).to(features.dtype)
        finished = features.flatten(0, 1).index_put((sites.index,), rows).reshape(features.shape)
        return self.head.compute((finished, masks), grid)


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


def defer_output_conv(detector: Detector) -> None:
    """In place, for a detector on a CPU in evaluation mode, if a trial pass shows that it changes no result.

    That is so for any neck whose finest level comes from a 3x3 convolution and goes to the head alone.
    """
    heads = [module for module in detector.modules() if type(module) is SparseHead and _reads_little(module)]
    if not heads:
        return
    flow = watch_detector(detector)
    for head in heads:
        if len(flow.calls[head]) != 1:
            continue
        levels = flow.calls[head][0][0]
        conv = flow.source(levels[0], read_within=head)
        if len(levels) > 1 and type(conv) is nn.Conv2d and _is_plain_3x3(conv):
            replace_modules(detector, {conv: nn.Identity(), head: DeferredOutputConv(head, conv)})


def _reads_little(head: SparseHead) -> bool:
    return head.options.width >= LEAST_WIDTH_TO_DEFER and head.towers[0].fusion != "printed"


def _is_plain_3x3(conv: nn.Conv2d) -> bool:
    form = conv.kernel_size, conv.stride, conv.padding, conv.padding_mode, conv.dilation, conv.groups
    is_3x3 = form == ((3, 3), (1, 1), (1, 1), "zeros", (1, 1), 1)
    return is_3x3 and conv.bias is not None and conv.in_channels == conv.out_channels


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
