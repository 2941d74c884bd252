"""Which cells learn which object in FSAF, and its online choice of one level for each object."""

import torch
from torch import Tensor

from pestctl.models.anchors import BACKGROUND
from pestctl.models.detector import Batch
from pestctl.nn import boxes as geometry
from pestctl.nn.grid import Grid
from pestctl.nn.losses import class_targets

CORE = 0.2  # of a box's width and height
LEAST_OVERLAP = 0.01  # of a cell


def match_cores(batch: Batch, grid: Grid, classes: int) -> tuple[Tensor, Tensor]:
    """Each position's box or BACKGROUND [B, P], and the class terms that it ignores [B, P, classes].

    A cell that touches a box's core is the box's if its centre is inside and no smaller box claims it.
    """
    boxes = batch.boxes[:, :, None]  # [B, M, 1, 4]
    cores = geometry.around(geometry.centres(boxes), geometry.sides(boxes) * CORE)
    cells = geometry.around(grid.centres, grid.strides)
    touches = geometry.overlaps(cores, cells) > LEAST_OVERLAP * geometry.areas(cells)  # [B, M, P]
    claims = touches & (geometry.encode_distances(boxes, grid.centres).amin(3) > 0)
    smallest, matches = torch.where(claims, geometry.areas(boxes), torch.inf).min(1)
    matches = torch.where(smallest.isfinite(), matches, BACKGROUND)
    touched = touches.float().mT @ class_targets(batch.labels, classes) > 0
    return matches, touched & (class_targets(batch.take(matches)[1], classes) == 0)


@torch.no_grad()
def select_levels(matches: Tensor, losses: Tensor, grid: Grid, boxes: int) -> Tensor:
    """[B, P] bool: the matched positions on the level where their box's mean of `losses` [B, P] is lowest."""
    levels = len(grid.counts)
    matched, owners = matches >= 0, matches.clamp(min=0)
    groups = owners * levels + grid.levels
    empty = losses.new_zeros(len(matches), boxes * levels)
    totals, counts = empty.scatter_add(1, groups, losses * matched), empty.scatter_add(1, groups, matched.float())
    best = torch.where(counts > 0, totals / counts, torch.inf).unflatten(1, (boxes, levels)).argmin(2)
    return matched & (best.gather(1, owners) == grid.levels)
