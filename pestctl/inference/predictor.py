"""The one path from a photo to its detections: read, frame, back end, NMS, map back."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from pestctl.card import Card
from pestctl.errors import PestError
from pestctl.images import ImageError, Photo, read_image
from pestctl.inference.framing import Frame, frames
from pestctl.inference.nms import VOTER_SHARE, one_per_insect, suppress, vote
from pestctl.inference.read_ahead import read_ahead
from pestctl.structures import Array, Detections, box_areas

# Before NMS a frame keeps its best candidates: this many, or one for every so many pixels if that is more.
LEAST_CANDIDATES, PIXELS_PER_CANDIDATE = 1000, 128
LANE_PIXELS = 2**19  # a larger input keeps all cores busy by itself, and several at once would need much memory
PHOTOS_BEFORE_LANES = 4  # a command on fewer would lose more by opening them than it could win


class Backend(Protocol):
    precision: str
    batch_pixels: int  # how many input pixels it likes to be given at once

    def __call__(self, images: Array, floor: float) -> Sequence[Array]:
        """[B, H, W, 3] uint8 -> boxes, scores, labels and image indices, as a Detector's `forward` gives them."""


class Lanes(NamedTuple):
    """Small inputs use several cores poorly, so a back end may offer to run photos side by side."""

    threads: int
    open: Callable[[], Backend]  # gives one that all the threads may call at once


class Result(NamedTuple):
    path: Path
    photo: Photo
    found: Detections  # after per-class NMS


class _Framed(NamedTuple):
    path: Path
    photo: Photo
    frames: list[Frame]


_Prepared = _Framed | Result | ImageError


class Predictor:
    """Call it on a path or an RGB uint8 array; `classes[label]` names what it found."""

    def __init__(self, backend: Backend, card: Card, lanes: Lanes | None = None) -> None:
        self.backend, self.card, self._lanes = backend, card, lanes
        self.classes, self.threshold = card.classes, card.threshold
        self._settings = card.recipe.predict

    def __call__(self, source: str | PathLike[str] | Array, threshold: float | None = None) -> Detections:
        """One box for each insect that scores `threshold` or more; by default, the model's own threshold."""
        threshold = self.threshold if threshold is None else threshold
        framed = self._frame(_as_photo(source)) if isinstance(source, np.ndarray) else self._read(Path(source))
        return one_per_insect(self._detect([framed], threshold)[0], threshold)

    def stream(self, paths: Iterable[Path], floor: float) -> Iterator[Result | ImageError]:
        """Per-class detections from `floor` up, in order and in constant memory. Decoding overlaps inference."""
        waiting: list[_Prepared] = []
        pixels, threads = 0, self._lanes.threads if self._lanes else 2
        for prepared in read_ahead(self._jobs(paths, floor), _pixels_of, threads):
            waiting.append(prepared)
            pixels += _pixels_of(prepared) or 1024
            del prepared  # so that a finished photo can be freed
            if pixels >= self.backend.batch_pixels:
                yield from self._finish(waiting, floor)
                waiting, pixels = [], 0
        yield from self._finish(waiting, floor)

    def detect_all(self, paths: Iterable[Path]) -> Iterator[Detections]:
        """What AP is measured on: per-class detections down to the recipe's score floor."""
        for result in self.stream(paths, min(self._settings.score_floor, self.threshold)):
            if isinstance(result, ImageError):
                raise result
            yield result.found

    def _frame(self, photo: Photo, path: Path = Path()) -> _Framed:
        return _Framed(path, photo, frames(photo, self.card.recipe.data, self.card.stride))

    def _read(self, path: Path) -> _Framed:
        return self._frame(read_image(path, self.card.recipe.data.least_scale), path)

    def _jobs(self, paths: Iterable[Path], floor: float) -> Iterator[Callable[[], _Prepared]]:
        lane = None
        for number, path in enumerate(paths):
            if number == PHOTOS_BEFORE_LANES and self._lanes:
                lane = Predictor(self._lanes.open(), self.card)
            yield partial(self._prepare, path, floor, lane)

    def _prepare(self, path: Path, floor: float, lane: "Predictor | None") -> _Prepared:
        """Read a photo in another thread and, if it is small and there is a lane, finish it there too."""
        try:
            framed = self._read(path)
        except ImageError as error:
            return error
        if lane and sum(frame.pixels.size // 3 for frame in framed.frames) <= LANE_PIXELS:
            return Result(path, framed.photo, lane._detect([framed], floor)[0])
        return framed

    def _finish(self, waiting: list[_Prepared], floor: float) -> Iterator[Result | ImageError]:
        found = iter(self._detect([one for one in waiting if isinstance(one, _Framed)], floor))
        for one in waiting:
            yield Result(one.path, one.photo, next(found)) if isinstance(one, _Framed) else one

    def _detect(self, photos: Sequence[_Framed], floor: float) -> list[Detections]:
        # Only frames of one shape share a batch, so no result depends on its neighbours' padding.
        by_shape: dict[tuple[int, ...], list[Frame]] = defaultdict(list)
        for framed in photos:
            for frame in framed.frames:
                by_shape[frame.pixels.shape].append(frame)
        candidates: dict[Frame, Detections] = {}
        for (height, width, _), alike in by_shape.items():
            size = max(1, self.backend.batch_pixels // (height * width))
            for start in range(0, len(alike), size):
                candidates |= self._run(alike[start : start + size], floor)
        return [self._merge(photo, [candidates[frame] for frame in parts], floor) for _, photo, parts in photos]

    def _run(self, batch: list[Frame], floor: float) -> dict[Frame, Detections]:
        images = np.stack([frame.pixels for frame in batch])
        boxes, scores, labels, owners = self.backend(images, floor * VOTER_SHARE if self._settings.vote else floor)
        candidates = Detections(boxes, scores, labels)
        most = max(LEAST_CANDIDATES, images.shape[1] * images.shape[2] // PIXELS_PER_CANDIDATE)
        found = {}
        for index, frame in enumerate(batch):
            own = candidates[owners == index]
            found[frame] = frame.to_photo(own[np.argpartition(-own.scores, most)[:most]] if len(own) > most else own)
        return found

    def _merge(self, photo: Photo, tiles: list[Detections], floor: float) -> Detections:
        """NMS is quadratic, so each tile is thinned before the tiles meet."""
        thinned = []
        for candidates in tiles:
            np.clip(candidates.boxes, 0, np.array([photo.width, photo.height] * 2, np.float32), out=candidates.boxes)
            inside = candidates[box_areas(candidates.boxes) > 0.01]
            kept = suppress(inside[inside.scores >= floor], self._settings.nms_iou, per_class=True)
            thinned.append(vote(kept, inside) if self._settings.vote else kept)
        return (
            thinned[0]
            if len(tiles) == 1
            else suppress(Detections.join(thinned), self._settings.nms_iou, per_class=True)
        )


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise PestError(f"The threshold {threshold:g} is not a score from 0 to 1. For 40%, write 0.4.", usage=True)


def _pixels_of(prepared: _Prepared) -> int:
    return 0 if isinstance(prepared, ImageError) else prepared.photo.pixels.size // 3


def _as_photo(pixels: Array) -> Photo:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise PestError(f"Expected an RGB uint8 array of shape [height, width, 3], got {pixels.dtype} {pixels.shape}.")
    return Photo(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0])
