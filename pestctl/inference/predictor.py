"""The one path from a photo to its detections: read, frame, back end, NMS, map back."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from pestctl.card import Card
from pestctl.errors import PestError
from pestctl.images import ImageError, Photo, read_image
from pestctl.inference.framing import Frame, frames
from pestctl.inference.nms import VOTER_SHARE, one_per_insect, suppress, vote
from pestctl.structures import Array, Detections, box_areas

# Before NMS a frame keeps its best candidates: this many, or one for every so many pixels if that is more.
LEAST_CANDIDATES, PIXELS_PER_CANDIDATE = 1000, 128
AHEAD_PHOTOS, AHEAD_PIXELS = 8, 16_000_000


class Backend(Protocol):
    precision: str
    batch_pixels: int  # how many input pixels it likes to be given at once

    def __call__(self, images: Array, floor: float) -> Sequence[Array]:
        """[B, H, W, 3] uint8 -> boxes, scores, labels and image indices, as a Detector's `forward` gives them."""


class Result(NamedTuple):
    path: Path
    photo: Photo
    found: Detections  # after per-class NMS


class _Framed(NamedTuple):
    photo: Photo
    frames: list[Frame]


class Predictor:
    """Call it on a path or an RGB uint8 array; `classes[label]` names what it found."""

    def __init__(self, backend: Backend, card: Card) -> None:
        self.backend, self.card = backend, card
        self.classes, self.threshold = card.classes, card.threshold
        self._settings = card.recipe.predict

    def __call__(self, source: str | PathLike[str] | Array, threshold: float | None = None) -> Detections:
        """One box for each insect that scores `threshold` or more; by default, the model's own threshold."""
        threshold = self.threshold if threshold is None else threshold
        framed = self._frame(_as_photo(source)) if isinstance(source, np.ndarray) else self._read(Path(source))
        return one_per_insect(self._detect([framed], threshold)[0], threshold)

    def stream(self, paths: Iterable[Path], floor: float) -> Iterator[Result | ImageError]:
        """Per-class detections from `floor` up, in order and in constant memory. Decoding overlaps inference."""
        waiting: list[tuple[Path, _Framed | ImageError]] = []
        pixels = 0
        for path, framed in self._read_ahead(paths):
            waiting.append((path, framed))
            pixels += framed.photo.pixels.size // 3 if isinstance(framed, _Framed) else 1024
            del framed  # so that a finished photo can be freed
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

    def _frame(self, photo: Photo) -> _Framed:
        return _Framed(photo, frames(photo, self.card.recipe.data, self.card.stride))

    def _read(self, path: Path) -> _Framed:
        return self._frame(read_image(path, self.card.recipe.data.least_scale))

    def _read_ahead(self, paths: Iterable[Path]) -> Iterator[tuple[Path, _Framed | ImageError]]:
        """Photos are read ahead for as long as those waiting, judged by the latest, stay within AHEAD_PIXELS."""
        ahead: deque[tuple[Path, Future[_Framed]]] = deque()
        remaining = iter(paths)
        with ThreadPoolExecutor(2) as readers:

            def order(count: int) -> None:
                ahead.extend((path, readers.submit(self._read, path)) for path in islice(remaining, max(0, count)))

            order(1)
            while ahead:
                path, future = ahead.popleft()
                try:
                    depth = min(AHEAD_PHOTOS, AHEAD_PIXELS // (future.result().photo.pixels.size // 3))
                    order(depth - len(ahead))
                    yield path, future.result()
                except ImageError as error:
                    yield path, error
                del future  # or its photo would stay in memory while the next is decoded
                order(1 - len(ahead))

    def _finish(self, waiting: list[tuple[Path, _Framed | ImageError]], floor: float) -> Iterator[Result | ImageError]:
        found = iter(self._detect([framed for _, framed in waiting if isinstance(framed, _Framed)], floor))
        for path, framed in waiting:
            yield Result(path, framed.photo, next(found)) if isinstance(framed, _Framed) else framed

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
        return [self._merge(photo, [candidates[frame] for frame in parts], floor) for photo, parts in photos]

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


def _as_photo(pixels: Array) -> Photo:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise PestError(f"Expected an RGB uint8 array of shape [height, width, 3], got {pixels.dtype} {pixels.shape}.")
    return Photo(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0])
