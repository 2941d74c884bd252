"""ASCBF's masks, carried back into the neck."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pestctl.backends.torch.dataflow import replace_modules, watch_detector
from pestctl.models.detector import Detector
from pestctl.nn.grid import Grid, flatten_levels
from pestctl.nn.head import Computed
from pestctl.nn.sparse.amms import dilate
from pestctl.nn.sparse.head import SparseHead, local_heads
from pestctl.nn.sparse.sites import Sites, as_matrix

LEAST_WIDTH_TO_DEFER = 256  # a narrower convolution costs too little more than the masks and a second table


class DeferredOutputConv(nn.Module):
    """A sparse head that runs the finest level's last 3x3 convolution itself, only where its towers read.

    In an FPN that convolution is most of the arithmetic.
    """

    def __init__(self, head: SparseHead, conv: nn.Conv2d) -> None:
        super().__init__()
        self.head, self.conv, self.first_gate = head, conv, through_both(conv, head.gate)

    def forward(self, levels: Sequence[Tensor], grid: Grid) -> tuple[Tensor, ...]:
        logits = flatten_levels([self.first_gate(levels[0]), *map(self.head.gate, levels[1:])])
        return flatten_levels(levels), self.head.threshold(logits, grid).masks

    def compute(self, scanned: Sequence[Tensor], grid: Grid) -> Computed:
        features, masks = scanned
        is_read = dilate(masks[..., -1:], 1, grid)[..., 0] > 0.5  # the last mask holds the others
        sites = Sites(is_read & (grid.levels == 0), grid)
        rows = sites.convolve(self.conv, *sites.gather(features)).to(features.dtype)
        finished = features.flatten(0, 1).index_put((sites.index,), rows).reshape(features.shape)
        return self.head.compute((finished, masks), grid)


def through_both(wide: nn.Conv2d, narrow: nn.Conv2d) -> nn.Module:
    """`narrow` after `wide`, for two 3x3 convolutions with biases, without computing the channels between them.

    Each of `narrow`'s nine taps is a 1x1 convolution, which merges into `wide`; the taps are then shifted and added.
    Merging both into one 5x5 convolution would be wrong at the rim, where `narrow` reads zeros.
    """
    assert wide.bias is not None and narrow.bias is not None
    taps = narrow.weight.permute(0, 2, 3, 1).flatten(0, 2)  # [9 O, C]
    merged = (taps @ as_matrix(wide.weight)).reshape(-1, 3, 3, wide.in_channels)
    shifts = torch.eye(9, device=taps.device).reshape(1, 9, 3, 3).repeat(len(narrow.weight), 1, 1, 1)
    per_tap = _conv_with(merged.permute(0, 3, 1, 2), (taps * wide.bias).sum(1), groups=1)
    return nn.Sequential(per_tap, _conv_with(shifts, narrow.bias, groups=len(shifts)))


def _conv_with(weight: Tensor, bias: Tensor, groups: int) -> nn.Conv2d:
    conv = nn.Conv2d(weight.shape[1] * groups, len(weight), 3, padding=1, groups=groups, device="meta")
    conv.weight, conv.bias = (nn.Parameter(part.contiguous(), requires_grad=False) for part in (weight, bias))
    return conv


def defer_output_conv(detector: Detector) -> None:
    """In place, for a detector on a CPU in evaluation mode, if a trial pass shows that it changes no result.

    That is so for any neck whose finest level comes from a 3x3 convolution and goes to the head alone.
    """
    heads = [head for head in local_heads(detector) if head.options.width >= LEAST_WIDTH_TO_DEFER]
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


def _is_plain_3x3(conv: nn.Conv2d) -> bool:
    form = conv.kernel_size, conv.stride, conv.padding, conv.padding_mode, conv.dilation, conv.groups
    is_3x3 = form == ((3, 3), (1, 1), (1, 1), "zeros", (1, 1), 1)
    return is_3x3 and conv.bias is not None and conv.in_channels == conv.out_channels
