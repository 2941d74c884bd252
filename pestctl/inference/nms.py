"""Non-maximum suppression, without torch."""

import cv2
import numpy as np

from pestctl.overlaps import close_pairs
from pestctl.structures import Array, Detections

SAME_INSECT_IOU = 0.6
VOTER_SHARE = 0.5  # a voter scores at least this share of the box it votes on, so no threshold changes the outcome
_BLOCK = 1000


def suppress(found: Detections, iou: float, per_class: bool) -> Detections:
    """Keep the best of each cluster of boxes, best first.

    OpenCV compares each box with all that it has kept, so a crowd is given to it in blocks.
    """
    if len(found) <= _BLOCK or iou < 0.5:  # `close_pairs` finds no looser pairs
        return _suppress_block(found, iou, per_class)
    found, kept = found[np.argsort(-found.scores, kind="stable")], found[:0]
    for start in range(0, len(found), _BLOCK):
        block = found[start : start + _BLOCK]
        pairs = close_pairs(block.boxes, kept.boxes, block.labels * per_class, kept.labels * per_class)
        free = np.delete(np.arange(len(block)), pairs.first[pairs.ious > iou])
        kept = Detections.join([kept, _suppress_block(block[free], iou, per_class)])
    return kept


def _suppress_block(found: Detections, iou: float, per_class: bool) -> Detections:
    if len(found) < 2:
        return found
    boxes = np.concatenate([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]], 1).astype(np.float64)
    groups = (found.labels if per_class else np.zeros(len(found))).astype(np.int32)
    return found[np.asarray(cv2.dnn.NMSBoxesBatched(boxes, found.scores, groups, 0.0, iou), np.int64)]  # type: ignore[arg-type]


def vote(kept: Detections, candidates: Detections) -> Detections:
    """Move each kept box to the score-weighted mean of the candidates that agree with it, itself among them."""
    pairs = close_pairs(kept.boxes, candidates.boxes, kept.labels, candidates.labels)
    scores = candidates.scores[pairs.second]
    weights = ((pairs.ious > SAME_INSECT_IOU) & (scores >= VOTER_SHARE * kept.scores[pairs.first])) * scores**2
    totals = np.bincount(pairs.first, weights, len(kept))
    corners = [np.bincount(pairs.first, weights * corner, len(kept)) for corner in candidates.boxes[pairs.second].T]
    return Detections((corners / totals).T.astype(np.float32, order="C"), kept.scores, kept.labels)


def one_per_insect(found: Detections, threshold: float | Array) -> Detections:
    """What `predict` reports, from per-class detections: one insect found as two species counts once.

    `threshold` may hold one for each class. An insect that fails its best class's is not handed to the next best.
    """
    thresholds = np.atleast_1d(threshold).astype(found.scores.dtype)
    kept = suppress(found[found.scores >= thresholds.min()], SAME_INSECT_IOU, per_class=False)
    return kept[kept.scores >= thresholds[kept.labels]] if len(thresholds) > 1 else kept
