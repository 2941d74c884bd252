"""CenterNet's targets: a heat map round each object's centre, and the cells next to it that learn its box."""

from typing import NamedTuple

import torch
from torch import Tensor

from pestctl.models.anchors import BACKGROUND
from pestctl.models.detector import Batch
from pestctl.nn import boxes as geometry
from pestctl.nn.grid import Grid

LEVEL_RANGE = (4, 10)  # half the diagonal of a level's boxes, in strides; open at both ends of the pyramid
GOOD_FIT, GOOD_FIT_RANK = 0.2, 9  # a cell whose box loss is below this value and this rank counts as a centre too


class CentreTargets(NamedTuple):
    heat: Tensor  # [B, P, classes] from 0 to 1
    peaks: Tensor  # [B, P, classes] 1 at the class positives, else 0
    matches: Tensor  # [B, P] the box that a position regresses, or BACKGROUND


@torch.no_grad()
def centre_targets(batch: Batch, predicted: Tensor, grid: Grid, classes: int) -> CentreTargets:
    """`predicted` [B, P, 4] is each position's own box."""
    boxes, real = batch.boxes[:, :, None], batch.labels[:, :, None] >= 0  # [B, M, 1, ...]
    centres = geometry.centres(boxes)
    steps = ((centres / grid.strides).floor() - grid.cells).abs().amax(3)  # [B, M, P] cells from the centre's cell
    near = (steps <= 1) & (geometry.encode_distances(boxes, grid.centres).amin(3) > 0)
    on_level = real & _suits_level(boxes, grid)

    spread = (2 * geometry.areas(boxes) / 81).clamp(min=16)
    remoteness = (centres - grid.centres).square().sum(3) * (steps > 0) / spread
    heat = (-remoteness).exp() * real
    nearest, matches = torch.where(near & on_level, remoteness, torch.inf).min(1)

    misfit = torch.where(near, geometry.giou_loss(predicted[:, None], boxes), torch.inf).masked_fill(
        (steps == 0) & on_level, 0
    )
    ranked = misfit.topk(min(GOOD_FIT_RANK, grid.positions), largest=False).values
    peaks = (misfit < ranked[..., -1:].clamp(max=GOOD_FIT)) | (misfit == 0)
    return CentreTargets(
        _per_class(heat * (heat >= 1e-4), batch.labels, classes),
        _per_class(peaks.float(), batch.labels, classes),
        torch.where(nearest.isfinite(), matches, BACKGROUND),
    )


def _suits_level(boxes: Tensor, grid: Grid) -> Tensor:
    """[B, M, 1, 4] -> [B, M, P]."""
    size = geometry.sides(boxes).norm(dim=3) / 2 / grid.strides[:, 0]
    least, most = LEVEL_RANGE
    return ((size >= least) | (grid.levels == 0)) & ((size <= most) | (grid.levels == len(grid.counts) - 1))


def _per_class(values: Tensor, labels: Tensor, classes: int) -> Tensor:
    """The largest of [B, M, P] values among the boxes of each class: [B, P, classes]."""
    index = labels.clamp(min=0)[..., None].expand_as(values)
    return values.new_zeros(len(values), classes, values.shape[2]).scatter_reduce(1, index, values, "amax").mT
