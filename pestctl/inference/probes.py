"""Inputs to try a model on when the user gives none."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from pestctl.card import Card
from pestctl.images import ImageError, find_images, read_image, resize
from pestctl.structures import Array

T = TypeVar("T")


def noise(width: int, height: int) -> Array:
    """Coloured blobs, the same at every call: [height, width, 3] uint8."""
    coarse = np.random.default_rng(0).integers(0, 256, (height // 8 + 1, width // 8 + 1, 3), np.uint8)
    return resize(coarse, width, height)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of `items`, evenly spaced."""
    count = min(count, len(items))
    return [items[step * len(items) // count] for step in range(count)]


def own_photos(card: Card, count: int) -> list[Path]:
    """Up to `count` readable photos from the data that a model was trained on; none if it is not on this machine."""
    if card.recipe.data.path is None:
        return []
    data = Path(card.recipe.data.path)
    return [path for path in spread(find_images(data.parent if data.is_file() else data), count) if _is_readable(path)]


def _is_readable(path: Path) -> bool:
    try:
        read_image(path, lambda *_: 1 / 8)
    except ImageError:
        return False
    return True
