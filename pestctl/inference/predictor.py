"""The one path from a photo to its detections: read, frame, detect, and one step after NMS."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from os import PathLike
from threading import BoundedSemaphore
from typing import Any, NamedTuple

import numpy as np

from pestctl.backends import Backend, Model
from pestctl.card import Card, damaged
from pestctl.errors import PestError
from pestctl.images import ImageError, Photo
from pestctl.inference.finding import Finder, Framed
from pestctl.inference.naming import Namer
from pestctl.inference.nms import one_per_insect
from pestctl.inference.rivals import Rivals
from pestctl.inference.scaling import Look
from pestctl.inference.sources import Source, snapshot
from pestctl.prefetch import prefetch
from pestctl.structures import Array, Detections

AHEAD_PHOTOS, AHEAD_PIXELS = 8, 16_000_000  # the most that waits to be run, and again to be taken


class Result(NamedTuple):
    source: Any  # as it was given
    photo: Photo
    found: Detections  # one box for each insect
    per_class: Detections  # what that was chosen from, and AP is measured on: all that NMS left within each class
    doubts: tuple[str, ...] = ()  # reasons not to trust the count
    scale: float = 1  # from the photo's pixels to the model's


_Finish = Callable[[Source, Look], Result]


class Predictor:
    """Call it on a path, a file's bytes, a Pillow image or an RGB uint8 array; `classes[label]` names what it found.

    Threads may share one.
    """

    def __init__(self, backend: Backend, card: Card, namer: Namer | None = None) -> None:
        self.backend, self.card, self.namer = backend, card, namer
        self.classes, self.threshold = namer.classes if namer else card.classes, card.threshold
        self._callers, self._rivals = BoundedSemaphore(backend.threads), Rivals.of(card)

    @staticmethod
    def of(model: Model, device: str = "auto", precision: str = "auto") -> "Predictor":
        return Predictor(model.backend(device, precision), model.card, Namer.of(model, device, precision))

    def __call__(self, source: Source, threshold: float | None = None) -> Detections:
        """One box for each insect that scores `threshold` or more; by default, the model's own for its class."""
        thresholds, floor = self._limits(threshold, None)
        look = self._finder.best_look(source, floor)
        return self._report(source, look.photo, look.found, thresholds).found

    def result(self, source: Source, threshold: float | None = None, floor: float | None = None) -> Result:
        """All that is known of one photo. With a `floor`, `per_class` goes down to that score."""
        thresholds, floor = self._limits(threshold, floor)
        return self._finish(source, self._finder.best_look(source, floor), thresholds)

    def stream(
        self, sources: Iterable[Source], threshold: float | None = None, floor: float | None = None, doubts: bool = True
    ) -> Iterator[Result | ImageError]:
        """The `result` of each source, or its error, in order and in constant memory. Decoding overlaps inference."""
        if isinstance(sources, str | bytes | PathLike):
            raise PestError("`stream` takes a list or an iterator of photos. For one, call the model itself.")
        thresholds, floor = self._limits(threshold, floor)
        return self._stream(sources, floor, partial(self._finish, thresholds=thresholds, doubts=doubts))

    def detect_all(self, sources: Iterable[Source]) -> Iterator[Detections]:
        """Each `per_class` down to the recipe's score floor, without the step after NMS: the detector's own."""
        _, floor = self._limits(None, self.card.recipe.predict.score_floor)
        results = self._stream(sources, floor, lambda source, look: Result(source, look.photo, look.found, look.found))
        for result in results:
            if isinstance(result, ImageError):
                raise result
            yield result.per_class

    def lasting_scale(self, photo: Photo) -> float | None:
        """The scale for more photos of this scene, as `ScaledPhoto`s. None if the model has no choice, or needs two."""
        if not self.card.recipe.data.insect_sizes:
            return None
        look = self._finder.best_look(photo, 1)
        return None if look.used_overview else look.scale

    @property
    def class_thresholds(self) -> dict[str, float]:
        """Of the classes that have their own. Setting `threshold` to another value sets it for all."""
        return self.card.class_thresholds if self.threshold == self.card.threshold else {}

    def _finish(self, source: Source, look: Look, thresholds: Array, doubts: bool = True) -> Result:
        result = self._report(source, look.photo, look.found, thresholds)
        return result._replace(doubts=self._finder.doubts(look) if doubts else (), scale=look.scale)

    def _report(self, source: Source, photo: Photo, per_class: Detections, threshold: Array) -> Result:
        """The one step after NMS. It may run in any thread."""
        if self.namer:
            return Result(source, photo, *self.namer(source, photo, per_class, threshold))
        return Result(source, photo, one_per_insect(per_class, threshold), per_class)

    def _limits(self, threshold: float | None, floor: float | None) -> tuple[Array, float]:
        """A threshold for each of the detector's classes, and the lowest score that is needed."""
        own, threshold = (self.class_thresholds, self.threshold) if threshold is None else ({}, threshold)
        check_threshold(threshold)
        check_threshold(floor)
        thresholds = [own.get(name, threshold) for name in self.card.classes]
        return np.array(thresholds), min(*thresholds, 1 if floor is None else floor)

    @property
    def _finder(self) -> Finder:
        return Finder(self._run, self.backend.batch_pixels, self.card, self._rivals)

    def _run(self, images: Array, floor: float) -> Sequence[Array]:
        with self._callers:
            boxes, scores, labels, owners = self.backend(images, floor)
        if labels.max(initial=0) >= len(self.card.classes):
            raise damaged(self.card.file, "it finds more classes than its card names")
        return boxes, scores, labels, owners

    def _stream(self, sources: Iterable[Source], floor: float, finish: _Finish) -> Iterator[Result | ImageError]:
        def read(given: tuple[Source, Source | ImageError]) -> Framed | ImageError:
            source, content = given
            try:
                return content if isinstance(content, ImageError) else self._finder.read(source, content)
            except ImageError as error:
                return error

        def run(batch: list[Framed | ImageError]) -> list[Result | ImageError]:
            looks = iter(self._finder.best_looks([one for one in batch if isinstance(one, Framed)], floor))
            return [finish(one.source, next(looks)) if isinstance(one, Framed) else one for one in batch]

        threads = self.backend.threads
        given = ((source, snapshot(source)) for source in sources)
        batches = _batches(prefetch(read, given, max(threads, 2), _room), self.backend.batch_pixels)
        for results in prefetch(run, batches, threads if threads > 1 else 0, lambda done: _room(done[-1])):
            yield from results
            del results  # so that finished photos can be freed


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise PestError(f"The threshold {threshold:g} is not a score from 0 to 1. For 40%, write 0.4.", usage=True)


def _room(latest: Framed | Result | ImageError) -> int:
    """How many photos like the latest may wait."""
    return 1 if isinstance(latest, ImageError) else min(AHEAD_PHOTOS, 3 * AHEAD_PIXELS // latest.photo.pixels.size)


def _batches(photos: Iterable[Framed | ImageError], pixels: int) -> Iterator[list[Framed | ImageError]]:
    batch, filled = [], 0
    for one in photos:
        batch.append(one)
        filled += 1024 if isinstance(one, ImageError) else one.photo.pixels.size // 3
        del one  # so that a finished photo can be freed
        if filled >= pixels:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch
