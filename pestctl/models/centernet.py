"""CenterNet on a feature pyramid (arxiv.org/abs/2103.07461)."""

import torch
from torch import Tensor, nn

from pestctl.models.centernet_assign import centre_targets
from pestctl.models.detector import Batch, Candidates
from pestctl.models.pyramid import PyramidDetector, PyramidOptions, pick
from pestctl.nn.boxes import decode_distances, giou_loss
from pestctl.nn.grid import Grid
from pestctl.nn.head import Outputs
from pestctl.nn.losses import normaliser
from pestctl.nn.tower import Norm

BOX_WEIGHT = 2
FIRST_DISTANCE = 4  # strides; a level's typical box, and far from where the ReLU has no gradient


class CenterNetOptions(PyramidOptions):
    norm: Norm = "group"


def heat_loss(logits: Tensor, heat: Tensor, peaks: Tensor) -> Tensor:
    """Focal loss that forgives a high score close to a centre, element by element."""
    score = logits.sigmoid().clamp(1e-4, 1 - 1e-4)
    missed = peaks * (1 - score).square() * -score.log()
    imagined = (1 - heat).square().square() * score.square() * -(1 - score).log()
    return 0.25 * missed + 0.75 * imagined


class CenterNet(PyramidDetector):
    def __init__(self, classes: int, options: CenterNetOptions) -> None:
        super().__init__(classes, options, Outputs(classes, 4, box_bias=FIRST_DISTANCE), extra="pyramid")
        self.level_scales = nn.Parameter(torch.ones(len(options.strides)))

    def decode(self, outputs: Tensor, grid: Grid, positions: Tensor | slice) -> Tensor:
        scales = self.level_scales[grid.levels[positions], None]
        return decode_distances((outputs * scales).relu() * grid.strides[positions], grid.centres[positions])

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        rows, grid = self.scan(images, floor)
        picks = pick(rows, self.classes, floor)
        return Candidates(self.decode(picks.boxes, grid, picks.positions), picks.scores, picks.labels, picks.images)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        levels, grid = self.pyramid(batch.images)
        maps = self.head(levels, grid)
        predicted = self.decode(maps.boxes, grid, slice(None))
        heat, peaks, matches = centre_targets(batch, predicted, grid, self.classes)
        positive = matches >= 0
        peak_count, box_count = normaliser(torch.stack([peaks.sum(), positive.sum()]))
        terms = {
            "class": heat_loss(maps.logits, heat, peaks).sum() / peak_count,
            "box": BOX_WEIGHT * (giou_loss(predicted, batch.take(matches)[0]) * positive).sum() / box_count,
        }
        return terms | self.head.loss(maps, positive, grid)
