"""COCO's average precision. The numbers are those of pycocotools."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from pestctl.metrics.matching import UNMATCHED, Found, Objects, match, ranks
from pestctl.structures import Array, box_areas

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
SIZES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
COCO_CAP, CROWDED_CAP = 100, 500


@dataclass(frozen=True, eq=False)
class AveragePrecision:
    table: Array  # [sizes, IoUs, classes], 0 to 100; NaN where there is no such object
    objects: Array  # [sizes, classes]
    cap: int  # detections scored per photo and class

    def mean(self, size: str = "all", iou: float | None = None, classes: Array | int | None = None) -> float | None:
        """The mean over the classes that have objects; None if none has."""
        values = self.table[list(SIZES).index(size)]
        values = values if iou is None else values[np.isclose(IOUS, iou)]
        values = values if classes is None else values[:, classes]
        return None if np.isnan(values).all() else float(np.nanmean(values))

    def figures(self) -> dict[str, float | None]:
        """The six figures of a COCO table."""
        by_size = {f"ap_{size}": self.mean(size) for size in SIZES if size != "all"}
        return {"ap": self.mean(), "ap50": self.mean(iou=0.5), "ap75": self.mean(iou=0.75)} | by_size


def detection_cap(objects: Objects) -> int:
    """COCO's 100, unless a photo holds more objects than that."""
    most = int(np.bincount(objects.photos, minlength=1).max())
    return COCO_CAP if most <= COCO_CAP else ceil(most / CROWDED_CAP) * CROWDED_CAP


def _in_size(boxes: Array) -> Array:
    """[N, 4] -> [sizes, N]. As in COCO, a box on a boundary has both sizes."""
    areas = box_areas(boxes)
    return np.stack([(areas >= least) & (areas <= most) for least, most in SIZES.values()])


def _area_under_curve(hits: Array, false_alarms: Array, objects: int) -> list[float]:
    """AP at each IoU from running totals in order of score, both [IoUs, K]."""
    precision = np.pad(hits / np.maximum(hits + false_alarms, 1), ((0, 0), (0, 1)))  # 0 at a recall never reached
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return [
        100 * best[np.searchsorted(row / objects, RECALLS)].mean() for best, row in zip(envelope, hits, strict=True)
    ]


def average_precision(objects: Objects, found: Found, classes: int, cap: int) -> AveragePrecision:
    found = found[ranks(found.photos * classes + found.labels) < cap]
    wanted = _in_size(objects.boxes) & ~objects.ignored
    counts = np.stack([np.bincount(objects.labels[row], minlength=classes) for row in wanted])
    close, chosen = match(found, objects, IOUS, wanted, same_class=True)
    column_of = np.full(len(found), UNMATCHED)
    column_of[close] = np.arange(len(close))
    in_size = _in_size(found.boxes)

    table = np.full((len(SIZES), len(IOUS), classes), np.nan)
    order = np.argsort(found.labels, kind="stable")
    by_class = np.split(order, np.searchsorted(found.labels[order], np.arange(1, classes)))
    for size, label in np.argwhere(counts):
        rows = by_class[label][np.argsort(-found.scores[by_class[label]], kind="stable")]
        # Precision peaks only at a hit, so the curve is needed at the close detections alone.
        is_close = column_of[rows] != UNMATCHED
        taken = chosen[size][:, column_of[rows[is_close]]]
        matched, counted = taken != UNMATCHED, in_size[size, rows]
        false_alarms = counted.cumsum()[is_close] - (matched & counted[is_close]).cumsum(1)
        hits = (matched & wanted[size, taken]).cumsum(1)
        table[size, :, label] = _area_under_curve(hits, false_alarms, counts[size, label])
    return AveragePrecision(table, counts, cap)
