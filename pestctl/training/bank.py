"""Views kept as the features of a backbone that never trains, so that each pays for the backbone once."""

import time
from math import ceil

import torch

from pestctl.inference.hardware import Hardware
from pestctl.models.detector import Batch, Detector
from pestctl.structures import Array
from pestctl.terminal import progress
from pestctl.training.loader import Loader, Ticket, collate, shuffled, to_batch

MOST_BYTES = 3 * 2**30
_CHUNK = 8


class FeatureBank:
    """The first views of a loader's stream, replayed in a new order each time round."""

    def __init__(self, loader: Loader, detector: Detector, hardware: Hardware) -> None:
        self.loader, self.detector, self.hardware = loader, detector, hardware
        self.features: list[torch.Tensor] = []
        self.boxes: list[Array] = []
        self.labels: list[Array] = []
        self._add_chunk()
        self.capacity = MOST_BYTES // self.features[0].nbytes

    def _add_chunk(self) -> None:
        first = len(self.features)
        views = [self.loader.view(number, mosaic=True) for number in range(first, first + _CHUNK)]
        with torch.no_grad(), self.hardware.autocast():
            self.features += self.detector.fixed_features(to_batch(views).images.to(self.hardware.device)).unbind()
        self.boxes += [view.boxes for view in views]
        self.labels += [view.labels for view in views]

    def fill(self, views: int, seconds: float | None = None) -> int:
        """Grow to `views`, or as far as memory and `seconds` allow, and return the size."""
        views, started = ceil(min(views, self.capacity) / _CHUNK) * _CHUNK, time.monotonic()
        with progress("Reading photos with the backbone") as update:
            while (done := max(len(self.features) / views, (time.monotonic() - started) / (seconds or 1e9))) < 1:
                update(done, f"{len(self.features)} views")
                self._add_chunk()
        return len(self.features)

    def batch(self, ticket: Ticket) -> Batch:
        size = len(self.features)
        rows = [shuffled(self.loader.seed, number // size, size)[number % size] for number in ticket.own_views()]
        features = torch.stack([self.features[row] for row in rows])
        return collate(features, [self.boxes[row] for row in rows], [self.labels[row] for row in rows])
