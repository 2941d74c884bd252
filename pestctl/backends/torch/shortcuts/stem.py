"""A backbone's first layers on a large photo, a band of rows at a time.

Their maps are the largest of all. A band's stay in the processor's cache, and are small enough for malloc to reuse.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from pestctl.backends.torch.dataflow import Dataflow
from pestctl.nn.backbone import PyramidBackbone

BAND_PIXELS = 2**18
STEM_STRIDE = 4


class ChannelsFirst(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2)


class BandedStem(nn.Module):
    """`layers` take [B, H, W, 3] uint8. They shrink it by `stride`, and read up to `reach` rows to each side."""

    def __init__(self, layers: Sequence[nn.Module], stride: int, reach: int) -> None:
        super().__init__()
        self.layers, self.stride, self.rim = nn.Sequential(*layers), stride, ceil(reach / stride) * stride

    def forward(self, pixels: Tensor) -> Tensor:
        images, stride = pixels.permute(0, 2, 3, 1), self.stride
        height = images.shape[1]
        rows = max(ceil(height / ceil(images.numel() / 3 / BAND_PIXELS) / stride) * stride, 8 * self.rim)
        bands = []
        for top in range(0, height, rows):
            above = min(top, self.rim)
            maps = self.layers(images[:, top - above : top + rows + self.rim])
            bands.append(maps.permute(0, 2, 3, 1)[:, above // stride : (above + rows) // stride])
        return (torch.cat(bands, 1) if bands[1:] else bands[0]).permute(0, 3, 1, 2)


def banded_stem(
    backbone: PyramidBackbone, flow: Dataflow, fused: Mapping[nn.Module, nn.Module]
) -> dict[nn.Module, nn.Module]:
    """Replacements for a backbone whose modules, as `flow` saw them, have become their values in `fused`."""
    layers, stride, reach = [], 1, 0
    seen: Any = backbone.normalise
    while stride < STEM_STRIDE and (seen := flow.sole_reader(seen)):
        layer = fused.get(seen, seen)
        if type(fused.get(layer, layer)) is nn.Identity:
            continue
        if not (window := _window(seen)):
            break
        layers.append(layer)
        stride, reach = stride * window[0], reach + stride * window[1]
    if not layers:
        return {}
    stem = BandedStem([backbone.normalise, *layers], stride, reach)
    return {layer: nn.Identity() for layer in layers} | {backbone.normalise: ChannelsFirst(), layers[0]: stem}


def _window(layer: Any) -> tuple[int, int] | None:
    """The stride and the padding, down the rows, of a layer that slides a centred window."""
    is_conv = type(layer) is nn.Conv2d and layer.padding_mode == "zeros"
    if not (is_conv or (type(layer) is nn.MaxPool2d and not layer.ceil_mode)) or isinstance(layer.padding, str):
        return None
    forms = layer.kernel_size, layer.stride, layer.padding, layer.dilation
    size, stride, padding, dilation = (form if isinstance(form, int) else form[0] for form in forms)
    return (stride, padding) if (size, dilation) == (2 * padding + 1, 1) else None
