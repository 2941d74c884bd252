"""How a photo becomes the model's input, whole or in tiles, and how boxes find their way back."""

from dataclasses import dataclass
from itertools import product
from math import ceil, inf

import numpy as np

from pestctl.images import PAD_GREY, Photo, resize
from pestctl.recipe import InputSettings
from pestctl.structures import Array, Detections

TILE_PIXELS = 2048 * 1600  # the most that goes through the model at once
SEAM_MARGIN = 8  # both tiles report an insect centred this near their seam, and NMS keeps one


@dataclass(frozen=True, eq=False)
class Frame:
    """One input of the model. Its pixel (x, y) is the photo's ((x, y) + origin) / scale."""

    pixels: Array  # [H, W, 3] uint8, padded at the right and the bottom
    scale: tuple[float, float]
    origin: tuple[int, int] = (0, 0)
    core: tuple[float, float, float, float] = (-inf, -inf, inf, inf)  # it answers for boxes centred in here

    def to_photo(self, found: Detections) -> Detections:
        corners = np.ascontiguousarray(found.boxes.T) + np.array(self.origin * 2)[:, None]  # [4, N]
        (left, top, right, bottom), (x, y) = self.core, (corners[:2] + corners[2:]) / 2
        boxes = (corners / np.array(self.scale * 2)[:, None]).T.astype(np.float32)
        return Detections(boxes, found.scores, found.labels)[(x >= left) & (x < right) & (y >= top) & (y < bottom)]


def _padded(pixels: Array, stride: int) -> Array:
    height, width = pixels.shape[:2]
    if height % stride == width % stride == 0:
        return pixels
    canvas = np.empty((ceil(height / stride) * stride, ceil(width / stride) * stride, 3), np.uint8)
    canvas[:height, :width] = pixels
    canvas[height:] = canvas[:, width:] = PAD_GREY
    return canvas


def _spans(length: int, longest: int, overlap: int, stride: int) -> list[tuple[int, int, float, float]]:
    """Cover a side with tiles that start on the model's grid: start, end, and the start and end of the core."""
    tiles = max(1, ceil((length - overlap) / (longest - overlap)))
    step = ceil((length - overlap) / tiles / stride) * stride
    seams = [-inf, *(tile * step + overlap / 2 for tile in range(1, tiles)), inf]
    return [
        (tile * step, (tile + 1) * step + overlap, seams[tile] - SEAM_MARGIN, seams[tile + 1] + SEAM_MARGIN)
        for tile in range(tiles)
    ]


def frames(photo: Photo, settings: InputSettings, stride: int) -> list[Frame]:
    width, height = settings.input_size(photo.width, photo.height)
    pixels, scale = resize(photo.pixels, width, height), (width / photo.width, height / photo.height)
    if settings.fit != "crops" or width * height <= TILE_PIXELS:
        return [Frame(_padded(pixels, stride), scale)]
    # Tiles overlap by a training crop: whatever the model has learnt to see whole lies whole in the tile that owns it.
    overlap = ceil(settings.size / stride) * stride
    longest = max(int((TILE_PIXELS / 2) ** 0.5), 2 * overlap)  # half the size: a large photo needs memory too
    rows, columns = _spans(height, longest, overlap, stride), _spans(width, longest, overlap, stride)
    return [
        Frame(_padded(pixels[top:bottom, left:right], stride), scale, (left, top), (x1, y1, x2, y2))
        for (top, bottom, y1, y2), (left, right, x1, x2) in product(rows, columns)
    ]
