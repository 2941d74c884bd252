"""The head that every pyramid detector is given: dense here, sparse in `sparse.head`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from pestctl.nn.grid import ActiveCounts, Grid, flatten_levels
from pestctl.nn.losses import Losses, prior_logit
from pestctl.nn.norms import Norm
from pestctl.nn.tower import Tower
from pestctl.schema import Settings

Equation = Literal["noise", "otsu", "ratio", "fusion"]


class HeadOptions(Settings):
    head: Literal["dense", "sparse"] = "dense"
    width: int = Field(256, ge=8, le=2048, multiple_of=8)
    depth: int = Field(4, ge=1, le=16)
    norm: Norm = "none"  # of the dense head; the sparse head always has BatchNorm per level
    # The rest are for the sparse head.
    fusion: Literal["none", "add", "dgff"] = "dgff"
    mask_threshold: Literal["otsu"] | Annotated[float, Field(gt=0, lt=1)] = "otsu"
    mask_ratio: Literal["adaptive"] | Annotated[float, Field(gt=0, le=1)] = "adaptive"  # share of positions kept
    mask_margin: int = Field(2, ge=0, le=16)  # cells round each positive that the masks should keep too
    teach_masks: bool = True  # train the towers on the mask and its target; false: on a sampled mask, as the paper does
    active_statistics: bool = True  # BatchNorm learns from the active positions; false: from all
    mask_gradient: float = Field(0.1, ge=0, le=1)  # the share of the masks' gradient that reaches the pyramid
    # summed: every layer adds the background, and DGFF shifts the last sum towards one of its terms.
    # mixed: the same, but the last layer is DGFF's weighted mean, which is half as large.
    # whole: the background only fills inactive positions, and joins the last layer as far as DGFF lets it in.
    foreground: Literal["summed", "mixed", "whole"] = "summed"
    normalise_background: bool = True  # its convolutions read features of unit variance
    global_context: bool = True  # the background also reads the coarsest level, averaged over a wide window
    printed: bool | tuple[Equation, ...] = False  # follow the paper to the letter: everywhere, or in these places

    def as_printed(self, equation: Equation) -> bool:
        return self.printed if isinstance(self.printed, bool) else equation in self.printed


@dataclass(frozen=True)
class Outputs:
    """What a detector asks of its head at each position."""

    logits: int
    boxes: int
    logit_bias: float = prior_logit()
    box_bias: float = 0
    inactive_logit: float = -8  # what a position predicts where a sparse head skips it
    inactive_box: float = 0
    kernel: int = 3  # of the predictors
    shared: bool = False  # one tower and one mask for both, as in a proposal head

    def per_tower(self, logit: float, box: float) -> list[Tensor]:
        parts = [torch.full((self.logits,), float(logit)), torch.full((self.boxes,), float(box))]
        return [torch.cat(parts)] if self.shared else parts


class Gates(NamedTuple):
    """The masks of a sparse head; M is the number of towers, the class tower first."""

    logits: Tensor  # [B, P, M]
    thresholds: Tensor  # [B, L, M]
    masks: Tensor  # [B, P, M] 0 or 1: where the towers run


class Maps(NamedTuple):
    """Predictions at every position, in float32."""

    logits: Tensor  # [B, P, Outputs.logits]
    boxes: Tensor  # [B, P, Outputs.boxes]
    gates: Gates | None = None
    fusion: Sequence[tuple[Tensor, Tensor]] = ()  # per level: the class tower's features before and after fusion


class Computed(NamedTuple):
    """Predictions at the positions that were computed, in float32."""

    images: Tensor  # [N]
    positions: Tensor  # [N]
    logits: Tensor  # [N, Outputs.logits]
    boxes: Tensor  # [N, Outputs.boxes]
    active: ActiveCounts | None = None  # None if no position is ever skipped


class Head(nn.Module):
    def __init__(self, outputs: Outputs, towers: Sequence[Tower]) -> None:
        super().__init__()
        self.outputs = outputs
        self.towers = nn.ModuleList(towers)

    def _logits_and_boxes(self, per_tower: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        return per_tower[0][..., : self.outputs.logits].float(), per_tower[-1][..., -self.outputs.boxes :].float()

    def forward(self, levels: Sequence[Tensor], grid: Grid) -> tuple[Tensor, ...]:
        """The part of inference whose shapes are fixed, for `compute` to finish. Here, every logit and box."""
        per_tower = [flatten_levels([tower(x, level) for level, x in enumerate(levels)]) for tower in self.towers]
        return self._logits_and_boxes(per_tower)

    def compute(self, scanned: Sequence[Tensor], grid: Grid) -> Computed:
        """The positions worth decoding."""
        logits, boxes = (part.flatten(0, 1) for part in scanned)
        index = torch.arange(logits.shape[0], device=logits.device)
        return Computed(index // grid.positions, index % grid.positions, logits, boxes)

    def maps(self, levels: Sequence[Tensor], grid: Grid, positives: Tensor | None = None) -> Maps:
        """Every position, differentiably: for heat maps, and for the loss, whose assigner gives `positives` [B, P]."""
        return Maps(*self(levels, grid))

    def loss(self, maps: Maps, positives: Tensor, grid: Grid) -> Losses:
        """The head's own terms."""
        return Losses({})


def dense_head(options: HeadOptions, levels: int, outputs: Outputs) -> Head:
    biases = outputs.per_tower(outputs.logit_bias, outputs.box_bias)
    return Head(outputs, [Tower(options.width, options.depth, options.norm, levels, b, outputs.kernel) for b in biases])
