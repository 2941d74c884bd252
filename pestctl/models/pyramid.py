"""What the detectors with a timm backbone, a neck and an injected head have in common."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from pydantic import field_validator
from torch import Tensor, nn

from pestctl.models.detector import Detector, Level
from pestctl.nn.backbone import PyramidBackbone, TimmBackbone
from pestctl.nn.fpn import FPN, ExtraLevels
from pestctl.nn.grid import Grid
from pestctl.nn.head import HeadOptions, Maps, Outputs, Rows
from pestctl.nn.sparse_head import SparseHead, build_head


class PyramidOptions(HeadOptions):
    backbone: str = "resnet50.a1_in1k"  # a timm name
    pretrained: bool | str = True  # from the hub, not at all, or from this file
    strides: tuple[int, ...] = (8, 16, 32, 64, 128)
    frozen_stride: Literal[0, 2, 4, 8, 16, 32] = 4  # the backbone never trains up to this stride
    frozen_norm: bool = True

    @field_validator("strides")
    @classmethod
    def _each_doubles(cls, strides: tuple[int, ...]) -> tuple[int, ...]:
        if not strides or any(coarse != 2 * fine for fine, coarse in pairwise(strides)):
            raise ValueError("Each stride must be twice the one before, as in [8, 16, 32]")
        return strides


class Picks(NamedTuple):
    """The predictions that score well enough to be decoded."""

    images: Tensor  # [N]
    positions: Tensor  # [N]
    anchors: Tensor  # [N] which of the position's boxes
    labels: Tensor  # [N]
    scores: Tensor  # [N]
    boxes: Tensor  # [N, outputs per anchor], still coded


def _least_logit(floor: Tensor) -> Tensor:
    return floor.logit(eps=1e-7)


def pick(rows: Rows, classes: int, floor: Tensor) -> Picks:
    """Compare logits, so that only the survivors pay for a sigmoid and for decoding."""
    row, column = (rows.logits >= _least_logit(floor)).nonzero().unbind(1)
    per_position, anchors = rows.logits.shape[1] // classes, column // classes
    boxes = rows.boxes.reshape(-1, rows.boxes.shape[1] // per_position)[row * per_position + anchors]
    scores = rows.logits[row, column].sigmoid()
    return Picks(rows.images[row], rows.positions[row], anchors, column % classes, scores, boxes)


class PyramidDetector(Detector):
    """A subclass adds its assigner and its box coding: `forward` and `loss`. `neck` may be replaced by any module
    that turns the backbone's features into one map of `options.width` channels per stride."""

    backbone: TimmBackbone

    def __init__(
        self, classes: int, options: PyramidOptions, outputs: Outputs, extra: ExtraLevels = "backbone"
    ) -> None:
        super().__init__()
        self.classes, self.options = classes, options
        self.strides = options.strides
        self.backbone, self.neck = self.build_body(extra)
        self.head = build_head(options, len(self.strides), outputs)

    def build_body(self, extra: ExtraLevels) -> tuple[TimmBackbone, nn.Module]:
        options = self.options
        backbone = PyramidBackbone(options.backbone, options.strides, options.frozen_stride, options.frozen_norm)
        return backbone, FPN(backbone.channels, options.width, len(options.strides), extra)

    def load_pretrained(self) -> bool:
        if source := self.options.pretrained:
            self.backbone.load_pretrained(None if source is True else source)
        return bool(source)

    def pyramid(self, images: Tensor) -> tuple[list[Tensor], Grid]:
        levels = self.neck(self.backbone(images))
        return levels, Grid(levels, self.strides)

    def scan(self, images: Tensor, floor: Tensor) -> tuple[Rows, Grid]:
        """The head's rows for `pick`, in a detector that reads nothing else of the pyramid.

        The finest level's smoother is most of an FPN's arithmetic, and a sparse head needs little of its output.
        On a GPU, listing that part would make the host wait twice more.
        """
        neck, head = self.neck, self.head
        if not isinstance(head, SparseHead):
            levels, grid = self.pyramid(images)
            return head.rows(levels, grid), grid
        smoother: Any = None
        if images.is_cpu and type(neck) is FPN and len(neck.smoothers) > 1 and head.takes_smoother:
            levels, smoother = neck(self.backbone(images), smooth_finest=False), neck.smoothers[0]
            grid = Grid(levels, self.strides)
        else:
            levels, grid = self.pyramid(images)
        return head.rows(levels, grid, smoother, _least_logit(floor) if self.skips_background else None), grid

    def inspect(self, images: Tensor) -> list[Level]:
        levels, grid = self.pyramid(images)
        levels = [level.detach().requires_grad_() for level in levels]
        return self.describe(levels, self.head(levels, grid), grid)

    def class_scores(self, maps: Maps) -> Tensor:
        """[B, P, classes]: each class's best score among a position's anchors."""
        return maps.logits.unflatten(2, (-1, self.classes)).amax(2).sigmoid()

    def describe(self, levels: Sequence[Tensor], maps: Maps, grid: Grid) -> list[Level]:
        described = list(map(Level, self.strides, levels, grid.split(self.class_scores(maps))))
        if maps.gates is None:
            return described
        greys, masks = grid.split(maps.gates.logits.sigmoid()), grid.split(maps.gates.masks > 0.5)
        for i, (before, after) in enumerate(maps.fusion):
            mask = masks[i][:, :1]
            fusion = before.relu() * mask, after * mask
            described[i] = Level(*described[i][:3], greys[i][:, 0], maps.gates.thresholds[:, i, 0], mask[:, 0], *fusion)
        return described
