"""What a user of `predict` gets at one threshold: hits, misses, false alarms, counts and confusions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pestctl.inference.nms import one_per_insect
from pestctl.metrics.matching import UNMATCHED, Found, Objects, match
from pestctl.structures import Array, Detections

HIT_IOU = 0.5


def percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _object_taken(found: Found, objects: Objects, same_class: bool) -> Array:
    """For each detection, its object's row or UNMATCHED."""
    close, chosen = match(found, objects, np.array([HIT_IOU]), ~objects.ignored[None], same_class)
    taken = np.full(len(found), UNMATCHED)
    taken[close] = chosen[0, 0]
    return taken


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """Ignored objects, and the detections on them, have been left out."""

    objects: Objects
    found: Found
    missed: Array  # [objects] bool
    hit: Array  # [found] bool: the right place and the right class
    photos: int
    photos_with_detection: Array  # their positions

    @staticmethod
    def at(threshold: float, objects: Objects, detections: Sequence[Detections]) -> "OperatingPoint":
        found = Found.of([one_per_insect(in_photo, threshold) for in_photo in detections])
        taken = _object_taken(found, objects, same_class=True)
        counted = ~np.isin(taken, np.flatnonzero(objects.ignored))
        missed = ~np.isin(np.arange(len(objects)), taken)
        return OperatingPoint(
            objects=objects[~objects.ignored],
            found=found[counted],
            missed=missed[~objects.ignored],
            hit=taken[counted] != UNMATCHED,
            photos=len(detections),
            photos_with_detection=np.unique(found.photos),
        )

    def figures(self, label: int | None = None) -> dict[str, float | int | None]:
        """Overall, or for one class. A class's count error is the mean over the photos that hold or report it."""
        own_objects = slice(None) if label is None else self.objects.labels == label
        own_found = slice(None) if label is None else self.found.labels == label
        true = np.bincount(self.objects.photos[own_objects], minlength=self.photos)
        found = np.bincount(self.found.photos[own_found], minlength=self.photos)
        hits, errors = self.hit[own_found].sum(), abs(found - true) / np.maximum(true, 1)
        return {
            "objects": int(true.sum()),
            "found": int(found.sum()),
            "precision": percent(hits, found.sum()),
            "recall": percent(hits, true.sum()),
            "f1": percent(2 * hits, found.sum() + true.sum()),
            "count_error": percent(errors.sum(), self.photos if label is None else (true + found > 0).sum()),
        }

    def detection_rate(self) -> float | None:
        """The share of photos with a pest on which anything at all is reported."""
        with_pests = np.unique(self.objects.photos)
        return percent(np.isin(with_pests, self.photos_with_detection).sum(), len(with_pests))

    def confusion(self, classes: int) -> Array:
        """[true class, reported class]. The last row holds false alarms, and the last column misses."""
        missed, wrong = self.objects[self.missed], self.found[~self.hit]
        taken = _object_taken(wrong, missed, same_class=False)
        matrix = np.zeros((classes + 1, classes + 1), np.int64)
        np.add.at(matrix, (self.found.labels[self.hit],) * 2, 1)
        np.add.at(matrix, (np.append(missed.labels, classes)[taken], wrong.labels), 1)  # UNMATCHED picks the last
        np.add.at(matrix[:, -1], np.delete(missed.labels, taken[taken != UNMATCHED]), 1)
        return matrix
