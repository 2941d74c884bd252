"""A frozen ViT at inference."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from pestctl.backends.torch import onednn
from pestctl.backends.torch.dataflow import replace_modules
from pestctl.hardware import Hardware
from pestctl.nn.vit import FrozenViT

MOST_TOKEN_PAIRS = 2**22  # in a batch


class ProductAttention(nn.Module):
    """timm's attention as two matrix products, while the scores between them are few enough to keep.

    In bf16 on a CPU, torch's fused attention takes twice as long.
    """

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.fused, self.plain = attention, copy.copy(attention)
        self.plain.fused_attn = False

    def forward(self, tokens: Tensor, *others: Any, **named: Any) -> Tensor:
        pairs = tokens.shape[0] * tokens.shape[1] ** 2
        return (self.plain if pairs <= MOST_TOKEN_PAIRS else self.fused)(tokens, *others, **named)


def fuse_transformers(model: nn.Module, hardware: Hardware) -> None:
    """In place, for a model on the hardware's device. Autocast would otherwise convert the weights at every call."""
    for vit in [module for module in model.modules() if isinstance(module, FrozenViT)]:
        for layer in vit.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(hardware.dtype)
        if hardware.device.type != "cpu":
            continue
        if onednn.packing_works(hardware.dtype):
            linears = [layer for layer in vit.modules() if type(layer) is nn.Linear]
            replace_modules(vit, {layer: onednn.PackedLinear(layer.weight, layer.bias) for layer in linears})
        if hardware.dtype == torch.bfloat16:
            attentions = [layer for layer in vit.modules() if getattr(layer, "fused_attn", False)]
            replace_modules(vit, {layer: ProductAttention(layer) for layer in attentions})


def for_inference(model: Any, hardware: Hardware) -> Any:
    """A copy on the device, with its ViTs fused."""
    model = copy.deepcopy(model).eval().to(hardware.device)
    fuse_transformers(model, hardware)
    return model
