"""From framed photos to their per-class detections: batch, run the back end, map back, suppress."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from pestctl.images import Photo
from pestctl.inference.framing import Frame
from pestctl.inference.nms import VOTER_SHARE, suppress, vote
from pestctl.inference.rivals import Rivals
from pestctl.recipe import PredictSettings
from pestctl.structures import Array, Detections, box_areas

# Before NMS a frame keeps its best candidates: this many, or one for every so many pixels if that is more.
LEAST_CANDIDATES, PIXELS_PER_CANDIDATE = 1000, 128

Network = Callable[[Array, float], Sequence[Array]]  # as a back end is called


def detect(
    network: Network,
    batch_pixels: int,
    settings: PredictSettings,
    photos: Sequence[tuple[Photo, Sequence[Frame]]],
    floor: float,
    rivals: Rivals | None = None,
) -> list[Detections]:
    """Each photo's detections from `floor` up, after NMS within each class. `rivals` weighs their names."""
    least = min(floor * VOTER_SHARE if settings.vote else floor, rivals.floor if rivals else 1)
    # Only frames of one shape share a batch, so no result depends on its neighbours' padding.
    by_shape: dict[tuple[int, ...], list[Frame]] = defaultdict(list)
    for _, frames in photos:
        for frame in frames:
            by_shape[frame.pixels.shape].append(frame)
    found: dict[Frame, Detections] = {}
    for (height, width, _), alike in by_shape.items():
        size = max(1, batch_pixels // (height * width))
        for start in range(0, len(alike), size):
            found |= _candidates(network, alike[start : start + size], least)
    return [_merge(photo, [found[frame] for frame in frames], floor, settings, rivals) for photo, frames in photos]


def _candidates(network: Network, batch: list[Frame], floor: float) -> dict[Frame, Detections]:
    images = (
        np.stack([frame.pixels for frame in batch])
        if batch[1:]
        else np.require(batch[0].pixels[None], None, ["C", "W"])
    )
    boxes, scores, labels, owners = network(images, floor)
    candidates = Detections(boxes, scores, labels)
    most = max(LEAST_CANDIDATES, images.shape[1] * images.shape[2] // PIXELS_PER_CANDIDATE)
    found = {}
    for index, frame in enumerate(batch):
        own = np.flatnonzero(owners == index)
        best = own[np.argpartition(-scores[own], most)[:most]] if len(own) > most else own
        found[frame] = frame.to_photo(candidates[best])
    return found


def _merge(
    photo: Photo, tiles: list[Detections], floor: float, settings: PredictSettings, rivals: Rivals | None
) -> Detections:
    """NMS is quadratic, so each tile is thinned before the tiles meet."""
    thinned = []
    for candidates in tiles:
        np.clip(candidates.boxes, 0, np.array([photo.width, photo.height] * 2, np.float32), out=candidates.boxes)
        inside = candidates[box_areas(candidates.boxes) > 0.01]
        kept = suppress(inside[inside.scores >= floor], settings.nms_iou, per_class=True)
        kept = vote(kept, inside) if settings.vote else kept
        thinned.append(rivals.weigh(kept, inside) if rivals else kept)
    return thinned[0] if len(tiles) == 1 else suppress(Detections.join(thinned), settings.nms_iou, per_class=True)
