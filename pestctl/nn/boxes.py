"""Box geometry and coding. Boxes are [..., 4] x1, y1, x2, y2, and leading dimensions broadcast."""

import math

import torch
from torch import Tensor

_LARGEST_LOG_GROWTH = math.log(1000 / 16)


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Tensor) -> Tensor:
    size = sides(boxes)
    return size[..., 0] * size[..., 1]


def around(middle: Tensor, size: Tensor) -> Tensor:
    """Boxes from their centres and their widths and heights."""
    return torch.cat([middle - size / 2, middle + size / 2], -1)


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    width = torch.minimum(first[..., 2], second[..., 2]) - torch.maximum(first[..., 0], second[..., 0])
    height = torch.minimum(first[..., 3], second[..., 3]) - torch.maximum(first[..., 1], second[..., 1])
    return width.clamp(min=0) * height.clamp(min=0)


def ious(first: Tensor, second: Tensor) -> Tensor:
    """Element by element; `ious(a[:, :, None], b[:, None])` gives every pair within each image."""
    shared = overlaps(first, second)
    return shared / (areas(first) + areas(second) - shared).clamp(min=1e-9)


def giou_loss(first: Tensor, second: Tensor) -> Tensor:
    """1 - generalised IoU, element by element. torchvision's indexes by a mask, which makes a GPU wait for the host."""
    shared = overlaps(first, second)
    union = (areas(first) + areas(second) - shared).clamp(min=1e-9)
    span = torch.maximum(first[..., 2:], second[..., 2:]) - torch.minimum(first[..., :2], second[..., :2])
    return 2 - shared / union - union / (span[..., 0] * span[..., 1]).clamp(min=1e-9)


def encode_deltas(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Centre shifts in anchor sides, and logarithms of the growth."""
    size = sides(anchors)
    return torch.cat([(centres(boxes) - centres(anchors)) / size, (sides(boxes).clamp(min=1e-3) / size).log()], -1)


def decode_deltas(deltas: Tensor, anchors: Tensor) -> Tensor:
    size = sides(anchors)
    return around(
        centres(anchors) + deltas[..., :2] * size, deltas[..., 2:].clamp(max=_LARGEST_LOG_GROWTH).exp() * size
    )


def encode_distances(boxes: Tensor, points: Tensor) -> Tensor:
    """From points [..., 2] to the left, top, right and bottom sides; all positive inside the box."""
    return torch.cat([points - boxes[..., :2], boxes[..., 2:] - points], -1)


def decode_distances(distances: Tensor, points: Tensor) -> Tensor:
    return torch.cat([points - distances[..., :2], points + distances[..., 2:]], -1)
