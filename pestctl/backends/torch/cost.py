"""Counting the arithmetic of a Detector."""

import copy
import warnings
from math import prod
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from pestctl.backends.cost import Work
from pestctl.backends.torch.shortcuts.deferred_conv import defer_output_conv
from pestctl.models.detector import Detector
from pestctl.structures import Array

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import thop

_WEIGHTED_LAYERS = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.Linear)


def _attention_flops(query: torch.Size, key: torch.Size, value: torch.Size, *_: Any, **__: Any) -> int:
    """Shapes are [B, heads, tokens, C]. torch has this formula for its GPU kernels only."""
    return 2 * prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


class TorchCounter:
    """Counts on its own unfused copy: fused kernels are invisible to the counter, and thop leaves buffers behind."""

    def __init__(self, detector: Detector, floor: float, device: torch.device | str = "cpu") -> None:
        self.params = sum(parameter.numel() for parameter in detector.parameters())
        self._detector = copy.deepcopy(detector).eval().requires_grad_(False)
        self._detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._floor = torch.tensor(floor, device=device)
        if self._floor.is_cpu:
            defer_output_conv(self._detector)

    def work(self, pixels: Array) -> Work:
        """Of one [H, W, 3] input."""
        return self.work_and_thop(pixels)[0]

    def work_and_thop(self, pixels: Array) -> tuple[Work, float]:
        """Also thop's count, which adds normalisation, pooling and upsampling layers.

        thop sees a layer only when its module is called, which a sparse layer's never is. So it counts the
        additions alone, and convolutions and products are taken from what ran; for dense layers the two agree.
        """
        formulas = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops}
        inputs = torch.tensor(pixels[None], device=self._floor.device), self._floor
        found: list[Any] = []
        with (
            self._detector.register_forward_hook(lambda _, __, candidates: found.append(candidates)),
            FlopCounterMode(display=False, custom_mapping=formulas) as counter,
            warnings.catch_warnings(action="ignore"),
        ):
            additions, _ = thop.profile(self._detector, inputs, dict.fromkeys(_WEIGHTED_LAYERS, lambda *_: None), False)
        macs = counter.get_total_flops() // 2
        strides, counts = getattr(found[0], "active", None) or ((), torch.zeros(2, 0, dtype=torch.int64))
        return Work(macs, counts.cpu().numpy(), strides), macs + additions
