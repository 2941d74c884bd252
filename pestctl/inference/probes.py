"""Inputs to try a model on when the user gives none."""

from pathlib import Path

import numpy as np

from pestctl.card import Card
from pestctl.images import ImageError, read_image, resize
from pestctl.origin import trained_recipe
from pestctl.photo_files import find_images
from pestctl.sampling import evenly_spaced
from pestctl.structures import Array


def noise(width: int, height: int) -> Array:
    """Coloured blobs, the same at every call: [height, width, 3] uint8."""
    coarse = np.random.default_rng(0).integers(0, 256, (height // 8 + 1, width // 8 + 1, 3), np.uint8)
    return resize(coarse, width, height)


def own_photos(card: Card, count: int) -> list[Path]:
    """Up to `count` readable photos from the data that a model was trained on; none if it is not on this machine."""
    if (place := trained_recipe(card).data.path) is None:
        return []
    folder = Path(place).parent if Path(place).is_file() else Path(place)
    return list(filter(_is_readable, evenly_spaced(find_images(folder), count)))


def _is_readable(path: Path) -> bool:
    try:
        read_image(path, lambda *_: 1 / 8)
    except ImageError:
        return False
    return True
