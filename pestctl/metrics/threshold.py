"""Precision and recall against the threshold, and the choice of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pestctl.inference.nms import one_per_insect
from pestctl.metrics.matching import Objects
from pestctl.metrics.operating_point import OperatingPoint
from pestctl.structures import Array, Detections

STEPS = np.arange(1, 100) / 100
SMOOTHING = 0.02  # the deviation of the Gaussian that the curves are smoothed with, in units of threshold
NEAR_F1, NEAR_COUNT = 0.02, 0.005  # differences that are too small to choose by, as shares
PHOTO_RECALL = 0.95  # the threshold leaves a detection on this share of the photos with a pest
LEAST_OBJECTS, LEAST_PHOTOS = 30, 2  # of a class on val, for a threshold of its own


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    thresholds: Array
    hits: Array
    found: Array
    objects: int
    count_error: Array
    photos_found: Array  # of those with a pest, how many have any detection

    @staticmethod
    def of(objects: Objects, detections: Sequence[Detections], floor: float) -> "ThresholdCurve":
        # NMS and matching both go from the best score down, so a higher threshold only cuts off the tail.
        point = OperatingPoint.at(floor, objects, detections)
        thresholds = STEPS[floor <= STEPS] if floor <= STEPS[-1] else np.array([floor])

        def reaching(scores: Array) -> Array:
            return len(scores) - np.searchsorted(np.sort(scores), thresholds.astype(scores.dtype))

        scores = point.found.scores
        true = np.bincount(point.objects.photos, minlength=point.photos)
        counts = np.stack([reaching(scores[rows]) for rows in point.found.rows_of(np.arange(point.photos))], 1)
        count_error = (abs(counts - true) / np.maximum(true, 1)).mean(1)
        photos_found = (counts[:, true > 0] > 0).sum(1)
        hits = reaching(scores[point.hit])
        return ThresholdCurve(thresholds, hits, counts.sum(1), len(point.objects), count_error, photos_found)

    @property
    def precision(self) -> Array:
        return self.hits / np.where(self.found, self.found, np.nan)

    @property
    def recall(self) -> Array:
        return self.hits / max(self.objects, 1)

    @property
    def f1(self) -> Array:
        return 2 * self.hits / np.maximum(self.found + self.objects, 1)

    def best_threshold(self) -> float:
        """Of the thresholds that overlook few photos and have nearly the best F1, the one that counts best."""
        weights = np.exp(-0.5 * ((self.thresholds[:, None] - self.thresholds) / SMOOTHING) ** 2)
        f1, count_error = (weights @ curve / weights.sum(1) for curve in (self.f1, self.count_error))
        allowed = self.photos_found >= PHOTO_RECALL * self.photos_found[0]
        good = np.flatnonzero(allowed & (f1 >= f1[allowed].max() * (1 - NEAR_F1)))
        best = good[count_error[good] <= count_error[good].min() + NEAR_COUNT]
        return float(self.thresholds[best[len(best) // 2]])

    def cautious_threshold(self, share: float = 1) -> float:
        """The best one, raised by `share` of what the pests allow: photos that all hold one show no false alarms.

        A threshold that k of n photos reach is reached by k / (n + 1) of new ones, so a small set raises nothing.
        """
        best = np.searchsorted(self.thresholds, self.best_threshold())
        keeps_photos = self.photos_found >= PHOTO_RECALL * (self.photos_found[0] + 1)
        keeps_insects = self.hits >= PHOTO_RECALL * self.hits[best]
        highest = np.flatnonzero(keeps_photos & keeps_insects).max(initial=best)
        return float(self.thresholds[best + round(share * (highest - best))])


def class_thresholds(objects: Objects, detections: Sequence[Detections], floor: float) -> dict[int, float]:
    """The best threshold for each class that has enough objects to choose one by; none if there is only one class."""
    final = [one_per_insect(found, floor) for found in detections]  # a box that loses to another class never counts
    counted, thresholds = objects[~objects.ignored], {}
    labels = np.unique(counted.labels).tolist()
    for label in labels if len(labels) > 1 else []:
        photos = counted.photos[counted.labels == label]
        if len(photos) >= LEAST_OBJECTS and len(set(photos)) >= LEAST_PHOTOS:
            own = [found[found.labels == label] for found in final]
            thresholds[label] = ThresholdCurve.of(objects[objects.labels == label], own, floor).best_threshold()
    return thresholds
