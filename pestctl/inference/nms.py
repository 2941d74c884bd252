"""Non-maximum suppression, without torch."""

import cv2
import numpy as np

from pestctl.structures import Detections

SAME_INSECT_IOU = 0.6


def suppress(found: Detections, iou: float, per_class: bool) -> Detections:
    """Keep the best of each cluster of boxes, best first."""
    if len(found) < 2:
        return found
    boxes = np.concatenate([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]], 1).astype(np.float64)
    groups = (found.labels if per_class else np.zeros(len(found))).astype(np.int32)
    return found[np.asarray(cv2.dnn.NMSBoxesBatched(boxes, found.scores, groups, 0.0, iou), np.int64)]  # type: ignore[arg-type]


def one_per_insect(found: Detections, threshold: float) -> Detections:
    """What `predict` reports, from per-class detections: one insect found as two species counts once."""
    return suppress(found[found.scores >= threshold], SAME_INSECT_IOU, per_class=False)
