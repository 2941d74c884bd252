"""Convolutions on oneDNN's own weight layouts. Every call to a private torch.ops.mkldnn operator is in this file."""

import ctypes
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.SiLU: "swish", nn.Hardswish: "hardswish"}
_MOST_LAYOUTS, _MOST_SHAPES = 2, 1024  # kept for each convolution


class PackedConv(nn.Module):
    """A convolution and its activation as one oneDNN call, on weights that are already in oneDNN's layout.

    That layout depends on the input's shape, and converting from one to another is many times slower than starting
    from plain weights. So each new shape packs once, and shapes that turn out to have one layout share one copy.
    """

    def __init__(self, conv: nn.Conv2d, activation: nn.Module | None) -> None:
        super().__init__()
        # The sparse engine reads these.
        self.weight, self.bias = conv.weight, conv.bias
        self.in_channels, self.kernel_size = conv.in_channels, conv.kernel_size
        self._geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self._epilogue = ACTIVATIONS.get(type(activation), "none")
        self.by_shape: dict[torch.Size, Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}

    def forward(self, x: Tensor) -> Tensor:
        x, weight = self._operands(x)
        return torch.ops.mkldnn._convolution_pointwise(x, weight, self.bias, *self._geometry, self._epilogue, [], "")

    def add_and_rectify(self, x: Tensor, shortcut: Tensor) -> Tensor:
        """ReLU(convolution + `shortcut`), in the same one call."""
        x, weight = self._operands(x)
        shortcut = shortcut.to(x.dtype).contiguous(memory_format=torch.channels_last)
        convolve = torch.ops.mkldnn._convolution_pointwise.binary
        return convolve(x, shortcut, weight, self.bias, *self._geometry, "add", None, "relu", [], None)

    def _operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if (weight := self.by_shape.get(x.shape)) is None:
            weight = self._pack(x.shape)
        return x.to(weight.dtype).contiguous(memory_format=torch.channels_last), weight

    def _pack(self, shape: torch.Size) -> Tensor:
        onednn = torch.ops.mkldnn
        weight = onednn._reorder_convolution_weight(self.weight, *self._geometry, shape)
        # torch does not name the layout, but the order of the first weights shows it. A mistake would cost only time.
        layout = ctypes.string_at(onednn.data_ptr(weight), min(onednn._nbytes(weight), 4096))
        if len(self._by_layout) < _MOST_LAYOUTS:
            self._by_layout.setdefault(layout, weight)
        if layout in self._by_layout and len(self.by_shape) < _MOST_SHAPES:
            weight = self.by_shape[shape] = self._by_layout[layout]
        return weight


def can_pack(conv: nn.Conv2d) -> bool:
    is_plain = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return is_plain and conv.weight.is_cpu and packing_works(conv.weight.dtype)


@cache
def packing_works(dtype: torch.dtype) -> bool:
    """Whether this torch and this processor give a plain layer's result with `PackedConv`, tried on a small one."""
    # oneDNN on Arm is another library underneath, with other layouts.
    if dtype not in (torch.float32, torch.bfloat16) or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    conv = nn.Conv2d(8, 8, 3, padding=1, device="meta")
    weight, bias, maps = (torch.arange(count).sin().to(dtype) for count in (8 * 8 * 9, 8, 8 * 16))
    conv.weight, conv.bias = nn.Parameter(weight.view(8, 8, 3, 3), False), nn.Parameter(bias, False)
    maps = maps.view(1, 8, 4, 4)
    plain = F.conv2d(maps.float(), conv.weight.float(), bias.float(), padding=1)
    try:
        pairs = [(PackedConv(conv, kind())(maps), kind()(plain)) for kind in ACTIVATIONS]
        pairs.append((PackedConv(conv, None).add_and_rectify(maps, maps), (plain + maps).relu()))
        return all(torch.allclose(packed.float(), expected, rtol=0.02, atol=0.02) for packed, expected in pairs)
    except (AttributeError, RuntimeError, TypeError):  # an operator is gone, or takes other arguments or types
        return False
