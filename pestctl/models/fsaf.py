"""FSAF's anchor-free branch (arxiv.org/abs/1903.00621)."""

from torch import Tensor
from torchvision.ops import sigmoid_focal_loss

from pestctl.models.detector import Batch, Candidates
from pestctl.models.fsaf_assign import match_cores, select_levels
from pestctl.models.pyramid import PyramidDetector, PyramidOptions, pick
from pestctl.nn.boxes import decode_distances, ious
from pestctl.nn.head import Outputs
from pestctl.nn.losses import class_targets, normaliser

DISTANCE_UNIT = 4  # strides


def decode(outputs: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    return decode_distances(outputs.clamp(min=1e-4) * (DISTANCE_UNIT * strides), centres)


class FSAF(PyramidDetector):
    def __init__(self, classes: int, options: PyramidOptions) -> None:
        super().__init__(classes, options, Outputs(classes, 4, box_bias=0.25, box_rest=0.5))

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        rows, grid = self.scan(images, floor)
        picks = pick(rows, self.classes, floor)
        boxes = decode(picks.boxes, grid.centres[picks.positions], grid.strides[picks.positions])
        return Candidates(boxes, picks.scores, picks.labels, picks.images)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        levels, grid = self.pyramid(batch.images)
        maps = self.head(levels, grid)
        matches, ignored = match_cores(batch, grid, self.classes)
        boxes, labels = batch.take(matches)
        targets = class_targets(labels, self.classes)
        class_losses = sigmoid_focal_loss(maps.logits, targets) * ~ignored  # [B, P, classes]
        box_losses = -ious(decode(maps.boxes, grid.centres, grid.strides), boxes).clamp(min=1e-6).log()  # [B, P]

        selected = select_levels(matches, class_losses.sum(2) + box_losses, grid, batch.boxes.shape[1])
        passed_over = targets * ~selected[..., None]  # on its other levels an object is neither there nor absent
        count = normaliser(selected.sum())
        terms = {
            "class": (class_losses * (1 - passed_over)).sum() / count,
            "box": (box_losses * selected).sum() / count,
        }
        return terms | self.head.loss(maps, matches >= 0, grid)
