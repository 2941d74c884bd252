"""YOLOX (arxiv.org/abs/2107.08430), and CLT-YOLOX, which differs in its neck."""

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from pestctl.models.detector import Batch, Candidates, Detector, Level
from pestctl.models.simota import MOST_CELLS, assign, take_rows
from pestctl.nn.boxes import around, ious
from pestctl.nn.darknet import CSPDarknet, InputConvention
from pestctl.nn.decoupled_head import DecoupledHead
from pestctl.nn.grid import Grid
from pestctl.nn.losses import class_targets, normaliser
from pestctl.nn.pafpn import PAFPN, NeckKind
from pestctl.schema import Settings

STRIDES = (8, 16, 32)
_BOX_WEIGHT = 5
_LARGEST_LOG_SIDE = 10  # in strides; keeps a wild prediction finite


class YOLOXOptions(Settings):
    depth: float = Field(0.33, gt=0, le=4)  # multiplies the number of bottlenecks
    width: float = Field(0.5, gt=0, le=4, multiple_of=0.0625)  # multiplies the number of channels
    depthwise: bool = False
    neck: NeckKind = "stock"
    printed: bool = False  # follow the Cross-Layer Transformer's Algorithm 1 to the letter
    input: InputConvention = "bgr"


def decode(coded: Tensor, cells: Tensor, strides: Tensor) -> Tensor:
    """Shifts from the cell's corner and logarithms of the sides, both in strides -> boxes."""
    return around((coded[..., :2] + cells) * strides, coded[..., 2:].clamp(max=_LARGEST_LOG_SIDE).exp() * strides)


class YOLOX(Detector):
    """`neck` may be replaced by any module that turns the backbone's four maps into three as wide as its last three."""

    backbone: CSPDarknet

    def __init__(self, classes: int, options: YOLOXOptions) -> None:
        super().__init__()
        self.classes, self.options = classes, options
        repeats = max(round(3 * options.depth), 1)
        self.backbone = CSPDarknet(int(64 * options.width), repeats, options.depthwise, options.input)
        channels = self.backbone.channels
        self.neck: nn.Module = PAFPN(channels, options.neck, repeats, options.depthwise, options.printed)
        self.head = DecoupledHead(channels[1:], channels[1], classes, options.depthwise)

    def pyramid(self, images: Tensor) -> tuple[list[Tensor], Grid]:
        levels = self.neck(self.backbone(images))
        return levels, Grid(levels, STRIDES)

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        levels, grid = self.pyramid(images)
        logits, objectness, coded = self.head(levels, floor if self.skips_background else None)
        objectness = objectness.sigmoid()
        image, position = (objectness >= floor).nonzero().unbind(1)  # no score exceeds its position's objectness
        scores = logits[image, position].sigmoid() * objectness[image, position][:, None]
        row, labels = (scores >= floor).nonzero().unbind(1)
        image, position = image[row], position[row]
        boxes = decode(coded[image, position], grid.cells[position], grid.strides[position])
        return Candidates(boxes, scores[row, labels], labels, image)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        levels, grid = self.pyramid(batch.images)
        predictions = self.head(levels)
        boxes = decode(predictions.boxes, grid.cells, grid.strides)
        matches = assign(predictions, boxes, grid, batch)
        objectness = F.binary_cross_entropy_with_logits(predictions.objectness, (matches >= 0).float(), reduction="sum")

        # A fixed number of positions that holds every positive: asking how many there are would stall a GPU.
        matches, positions = matches.topk(min(MOST_CELLS * batch.labels.shape[1], grid.positions), 1, sorted=False)
        truth, labels = batch.take(matches)
        positive = matches >= 0
        overlap = ious(take_rows(boxes, positions), truth)
        targets = class_targets(labels, self.classes) * overlap.detach()[..., None]
        naming = F.binary_cross_entropy_with_logits(take_rows(predictions.logits, positions), targets, reduction="none")
        count = normaliser(positive.sum())
        return {
            "class": (naming.sum(2) * positive).sum() / count,
            "box": _BOX_WEIGHT * ((1 - overlap.square()) * positive).sum() / count,
            "objectness": objectness / count,
        }

    def inspect(self, images: Tensor) -> list[Level]:
        levels, grid = self.pyramid(images)
        levels = [level.detach().requires_grad_() for level in levels]
        logits, objectness, _ = self.head(levels)
        return list(map(Level, STRIDES, levels, grid.split(logits.sigmoid() * objectness.sigmoid()[..., None])))
