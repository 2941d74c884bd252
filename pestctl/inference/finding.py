"""Up to NMS: a photo is read, framed and looked at, again at another scale or in a window where that shows more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from pestctl.card import Card
from pestctl.images import ImageError, Photo
from pestctl.inference.detecting import detect
from pestctl.inference.doubts import doubts_about
from pestctl.inference.framing import Frame, frames
from pestctl.inference.rivals import Rivals
from pestctl.inference.scaling import SURE, Look, ScaledPhoto, ScaleSearch, typical_size
from pestctl.inference.second_look import LEAST_SCORE, look_closer
from pestctl.inference.sources import Source, read_photo, sharp_enough
from pestctl.structures import Array, Detections

MOST_INPUT_PIXELS = 600_000_000


class Framed(NamedTuple):
    source: Source
    photo: Photo
    frames: list[Frame]


@dataclass(frozen=True)
class Finder:
    network: Callable[[Array, float], Sequence[Array]]
    batch_pixels: int
    card: Card
    rivals: Rivals | None

    def doubts(self, look: Look) -> tuple[str, ...]:
        settings, photo = self.card.recipe.data, look.photo
        # Blur swells insects, and the coarser scale that is then chosen must not excuse it.
        scale = max(look.scale, min(settings.first_scale(photo.width, photo.height), 1) if settings.insect_sizes else 0)
        is_trap = settings.fit == "crops"
        return doubts_about(photo, scale, is_trap, typical_size(look.found) if is_trap else 0)

    def read(self, source: Source, content: Source) -> Framed:
        settings = self.card.recipe.data
        photo = read_photo(content, settings.least_scale)
        settings = settings.at_scale(photo.scale) if isinstance(photo, ScaledPhoto) else settings
        if prod(settings.input_size(photo.width, photo.height)) > MOST_INPUT_PIXELS:
            name = Path(source) if isinstance(source, str | PathLike) else Path("<photo>")
            raise ImageError(name, f"over {MOST_INPUT_PIXELS // 10**6} megapixels once it is scaled; lower --scale")
        return Framed(source, photo, frames(photo, settings, self.card.stride))

    def best_look(self, source: Source, floor: float) -> Look:
        return self.best_looks([self.read(source, source)], floor)[0]

    def best_looks(self, photos: Sequence[Framed], floor: float) -> list[Look]:
        settings, lowest = self.card.recipe.data, min(floor, SURE)

        def detect_at(photo: Photo, scale: float) -> Detections:
            tiles = frames(photo, settings.at_scale(scale), self.card.stride)
            return self._detect([Framed(photo, photo, tiles)], lowest)[0]

        looks = []
        for one, found in zip(photos, self._detect(photos, lowest), strict=True):
            look = Look(one.photo, one.frames[0].scale[0], found)
            if settings.photo_pixels and settings.insect_sizes and not isinstance(one.photo, ScaledPhoto):
                search = ScaleSearch(detect_at, settings.size, settings.photo_pixels[0], *settings.insect_sizes)
                look = search.best_look(look, partial(sharp_enough, one.source, one.photo, 1))
            looks.append(look._replace(found=look.found[look.found.scores >= floor]))
        return looks

    def _detect(self, photos: Sequence[Framed], floor: float) -> list[Detections]:
        recipe = self.card.recipe
        if not recipe.predict.second_look:
            return self._look(photos, floor)

        def look_at(window: Photo) -> Detections:
            return self._look([self.read(window, window)], floor)[0]

        firsts = zip(photos, self._look(photos, min(floor, LEAST_SCORE)), strict=True)
        seconds = (look_closer(look_at, one.source, one.photo, first, recipe) for one, first in firsts)
        return [found[found.scores >= floor] for found in seconds]

    def _look(self, photos: Sequence[Framed], floor: float) -> list[Detections]:
        inputs = [(one.photo, one.frames) for one in photos]
        return detect(self.network, self.batch_pixels, self.card.recipe.predict, inputs, floor, self.rivals)
