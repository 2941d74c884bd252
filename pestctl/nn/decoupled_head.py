"""YOLOX's head: for each level its own class branch and its own box branch, which also predicts objectness."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pestctl.nn.blocks import Conv, conv3x3
from pestctl.nn.grid import flatten_levels, to_map
from pestctl.nn.losses import prior_logit

_REACH = 2  # cells that the class branch sees to each side


class Predictions(NamedTuple):
    """At every position, in float32."""

    logits: Tensor  # [B, P, classes]
    objectness: Tensor  # [B, P] logits
    boxes: Tensor  # [B, P, 4] still coded


class DecoupledHead(nn.Module):
    """Members have their official names."""

    def __init__(self, channels: Sequence[int], width: int, classes: int, depthwise: bool) -> None:
        super().__init__()
        self.classes = classes

        def branch() -> nn.Module:
            return nn.Sequential(conv3x3(width, width, depthwise), conv3x3(width, width, depthwise))

        self.stems = nn.ModuleList(Conv(inputs, width) for inputs in channels)
        self.cls_convs = nn.ModuleList(branch() for _ in channels)
        self.reg_convs = nn.ModuleList(branch() for _ in channels)
        self.cls_preds = nn.ModuleList(nn.Conv2d(width, classes, 1) for _ in channels)
        self.obj_preds = nn.ModuleList(nn.Conv2d(width, 1, 1) for _ in channels)
        self.reg_preds = nn.ModuleList(nn.Conv2d(width, 4, 1) for _ in channels)
        for predictor in (*self.cls_preds, *self.obj_preds):
            nn.init.constant_(predictor.get_parameter("bias"), prior_logit())

    def forward(self, levels: Sequence[Tensor], floor: Tensor | None = None) -> Predictions:
        """With a `floor`, the class logits are right only where the objectness reaches it."""
        logits, objectness, boxes = [], [], []
        for i, level in enumerate(levels):
            stem = self.stems[i](level)
            box_features = self.reg_convs[i](stem)
            objectness.append(self.obj_preds[i](box_features))
            boxes.append(self.reg_preds[i](box_features))
            if floor is None:
                logits.append(self._name(i, stem))
            else:
                logits.append(self._name_where(i, stem, objectness[-1][:, 0].float().sigmoid() >= floor))
        return Predictions(
            flatten_levels(logits).float(), flatten_levels(objectness).float()[..., 0], flatten_levels(boxes).float()
        )

    def _name(self, level: int, stem: Tensor) -> Tensor:
        return self.cls_preds[level](self.cls_convs[level](stem))

    def _name_where(self, level: int, stem: Tensor, wanted: Tensor) -> Tensor:
        """The class branch on the smallest window that decides the `wanted` cells [B, H, W], and zero elsewhere."""
        images, height, width = wanted.shape
        logits = to_map(torch.zeros(images, height * width, self.classes, device=stem.device), height, width)
        if len(cells := wanted.any(0).nonzero()):
            (top, left), (bottom, right) = (cells.amin(0) - _REACH).clamp(min=0), cells.amax(0) + _REACH + 1
            logits[:, :, top:bottom, left:right] = self._name(level, stem[:, :, top:bottom, left:right])
        return logits
