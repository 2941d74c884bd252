"""RetinaNet (arxiv.org/abs/1708.02002)."""

from torch import Tensor
from torchvision.ops import sigmoid_focal_loss

from pestctl.models.anchors import IGNORED, Anchors, match_by_iou
from pestctl.models.detector import Batch, Candidates
from pestctl.models.pyramid import PyramidDetector, PyramidOptions, pick
from pestctl.nn.boxes import decode_deltas, encode_deltas
from pestctl.nn.grid import Grid
from pestctl.nn.head import Maps, Outputs, Rows
from pestctl.nn.losses import class_targets, normaliser

SCALES = [4 * 2 ** (third / 3) for third in range(3)]
ANCHORS = 3 * len(SCALES)


class RetinaNet(PyramidDetector):
    def __init__(self, classes: int, options: PyramidOptions) -> None:
        super().__init__(classes, options, Outputs(ANCHORS * classes, ANCHORS * 4))
        self.anchors = Anchors(SCALES)

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        return self.decode(*self.scan(images, floor), floor)

    def decode(self, rows: Rows, grid: Grid, floor: Tensor) -> Candidates:
        picks = pick(rows, self.classes, floor)
        boxes = decode_deltas(picks.boxes, self.anchors.at(grid, picks.positions, picks.anchors))
        return Candidates(boxes, picks.scores, picks.labels, picks.images)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        levels, grid = self.pyramid(batch.images)
        maps = self.head(levels, grid)
        terms, positives = self.position_losses(maps, grid, batch)
        return {name: term.sum() for name, term in terms.items()} | self.head.loss(maps, positives, grid)

    def position_losses(self, maps: Maps, grid: Grid, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """Each position's part [B, P] of the class and box losses, and whether it has a positive anchor."""
        anchors = self.anchors.everywhere(grid)
        matches = match_by_iou(anchors, batch.boxes, positive=0.5, negative=0.4)
        boxes, labels = batch.take(matches)
        positive = matches >= 0
        logits, deltas = maps.logits.reshape(*matches.shape, -1), maps.boxes.reshape(*matches.shape, 4)
        terms = {
            "class": sigmoid_focal_loss(logits, class_targets(labels, self.classes)).sum(2) * (matches != IGNORED),
            "box": (deltas - encode_deltas(boxes, anchors)).abs().sum(2) * positive,
        }
        count = normaliser(positive.sum())
        per_position = {name: term.unflatten(1, (-1, ANCHORS)).sum(2) / count for name, term in terms.items()}
        return per_position, positive.unflatten(1, (-1, ANCHORS)).any(2)
