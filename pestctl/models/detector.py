"""The contract that lets the trainer, the predictor, the profiler and the heat maps know no model by name."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from pestctl.nn.grid import ActiveCounts, take_rows


class Batch(NamedTuple):
    """Images with their boxes, padded to a common count M of at least 1."""

    images: Tensor  # [B, H, W, 3] uint8 RGB
    boxes: Tensor  # [B, M, 4] float32; zeros for padding
    labels: Tensor  # [B, M] int64; -1 for padding

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def take(self, matches: Tensor) -> tuple[Tensor, Tensor]:
        """The boxes [B, P, 4] and labels [B, P] that `matches` [B, P] point at; a negative match has label -1."""
        index = matches.clamp(min=0)
        labels = torch.where(matches >= 0, self.labels.gather(1, index), -1)
        return take_rows(self.boxes, index), labels


class _Found(NamedTuple):
    boxes: Tensor  # [N, 4] float32, in input pixels
    scores: Tensor  # [N] float32
    labels: Tensor  # [N]
    images: Tensor  # [N] which image of the batch


class Candidates(_Found):
    """Detections before NMS, of all the images in one list: four tensors. A sparse model adds `active` beside them."""

    active: ActiveCounts | None = None

    def with_active(self, active: ActiveCounts | None) -> Self:
        self.active = active
        return self


class Level(NamedTuple):
    """One pyramid level as the model sees it. Cell (x, y) covers input pixels from (x, y) * stride."""

    stride: float
    features: Tensor  # [B, C, H, W] what the head reads
    scores: Tensor  # [B, classes, H, W] from 0 to 1, differentiable in `features`; one class for a proposal head
    grey: Tensor | None = None  # [B, H, W] the class mask before its threshold
    threshold: Tensor | None = None  # [B]
    mask: Tensor | None = None  # [B, H, W] bool: the positions computed
    before_fusion: Tensor | None = None  # [B, C, H, W]; this and the next are zero where skipped
    after_fusion: Tensor | None = None


class Detector(nn.Module, ABC):
    """Images are [B, H, W, 3] uint8 RGB, their sides multiples of `stride`. Normalising and decoding happen inside."""

    stride = 32
    backbone: nn.Module  # what a frozen phase holds still

    @abstractmethod
    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        """Every box whose score reaches the scalar `floor`."""

    @abstractmethod
    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Named, weighted terms; training minimises their sum. A `Losses` also carries figures for the log."""

    @abstractmethod
    def inspect(self, images: Tensor) -> list[Level]:
        """The levels, finest first."""

    def fixed_features(self, images: Tensor) -> tuple[Tensor, ...]:
        """The outputs, each [B, ...], of the part that never trains. Training may store them and replay them."""
        return (images,)

    def replayed_loss(self, features: tuple[Tensor, ...], batch: Batch) -> dict[str, Tensor]:
        """As `loss`, from `fixed_features`. The batch has its boxes, but no pixels."""
        return self.loss(batch._replace(images=features[0]))

    def load_pretrained(self) -> bool:
        """Load the weights that the options name, if any, and say whether the backbone now has some."""
        return False

    def train(self, mode: bool = True) -> Self:
        """A frozen BatchNorm holds its statistics too."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d | nn.SyncBatchNorm) and not module.weight.requires_grad:
                module.eval()
        return self


class StagedDetector(Detector):
    """A detector in two parts, so that a back end can capture the first as one graph."""

    def forward(self, images: Tensor, floor: Tensor) -> Candidates:
        return self.decode(self.network(images), floor)

    @abstractmethod
    def network(self, images: Tensor) -> Any:
        """The part whose shapes follow from the images' shape alone, and which never makes the host wait."""

    @abstractmethod
    def decode(self, outputs: Any, floor: Tensor) -> Candidates:
        """The part that depends on the values in `network`'s outputs: sparse layers, selection and box decoding."""
