"""timm networks as backbones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn

from pestctl.errors import PestError, suggestion
from pestctl.nn.pretrained import fetch_weights, read_weights


class Features(NamedTuple):
    """What a backbone gives."""

    levels: list[Tensor]  # each [B, C, H, W], finest first
    summary: Tensor  # [B, C] of the whole image, as wide as the last level


class Normalise(nn.Module):
    """[B, H, W, 3] uint8 -> [B, 3, H, W]. `mean` and `std` are of pixels from 0 to 1."""

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("scale", 1 / (255 * torch.tensor(std)), persistent=False)
        self.register_buffer("shift", -torch.tensor(mean) / torch.tensor(std), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        # Whole rows at a time: arithmetic along an axis of 3 is not vectorised, and takes ten times as long.
        width, rows = images.shape[2], images.flatten(2).to(self.scale.dtype)
        rows = torch.addcmul(self.shift.repeat(width), rows, self.scale.repeat(width))
        return rows.reshape(images.shape).permute(0, 3, 1, 2)


class TimmBackbone(nn.Module):
    """Takes [B, H, W, 3] uint8 RGB and normalises it as the network's pretraining did."""

    net: Any
    channels: list[int]  # of each level

    def __init__(self, name: str, **arguments: Any) -> None:
        super().__init__()
        # Checking the name also keeps a checkpoint from pointing timm at a hub repository or a folder.
        if not timm.is_model(name):
            raise PestError(f'Unknown backbone "{name}". {suggestion(name, timm.list_models())[:200]}', usage=True)
        self.name, self.arguments = name, arguments
        self.net = self.create()
        self.normalise = Normalise(self.net.pretrained_cfg["mean"], self.net.pretrained_cfg["std"])

    def create(self) -> nn.Module:
        try:
            return timm.create_model(self.name, **self.arguments)
        except (RuntimeError, TypeError) as error:
            raise PestError(f'The backbone "{self.name}" does not suit this model: {error}', usage=True) from error

    def load_pretrained(self, source: bool | str = True) -> bool:
        """Load a file, or for True the weights that timm names on the Hugging Face hub. For False, nothing."""
        if source:
            repository = self.net.pretrained_cfg.get("hf_hub_id") or f"timm/{self.name}"
            file = fetch_weights(repository) if source is True else source
            self.net.load_state_dict(read_weights(file, self.name, self.arguments, self.net.state_dict()))
        return bool(source)


class PyramidBackbone(TimmBackbone):
    """The features of a convolutional network at those of `strides` that it has."""

    def __init__(self, name: str, strides: Sequence[int], frozen_stride: int = 0, frozen_norm: bool = False) -> None:
        super().__init__(name)
        stages = {
            stage["reduction"]: (index, stage) for index, stage in enumerate(getattr(self.net, "feature_info", []))
        }
        self.strides = [stride for stride in strides if stride <= 32]
        if not (self.strides and hasattr(self.net, "forward_intermediates") and set(self.strides) <= set(stages)):
            raise PestError(f'The backbone "{name}" has no feature pyramid at strides {list(strides)}.', usage=True)
        self.indices = [stages[stride][0] for stride in self.strides]
        self.channels = [stages[stride][1]["num_chs"] for stride in self.strides]
        self.net.prune_intermediate_layers(self.indices, prune_norm=True, prune_head=True)
        if early := [stage["module"] for stride, (_, stage) in stages.items() if stride <= frozen_stride]:
            self._freeze_through(early[-1])
        for module in self.modules():
            if frozen_norm and isinstance(module, nn.BatchNorm2d):
                module.requires_grad_(False)

    def _freeze_through(self, last: str) -> None:
        for name, module in self.net.named_modules():
            for parameter in module.parameters(recurse=name == last):
                parameter.requires_grad_(False)
            if name == last:
                return

    def forward(self, images: Tensor) -> Features:
        levels = self.net.forward_intermediates(self.normalise(images), self.indices, intermediates_only=True)
        return Features(levels, levels[-1].mean((2, 3)))
