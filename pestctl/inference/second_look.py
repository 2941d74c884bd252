"""A second, closer look at each small insect in a close-up, since a few patches say too little to be sure of one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pestctl.images import Photo
from pestctl.inference.nms import one_per_insect, suppress
from pestctl.inference.sources import Source, sharp_enough
from pestctl.recipe import InferenceRecipe
from pestctl.structures import Array, Detections, box_areas, box_overlaps

# A box is worth a look from the second score up; and from the first, in a photo with no box that reaches the third.
LEAST_SCORE, LIKELY_SCORE, CLEAR_SCORE = 0.08, 0.2, 0.5
WINDOW = 1.7  # its side, in sides of the box: about as a close-up frames an insect
WINDOW_SPAN = (0.15, 0.65)  # of the photo's shorter side: no nearer; and a wider one would show nothing new
MOST_LOOKS = 4
CORE = 0.6  # of the window's side: the second look answers for the boxes that are centred in there


def look_closer(
    detect: Callable[[Photo], Detections], source: Source, photo: Photo, first: Detections, recipe: InferenceRecipe
) -> Detections:
    """`first`, with its small boxes replaced by what `detect` finds in windows round them."""
    least = LIKELY_SCORE if first.scores.max(initial=0) >= CLEAR_SCORE else LEAST_SCORE
    windows = _windows(one_per_insect(first, least), np.array([photo.width, photo.height]))
    if not windows:
        return first
    pixels = sharp_enough(source, photo, recipe.data.size / min(window[2] - window[0] for window in windows)).pixels
    scale, parts = pixels.shape[1] / photo.width, []
    for window in windows:
        left, top, right, bottom = np.rint(window * scale).astype(int).tolist()
        cut = np.ascontiguousarray(pixels[top : max(bottom, top + 1), left : max(right, left + 1)])
        found = detect(Photo(cut, cut.shape[1], cut.shape[0]))
        found = replace(found, boxes=((found.boxes + [left, top] * 2) / scale).astype(np.float32))
        parts.append(found[_answers_for(window, found.boxes, photo)])
        first = first[~_answers_for(window, first.boxes, photo)]
    return suppress(Detections.join([first, *parts]), recipe.predict.nms_iou, per_class=True)


def _windows(insects: Detections, extent: Array) -> list[Array]:
    """Squares round the best of the small boxes. One that overlaps a better box is a part of that, and gets none."""
    windows: list[Array] = []
    narrowest, widest = np.array(WINDOW_SPAN) * extent.min()
    for rank, box in enumerate(insects.boxes):
        area = box_areas(box)
        side = max(WINDOW * area**0.5, 1.5 * (box[2:] - box[:2]).max(), narrowest)
        if side <= widest and not (box_overlaps(box[None], insects.boxes[:rank]) > area / 4).any():
            corner = ((box[:2] + box[2:] - side) / 2).clip(0, extent - side)
            windows.append(np.r_[corner, corner + side])
            if len(windows) == MOST_LOOKS:
                break
    return windows


def _answers_for(window: Array, boxes: Array, photo: Photo) -> Array:
    """[N] bool: whether a box is small enough for the window, and centred in its core or towards the photo's edge."""
    side = window[2] - window[0]
    rim = np.where(np.isclose(window, [0, 0, photo.width, photo.height]), 0, side * (1 - CORE) / 2)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    is_inside = ((centres >= window[:2] + rim[:2]) & (centres <= window[2:] - rim[2:])).all(1)
    return is_inside & ((boxes[:, 2:] - boxes[:, :2]).max(1) < 0.9 * side)
