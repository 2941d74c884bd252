"""YOLOX's head: for each level its own class branch and its own box branch, which also predicts objectness."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from pestctl.nn.blocks import Conv, conv3x3
from pestctl.nn.grid import flatten_levels
from pestctl.nn.losses import prior_logit


class Predictions(NamedTuple):
    """At every position, in float32."""

    logits: Tensor  # [B, P, classes]
    objectness: Tensor  # [B, P] logits
    boxes: Tensor  # [B, P, 4] still coded


class DecoupledHead(nn.Module):
    """Members have their official names."""

    def __init__(self, channels: Sequence[int], width: int, classes: int, depthwise: bool) -> None:
        super().__init__()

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

    def forward(self, levels: Sequence[Tensor]) -> Predictions:
        logits, objectness, boxes = [], [], []
        for i, level in enumerate(levels):
            stem = self.stems[i](level)
            logits.append(self.cls_preds[i](self.cls_convs[i](stem)))
            box_features = self.reg_convs[i](stem)
            objectness.append(self.obj_preds[i](box_features))
            boxes.append(self.reg_preds[i](box_features))
        return Predictions(
            flatten_levels(logits).float(), flatten_levels(objectness).float()[..., 0], flatten_levels(boxes).float()
        )
