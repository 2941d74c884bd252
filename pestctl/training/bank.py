"""Views kept as the features of a backbone that never trains, so that each pays for the backbone once."""

import time
from collections.abc import Sequence
from math import ceil, inf
from typing import NamedTuple

import torch

from pestctl.backends.torch.shortcuts.transformer import for_inference
from pestctl.data.augment import View
from pestctl.hardware import Hardware
from pestctl.models.detector import Batch, Detector
from pestctl.structures import Array
from pestctl.terminal import progress
from pestctl.training.loader import BatchSpec, Loader, collate, shuffled, to_batch

MOST_BYTES = 3 * 2**30
REPLAYS = 20  # of each view, before a new one takes its place
_LAG_ALLOWED = 0.05  # of the time: how far the first view of each photo may fall behind, as at a slow start
_CHUNK = 8  # views that go through the backbone together, always the same ones, so that resuming gives the same bits


class Replay(NamedTuple):
    """A batch with stored features in place of its pixels."""

    batch: Batch
    features: tuple[torch.Tensor, ...]


class _Chunk(NamedTuple):
    first: int  # its place in the loader's stream
    boxes: list[Array]
    labels: list[Array]


class FeatureBank:
    """Views from a loader's stream, replayed in a new order each time round. Each round renews a few of them."""

    def __init__(self, loader: Loader, detector: Detector, hardware: Hardware) -> None:
        self.loader, self.detector, self.hardware = loader, for_inference(detector, hardware), hardware
        self._chunks: list[_Chunk] = []
        example = self._features([loader.view(0, mosaic=True)])
        self.capacity = MOST_BYTES // sum(part.nbytes for part in example) // _CHUNK * _CHUNK
        self._stores = [part[:0] for part in example]

    def __len__(self) -> int:
        return len(self._chunks) * _CHUNK

    def _features(self, views: Sequence[View]) -> tuple[torch.Tensor, ...]:
        with torch.no_grad(), self.hardware.autocast():
            return self.detector.fixed_features(to_batch(views).images.to(self.hardware.device))

    def _encode(self, index: int, first: int) -> _Chunk:
        views = [self.loader.view(number, mosaic=True) for number in range(first, first + _CHUNK)]
        for store, part in zip(self._stores, self._features(views), strict=True):
            store[index] = part
        return _Chunk(first, [view.boxes for view in views], [view.labels for view in views])

    def fill(self, views: int, seconds: float = inf) -> bool:
        """Grow to `views`, or as far as memory and `seconds` allow, and say whether that holds every photo.

        A bank that would leave photos out is given up as soon as its pace shows that.
        """
        epoch, started = self.loader.epoch_size, time.monotonic()
        if self.capacity < epoch:
            return False
        views = ceil(min(max(views, epoch), self.capacity) / _CHUNK) * _CHUNK
        # One block: many small ones, kept between the backbone's passing tensors, would take twice the memory.
        self._stores = [store.new_empty(views // _CHUNK, _CHUNK, *store.shape[1:]) for store in self._stores]
        with progress("Reading photos with the backbone") as update:
            while len(self) < views and (spent := (time.monotonic() - started) / seconds) < 1:
                if spent > len(self) / epoch + _LAG_ALLOWED:
                    break
                update(max(len(self) / views, spent), f"{len(self)} views")
                self._chunks.append(self._encode(len(self._chunks), len(self)))
        return len(self) >= epoch

    def _view(self, number: int) -> tuple[list[torch.Tensor], Array, Array]:
        lap, place = divmod(number, len(self))
        index, row = divmod(int(shuffled(self.loader.seed, lap, len(self))[place]), _CHUNK)
        first = (lap + index % REPLAYS) // REPLAYS * len(self) + index * _CHUNK
        if self._chunks[index].first != first:
            self._chunks[index] = self._encode(index, first)
        chunk = self._chunks[index]
        return [store[index, row].clone() for store in self._stores], chunk.boxes[row], chunk.labels[row]

    def batch(self, spec: BatchSpec) -> Replay:
        features, boxes, labels = zip(*map(self._view, spec.own_views()), strict=True)
        stacked = tuple(map(torch.stack, zip(*features, strict=True)))
        return Replay(collate(torch.empty(len(boxes), 0), boxes, labels), stacked)
