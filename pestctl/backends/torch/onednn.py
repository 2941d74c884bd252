"""Layers on oneDNN's own weight layouts. Every call to a private torch.ops.mkldnn operator is in this file."""

import ctypes
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.nn.sparse.sites import as_matrix

ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.SiLU: "swish", nn.Hardswish: "hardswish"}
_MOST_LAYOUTS, _MOST_SHAPES = 2, 1024  # kept for each convolution
_LEAST_ROWS = 16  # of a block
_CHEAP_MACS = 40_000_000  # a smaller product takes less time than a second call


class PackedLinear(nn.Module):
    """A linear layer on weights that are already in oneDNN's layout."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias  # some of timm's attentions read these
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), None)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows.to(self.weight.dtype), self._packed, self.bias, "none", [], "")

    def in_blocks(self, rows: Tensor) -> Tensor:
        """For [N, K] rows whose number changes from photo to photo.

        oneDNN compiles a kernel for each new shape, which takes longer than the product, and leaves it scattered
        through the heap. So the rows go in blocks of powers of two.
        """
        count, width = rows.shape
        size = max(1 << (count - 1).bit_length(), _LEAST_ROWS)
        if size == _LEAST_ROWS or size * self.weight.numel() < _CHEAP_MACS:
            return self(torch.cat([rows, rows.new_zeros(size - count, width)]))[:count]
        return torch.cat([self(rows[: size // 2]), self.in_blocks(rows[size // 2 :])])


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
        self._linear: PackedLinear | None = None

    def forward(self, x: Tensor) -> Tensor:
        x, weight = self._operands(x)
        return torch.ops.mkldnn._convolution_pointwise(x, weight, self.bias, *self._geometry, self._epilogue, [], "")

    def add_and_rectify(self, x: Tensor, shortcut: Tensor) -> Tensor:
        """ReLU(convolution + `shortcut`), in the same one call."""
        x, weight = self._operands(x)
        shortcut = shortcut.to(x.dtype).contiguous(memory_format=torch.channels_last)
        convolve = torch.ops.mkldnn._convolution_pointwise.binary
        return convolve(x, shortcut, weight, self.bias, *self._geometry, "add", None, "relu", [], None)

    def on_patches(self, patches: Tensor) -> Tensor:
        """For the sparse engine: [..., k * k * C] -> [..., O]."""
        if self._linear is None:
            self._linear = PackedLinear(as_matrix(self.weight), self.bias)
        return self._linear.in_blocks(patches.flatten(0, -2)).unflatten(0, patches.shape[:-1])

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
    """Whether this torch and this processor give a plain layer's result when it is packed, tried on small ones."""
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
        patches = F.unfold(maps, 3, padding=1).view(8, 9, 16).permute(2, 1, 0).flatten(1)
        pairs.append((PackedConv(conv, None).on_patches(patches), plain.view(8, 16).T))
        return all(torch.allclose(packed.float(), expected, rtol=0.02, atol=0.02) for packed, expected in pairs)
    except (AttributeError, RuntimeError, TypeError):  # an operator is gone, or takes other arguments or types
        return False
