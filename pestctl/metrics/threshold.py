"""Precision and recall against the threshold, and the choice of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pestctl.metrics.matching import Objects
from pestctl.metrics.operating_point import OperatingPoint
from pestctl.structures import Array, Detections

STEPS = np.arange(1, 100) / 100
SMOOTHING = 0.02  # the deviation of the Gaussian that F1 is smoothed with, in units of threshold
NEAR_F1, NEAR_COUNT = 0.01, 0.01  # differences that are too small to choose by, as shares


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    thresholds: Array
    hits: Array
    found: Array
    objects: int

    @staticmethod
    def of(objects: Objects, detections: Sequence[Detections], floor: float) -> "ThresholdCurve":
        # NMS and matching both go from the best score down, so a higher threshold only cuts off the tail.
        point = OperatingPoint.at(floor, objects, detections)
        thresholds = STEPS[floor <= STEPS] if floor <= STEPS[-1] else np.array([floor])

        def reaching(scores: Array) -> Array:
            return len(scores) - np.searchsorted(np.sort(scores), thresholds.astype(scores.dtype))

        scores = point.found.scores
        return ThresholdCurve(thresholds, reaching(scores[point.hit]), reaching(scores), len(point.objects))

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
        """Of the thresholds with nearly the best F1, the middle one of those that count most nearly right."""
        weights = np.exp(-0.5 * ((self.thresholds[:, None] - self.thresholds) / SMOOTHING) ** 2)
        smooth = weights @ self.f1 / weights.sum(1)
        good = np.flatnonzero(smooth >= smooth.max() * (1 - NEAR_F1))
        imbalance = abs(self.found[good] - self.objects)
        balanced = good[imbalance <= imbalance.min() + NEAR_COUNT * self.objects]
        return float(self.thresholds[balanced[len(balanced) // 2]])
