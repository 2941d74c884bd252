"""CSPDarknet, the backbone of YOLOX."""

from typing import Literal

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from pestctl.models.yolox.blocks import CSP, SPP, Conv, conv3x3
from pestctl.nn.backbone import Normalise

# bgr: blue first, 0 to 255, as official weights since August 2021 expect. imagenet: normalised RGB, as older ones do.
InputConvention = Literal["bgr", "imagenet"]


class Focus(nn.Module):
    """[B, H, W, 3] uint8 RGB -> [B, channels, H/2, W/2], by stacking each 2×2 block of pixels and convolving."""

    def __init__(self, channels: int, convention: InputConvention) -> None:
        super().__init__()
        self.convention = convention
        self.conv = Conv(12, channels, 3)
        self.normalise = Normalise(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.float().flip(3) if self.convention == "bgr" else self.normalise(images).permute(0, 2, 3, 1)
        # Down before across, unlike pixel_unshuffle: official weights depend on this order.
        stacked = torch.cat([pixels[:, row::2, column::2] for column in (0, 1) for row in (0, 1)], 3)
        return self.conv(stacked.permute(0, 3, 1, 2))


class CSPDarknet(nn.Module):
    """Gives features at strides 4, 8, 16 and 32, with `channels` channels."""

    def __init__(self, channels: list[int], repeats: int, depthwise: bool, convention: InputConvention) -> None:
        super().__init__()
        self.channels = channels
        self.stem = Focus(channels[0] // 2, convention)
        self.stages = nn.ModuleList()
        for width, count in zip(channels, (repeats, 3 * repeats, 3 * repeats, repeats), strict=True):
            is_last = width == channels[-1]
            stage = nn.Sequential(conv3x3(width // 2, width, depthwise, stride=2))
            if is_last:
                stage.append(SPP(width))
            self.stages.append(stage.append(CSP(width, width, count, depthwise, shortcut=not is_last)))

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]
