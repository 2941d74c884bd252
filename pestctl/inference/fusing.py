"""Rewrites that make a detector faster at inference and leave its results the same, up to rounding."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from pestctl.inference.dataflow import Dataflow
from pestctl.inference.hardware import Hardware
from pestctl.models.detector import Detector

_ONEDNN_ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.SiLU: "swish", nn.Hardswish: "hardswish"}
_CALLS_BEFORE_PACKING = 3


class PackedConv(nn.Module):
    """A convolution and its activation, which become one oneDNN call for an input shape that keeps coming.

    oneDNN lays plain weights out afresh at every call, in a way that depends on the shape. Packing does that once.
    Other shapes take the plain path: converting from one packed layout to another is many times slower.
    """

    def __init__(self, conv: nn.Conv2d, activation: nn.Module | None) -> None:
        super().__init__()
        self.conv, self.activation = conv, activation or nn.Identity()
        # The sparse engine reads these.
        self.weight, self.bias = conv.weight, conv.bias
        self.in_channels, self.kernel_size = conv.in_channels, conv.kernel_size
        self._geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self._epilogue = _ONEDNN_ACTIVATIONS.get(type(activation), "none")
        self._shapes: deque[torch.Size] = deque(maxlen=_CALLS_BEFORE_PACKING)
        self.packed: dict[torch.Size, Tensor] = {}  # one entry at most

    def forward(self, x: Tensor) -> Tensor:
        self._shapes.append(shape := x.shape)
        if (weight := self.packed.get(shape)) is None:
            if self._shapes.count(shape) < _CALLS_BEFORE_PACKING:
                return self.activation(self.conv(x))
            weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self._geometry, shape)
            self.packed = {shape: weight}
        x = x.to(weight.dtype).contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(x, weight, self.bias, *self._geometry, self._epilogue, [], "")


def fuse(detector: Detector, hardware: Hardware) -> None:
    """Rewrite, in place, a detector that is in evaluation mode and on the hardware's device."""
    blank = torch.zeros(1, detector.stride, detector.stride, 3, dtype=torch.uint8, device=hardware.device)
    with torch.no_grad(), hardware.autocast():
        flow = Dataflow(detector, blank, torch.tensor(1.0, device=hardware.device))
    norms: dict[nn.Module, nn.Module] = {}
    kernels: dict[nn.Module, nn.Module] = {}
    for layer in [module for module in detector.modules() if type(module) in (nn.Conv2d, nn.Linear)]:
        after = flow.follower(layer)
        if after is not None and type(layer) is nn.Conv2d and _is_foldable(after):
            norms[after] = _fold(layer, after)
            after = flow.follower(after)
        if not flow.ran_in_float32(layer):  # autocast would otherwise convert these weights at every call
            layer.to(hardware.dtype)
        layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if type(layer) is nn.Conv2d and _is_packable(layer, hardware):
            activation = after if type(after) in _ONEDNN_ACTIVATIONS else None
            kernels[layer] = PackedConv(layer, activation)
            if activation:
                kernels[activation] = nn.Identity()
    _replace(detector, norms)
    _replace(detector, kernels)


def _is_foldable(norm: nn.Module) -> bool:
    return type(norm) in (nn.BatchNorm2d, BatchNormAct2d) and norm.running_mean is not None


def _fold(conv: nn.Conv2d, norm: Any) -> nn.Module:
    """Move a BatchNorm's scale and shift into the convolution before it, and return what is left of it."""
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()


def _is_packable(conv: nn.Conv2d, hardware: Hardware) -> bool:
    # oneDNN on Arm is another library underneath, with other layouts.
    if hardware.device.type != "cpu" or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    if not torch.backends.mkldnn.is_available() or conv.padding_mode != "zeros" or isinstance(conv.padding, str):
        return False
    dtype = conv.weight.dtype
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _replace(model: nn.Module, replacements: Mapping[nn.Module, nn.Module]) -> None:
    for parent in list(model.modules()):
        for name, child in parent._modules.items():  # named_children would skip a child's second name
            if child is not None and child in replacements:
                parent._modules[name] = replacements[child]
