"""Close-ups as if taken from further away: shrunk, and set into a wider scene. Some scenes hold no pest."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from pestctl.data.foliage import diseased, draw_foliage, leaves_of
from pestctl.data.randomness import log_uniform, pick
from pestctl.data.view import View
from pestctl.images import resize
from pestctl.structures import Array, box_overlaps

PHOTO_SPAN = (0.16, 0.55)  # of the scene's side
PHOTOS = (0, 0, 0, 1, 1, 2, 3)  # how many a scene holds
DECOYS = (0, 0, 0, 1, 2)  # pest-free insets, lest the edge of an inset be learnt as the mark of a pest


def draw_scene(
    first: View, another: Callable[[], View], background: Callable[[], View | None], side: int, rng: Generator
) -> View:
    """`first` and `another()` are whole photos, with boxes as shares of their sides; `background()` is pest-free."""

    def pest_free() -> Array:
        piece = background() if rng.random() < 0.8 else None
        if piece is None:
            return draw_foliage(side, rng)
        if rng.random() < 0.65:
            return leaves_of((background() or piece).pixels, piece.pixels, rng)
        return diseased(piece.pixels, rng, rng.uniform(0, 180)) if rng.random() < 0.5 else piece.pixels

    count = pick(rng, PHOTOS)
    pixels = _out_of_focus(first.pixels, side, rng) if count and rng.random() < 0.3 else pest_free()
    for _ in range(pick(rng, DECOYS)):
        _inset(pixels, pest_free(), _random_place(side, rng), rng)
    places, boxes, labels = np.zeros((0, 4), int), [np.zeros((0, 4))], [np.zeros(0, np.int64)]
    for number in range(count):
        place = _random_place(side, rng)
        if box_overlaps(place[None], places).any():
            continue
        photo = another() if number else first
        if rng.random() < 0.5:
            photo = View(photo.pixels[:, ::-1], abs([1, 0, 1, 0] - photo.boxes[:, [2, 1, 0, 3]]), photo.labels)
        _inset(pixels, photo.pixels, place, rng)
        places = np.vstack([places, place])
        boxes.append(np.tile(place[:2], 2) + photo.boxes * np.tile(place[2:] - place[:2], 2))
        labels.append(photo.labels)
    return View(pixels, np.concatenate(boxes), np.concatenate(labels))


def _out_of_focus(pixels: Array, side: int, rng: Generator) -> Array:
    """The photo's colours, with no shape left."""
    cells = int(rng.integers(1, 5))
    colours = cv2.resize(pixels, (cells, cells), interpolation=cv2.INTER_AREA)
    return cv2.resize(colours, (side, side), interpolation=cv2.INTER_CUBIC)


def _random_place(side: int, rng: Generator) -> Array:
    size = np.ceil(side * log_uniform(rng, *PHOTO_SPAN) * np.exp(rng.uniform(-0.2, 0.2) * np.array([1, -1])))
    corner = rng.integers(side - size + 1)
    return np.r_[corner, corner + size].astype(int)


def _inset(scene: Array, pixels: Array, place: Array, rng: Generator) -> None:
    """Paint `pixels` over `place`, with a hard edge or a faded one."""
    left, top, right, bottom = place.tolist()
    fade = pick(rng, (0.001, 0.06, 0.12))
    down, across = ((1 - abs(np.linspace(-1, 1, n + 2, dtype="f")[1:-1])) / 2 for n in (bottom - top, right - left))
    share = (np.minimum(down[:, None], across) / fade).clip(max=1)
    behind = scene[top:bottom, left:right]
    behind[:] = cv2.blendLinear(resize(pixels, right - left, bottom - top), behind, share, 1 - share)
