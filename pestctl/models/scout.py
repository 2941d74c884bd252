"""The scout models: anchor-free detectors made to learn from a few hundred photos in minutes.

A position predicts a box, how well that box fits an insect, and which species it is. The score joins the last two, so
the species are learnt against each other by a softmax, and the background by one output for all.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.models.detector import Batch, Candidates, Level
from pestctl.models.pyramid import PyramidDetector, PyramidOptions
from pestctl.models.scout_assigner import assign
from pestctl.nn.backbone import TimmBackbone
from pestctl.nn.boxes import decode_distances, giou_loss, ious
from pestctl.nn.fpn import FPN, ExtraLevels
from pestctl.nn.grid import Grid
from pestctl.nn.head import Maps, Outputs
from pestctl.nn.losses import normaliser, quality_focal_loss
from pestctl.nn.tower import Norm
from pestctl.nn.vit import FrozenViT
from pestctl.recipe import Share

BOX_WEIGHT, LABEL_SMOOTHING = 2, 0.1
SPECIES_POWER = 0.25  # a clear insect of doubtful species must outscore a doubtful speck


class ScoutOptions(PyramidOptions):
    backbone: str = "mobilenetv3_large_100.ra_in1k"
    strides: tuple[int, ...] = (16, 32, 64)
    frozen_stride: Literal[0, 2, 4, 8, 16, 32] = 8
    frozen_norm: bool = False
    width: int = Field(64, ge=8, le=2048, multiple_of=8)
    depth: int = Field(2, ge=1, le=16)
    norm: Norm = "batch"
    whole_photo: bool = True  # add a verdict on the whole photo to every position's logits
    dropout: float = Field(0.3, ge=0, lt=1)
    positives: int = Field(9, ge=1)  # positions that learn each object


class Scout(PyramidDetector):
    options: ScoutOptions
    summary_channels: int

    def __init__(self, classes: int, options: ScoutOptions) -> None:
        super().__init__(classes, options, Outputs(1 + classes, 4))
        self.verdict = nn.Linear(self.summary_channels, 1 + classes) if options.whole_photo else None
        if self.verdict:
            nn.init.zeros_(self.verdict.weight)

    def build_body(self, extra: ExtraLevels) -> tuple[TimmBackbone, nn.Module]:
        backbone, neck = super().build_body("pyramid")
        self.summary_channels = backbone.channels[-1]  # type: ignore[index, assignment]
        return backbone, neck

    def body(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """The pyramid, and a summary [B, C] of each photo."""
        features = self.backbone(images)
        return self.neck(features), features[-1].mean((2, 3))

    def _read(self, images: Tensor) -> tuple[list[Tensor], Grid, Tensor]:
        """The pyramid, its grid, and what the whole photo adds [B, 1 + classes] to each position's logits."""
        levels, summary = self.body(images)
        if self.verdict is None:
            added = summary.new_zeros(summary.shape[0], 1 + self.classes)
        else:
            added = self.verdict(F.dropout(summary, self.options.dropout, self.training))
        return levels, Grid(levels, self.strides), added.float()

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        levels, grid, added = self._read(images)
        rows = self.head.rows(levels, grid)
        scores = _scores(rows.logits + added[rows.images])
        row, labels = (scores >= floor).nonzero().unbind(1)
        positions = rows.positions[row]
        boxes = _decode(rows.boxes[row], grid.centres[positions], grid.strides[positions])
        return Candidates(boxes, scores[row, labels], labels, rows.images[row])

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        levels, grid, added = self._read(batch.images)
        maps = self.head(levels, grid)
        logits, predicted = maps.logits + added[:, None], _decode(maps.boxes, grid.centres, grid.strides)
        matches = assign(batch, grid, self.options.positives)
        boxes, labels = batch.take(matches)
        positive = matches >= 0
        count = normaliser(positive.sum())
        species = F.cross_entropy(
            logits[..., 1:].flatten(0, 1),
            labels.flatten(),
            ignore_index=-1,
            reduction="sum",
            label_smoothing=LABEL_SMOOTHING,
        )
        return {
            "fit": quality_focal_loss(logits[..., 0], ious(predicted.detach(), boxes) * positive).sum() / count,
            "class": species / count,
            "box": BOX_WEIGHT * (giou_loss(predicted, boxes) * positive).sum() / count,
        } | self.head.loss(maps, positive, grid)

    def inspect(self, images: Tensor) -> list[Level]:
        levels, grid, added = self._read(images)
        levels = [level.detach().requires_grad_() for level in levels]
        maps = self.head(levels, grid)
        return self.describe(levels, maps._replace(logits=maps.logits + added[:, None]), grid)

    def class_scores(self, maps: Maps) -> Tensor:
        return _scores(maps.logits)


def _scores(logits: Tensor) -> Tensor:
    """[..., 1 + classes] -> [..., classes]."""
    return logits[..., :1].sigmoid() * logits[..., 1:].softmax(-1) ** SPECIES_POWER


def _decode(outputs: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """An output of 0 puts a side 1.7 strides away."""
    return decode_distances(F.softplus(outputs * 2 + 1.5) * strides, centres)


class FrozenScoutOptions(ScoutOptions):
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    depth: int = Field(3, ge=1, le=16)
    dropout: float = Field(0.5, ge=0, lt=1)
    positives: int = Field(16, ge=1)
    taps: tuple[Share, ...] = Field((0.5, 0.75, 1), min_length=1)  # the blocks that are read, as shares of the depth


class FrozenScout(Scout):
    """Its levels are the ViT's patch grid and that grid pooled, one for each of `strides`."""

    options: FrozenScoutOptions
    backbone: FrozenViT

    def __init__(self, classes: int, options: FrozenScoutOptions) -> None:
        super().__init__(classes, options)
        self.strides = tuple(self.backbone.patch * 2**level for level in range(len(options.strides)))
        self.stride = self.strides[-1]

    def build_body(self, extra: ExtraLevels) -> tuple[TimmBackbone, nn.Module]:
        backbone, levels = FrozenViT(self.options.backbone, self.options.taps), len(self.options.strides)
        self.summary_channels = backbone.channels
        return backbone, FPN([backbone.channels] * levels, self.options.width, levels)

    def fixed_features(self, images: Tensor) -> Tensor:
        return self.backbone(images).half()

    def body(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        tokens = self.backbone(images) if images.dtype == torch.uint8 else images
        features = [F.dropout2d(tokens[:, :-1].float().permute(0, 3, 1, 2), self.options.dropout, self.training)]
        for _ in self.strides[1:]:
            features.append(F.avg_pool2d(features[-1], 2))
        return self.neck(features), tokens[:, -1, 0].float()
