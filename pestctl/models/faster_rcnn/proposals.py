"""From a proposal head's predictions to each image's best regions, for the whole batch at once."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms, nms

from pestctl.models.anchors import Anchors
from pestctl.nn.boxes import decode_deltas, sides
from pestctl.nn.grid import Grid, take_rows

NMS_IOU = 0.7
ABSENT = -1e9  # the logit of an anchor that must not be proposed


class Proposals(NamedTuple):
    """Padded to one count for all images, best first."""

    boxes: Tensor  # [B, R, 4]
    real: Tensor  # [B, R] bool


def propose(logits: Tensor, deltas: Tensor, anchors: Anchors, grid: Grid, per_level: int, count: int) -> Proposals:
    """The best `count` boxes that NMS leaves of each level's best `per_level`: logits [B, P, A], deltas [B, P, 4A]."""
    images, _, shapes = logits.shape
    logits, index = _best_of_each_level(logits, grid, per_level)
    positions = index // shapes
    boxes = decode_deltas(take_rows(deltas.reshape(images, -1, 4), index), anchors.at(grid, positions, index % shapes))
    extent = grid.sizes[0] * grid.strides[0]
    boxes = boxes.nan_to_num().clamp(min=0).minimum(extent.repeat(2))  # RoIAlign crashes on a diverged model's NaN

    image, column = ((logits > ABSENT) & (sides(boxes).amin(2) > 0)).nonzero().unbind(1)
    groups = image * len(grid.counts) + column // per_level
    kept = _suppress(boxes[image, column], logits[image, column], groups, extent.amax(0))
    place = (image * logits.shape[1] + column)[kept]
    survivors = torch.full_like(logits, ABSENT).flatten().scatter(0, place, logits.flatten()[place])
    logits, index = survivors.reshape(logits.shape).topk(min(count, logits.shape[1]))
    return Proposals(take_rows(boxes, index), logits > ABSENT)


def _best_of_each_level(logits: Tensor, grid: Grid, count: int) -> tuple[Tensor, Tensor]:
    """[B, P, A] -> the logits [B, L * count] and their anchors' indices. Small levels are filled up with ABSENT."""
    values, indices, start = [], [], 0
    for level in logits.split(grid.counts, 1):
        best, index = F.pad(level.flatten(1), (0, count), value=ABSENT).topk(count)
        values.append(best)
        indices.append(torch.where(best > ABSENT, index + start, 0))
        start = start + level.shape[1] * level.shape[2]
    return torch.cat(values, 1), torch.cat(indices, 1)


def _suppress(boxes: Tensor, logits: Tensor, groups: Tensor, extent: Tensor) -> Tensor:
    """NMS within each group. Its cost is quadratic, so a CPU is faster group by group; a GPU is faster in one call."""
    if boxes.is_cpu and not torch.compiler.is_exporting():
        return batched_nms(boxes, logits, groups, NMS_IOU)
    return nms(boxes + groups[:, None] * extent, logits, NMS_IOU)
