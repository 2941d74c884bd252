"""Rewrites that make a detector faster at inference and leave its results the same, up to rounding."""

from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from pestctl.backends.torch import onednn
from pestctl.backends.torch.dataflow import replace_modules, watch_detector
from pestctl.backends.torch.shortcuts.bottleneck import FusedBottleneck
from pestctl.backends.torch.shortcuts.class_window import window_class_branch
from pestctl.backends.torch.shortcuts.deferred_conv import defer_output_conv
from pestctl.backends.torch.shortcuts.level_norm import FixedLevelNorm
from pestctl.backends.torch.shortcuts.stem import banded_stem
from pestctl.backends.torch.shortcuts.transformer import fuse_transformers
from pestctl.hardware import Hardware
from pestctl.models.detector import Detector
from pestctl.nn.backbone import PyramidBackbone
from pestctl.nn.norms import LevelNorm


def optimise(detector: Detector, hardware: Hardware) -> None:
    """Rewrite, in place, a detector that is in evaluation mode and on the hardware's device."""
    on_cpu = hardware.device.type == "cpu"  # a GPU would lose more by the shortcuts' host waits than it gained
    if on_cpu:
        defer_output_conv(detector)
    fuse_layers(detector, hardware)
    fuse_transformers(detector, hardware)
    if on_cpu:
        window_class_branch(detector)


def fuse_layers(detector: Detector, hardware: Hardware) -> None:
    """Fold BatchNorm and activations into their convolutions, and store weights as the device wants them."""
    with hardware.autocast():
        flow = watch_detector(detector, hardware.device)
    norms: dict[nn.Module, nn.Module] = {}
    kernels: dict[nn.Module, nn.Module] = {}
    for layer in [module for module in detector.modules() if type(module) in (nn.Conv2d, nn.Linear)]:
        if layer._forward_hooks or layer._forward_pre_hooks:  # a replacement would not run them
            continue
        after = flow.follower(layer)
        if after is not None and type(layer) is nn.Conv2d and _is_foldable(after):
            norms[after] = _fold(layer, after)
            after = flow.follower(after)
        if not flow.ran_in_float32(layer):  # autocast would otherwise convert these weights at every call
            layer.to(hardware.dtype)
        layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if type(layer) is nn.Conv2d and onednn.can_pack(layer):
            activation = after if type(after) in onednn.ACTIVATIONS else None
            kernels[layer] = onednn.PackedConv(layer, activation)
            if activation:
                kernels[activation] = nn.Identity()
    fixed = {norm: FixedLevelNorm(norm) for norm in detector.modules() if type(norm) is LevelNorm}
    for replacements in (fixed, norms, kernels):
        replace_modules(detector, replacements)  # type: ignore[arg-type]
    if hardware.device.type == "cpu":
        for backbone in [module for module in detector.modules() if type(module) is PyramidBackbone]:
            if (first := flow.sole_reader(backbone.normalise)) in kernels and not flow.ran_in_float32(first):
                backbone.normalise.to(hardware.dtype)  # that convolution would round the pixels anyway
            replace_modules(backbone, banded_stem(backbone, flow, norms | kernels))
    blocks = filter(FusedBottleneck.suits, detector.modules())
    replace_modules(detector, {block: FusedBottleneck(block) for block in blocks})


def _is_foldable(norm: nn.Module) -> bool:
    return type(norm) in (nn.BatchNorm2d, BatchNormAct2d) and norm.running_mean is not None


def _fold(conv: nn.Conv2d, norm: Any) -> nn.Module:
    """Move a BatchNorm's scale and shift into the convolution before it, and return what is left of it."""
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
