"""timm networks as backbones, and where their pretrained weights come from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from torch import Tensor, nn

from pestctl.errors import PestError, suggestion

_HUB_FILE = "model.safetensors"


class TimmBackbone(nn.Module):
    """Takes [B, H, W, 3] uint8 RGB and normalises it as the network's pretraining did."""

    mean: Tensor
    std: Tensor
    net: Any

    def __init__(self, name: str, **arguments: Any) -> None:
        super().__init__()
        # Checking the name also keeps a checkpoint from pointing timm at a hub repository or a folder.
        if not timm.is_model(name):
            raise PestError(f'Unknown backbone "{name}". {suggestion(name, timm.list_models())[:200]}', usage=True)
        self.name, self.arguments = name, arguments
        try:
            net: Any = timm.create_model(name, **arguments)
        except (RuntimeError, TypeError) as error:
            raise PestError(f'The backbone "{name}" does not suit this model: {error}', usage=True) from error
        self.net = net
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(net.pretrained_cfg[statistic]) * 255, persistent=False)

    def normalise(self, images: Tensor) -> Tensor:
        # Whole rows at a time: arithmetic along an axis of 3 is not vectorised, and takes ten times as long.
        width = images.shape[2]
        rows = images.flatten(2).float().sub_(self.mean.repeat(width)).div_(self.std.repeat(width))
        return rows.reshape(images.shape).permute(0, 3, 1, 2)

    def load_pretrained(self, file: str | None) -> None:
        """Load `file`, or else the weights that timm names on the Hugging Face hub."""
        source = file or self._fetch()
        if not Path(source).is_file():
            raise PestError(f'model.pretrained: there is no file "{source}". Give true, false or a weights file.')
        try:
            whole = timm.create_model(self.name, True, pretrained_cfg_overlay={"file": source}, **self.arguments)
        except Exception as error:  # each file format fails in its own way
            raise PestError(f"{source}: not weights of {self.name} ({str(error).splitlines()[0]})") from error
        weights = whole.state_dict()
        self.net.load_state_dict({key: weights[key] for key in self.net.state_dict()})

    def _fetch(self) -> str:
        repository = self.net.pretrained_cfg.get("hf_hub_id") or f"timm/{self.name}"
        if isinstance(cached := try_to_load_from_cache(repository, _HUB_FILE), str):
            return cached
        try:
            get_hf_file_metadata(hf_hub_url(repository, _HUB_FILE), timeout=10)  # fails at once; the download retries
            return hf_hub_download(repository, _HUB_FILE)
        except Exception as error:
            raise PestError(
                f"Cannot fetch the pretrained weights of {self.name} ({type(error).__name__}). Download {_HUB_FILE} "
                f"from huggingface.co/{repository} on another machine and pass --set model.pretrained=FILE."
            ) from error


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
        self.channels: list[int] = [stages[stride][1]["num_chs"] for stride in self.strides]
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

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.net.forward_intermediates(self.normalise(images), self.indices, intermediates_only=True)
