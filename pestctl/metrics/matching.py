"""Pairs detections with labelled objects by COCO's greedy rule, for every photo and IoU threshold at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from pestctl.structures import Array, Detections, Sample, box_areas, box_overlaps

UNMATCHED = -1


@dataclass(frozen=True, eq=False)
class _Boxes:
    """The boxes of many photos as one table, photo after photo."""

    photos: Array  # [N] positions in the list of samples, ascending
    boxes: Array  # [N, 4] float64
    labels: Array  # [N]

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def rows_of(self, photos: Array) -> list[slice]:
        return list(map(slice, np.searchsorted(self.photos, photos), np.searchsorted(self.photos, photos, "right")))


@dataclass(frozen=True, eq=False)
class Objects(_Boxes):
    ignored: Array

    @staticmethod
    def of(samples: Sequence[Sample]) -> "Objects":
        return Objects(
            np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples]),
            np.concatenate([sample.boxes for sample in samples], dtype=np.float64),
            np.concatenate([sample.labels for sample in samples]),
            np.concatenate([sample.ignored for sample in samples]),
        )


@dataclass(frozen=True, eq=False)
class Found(_Boxes):
    """Within a photo, the best score comes first."""

    scores: Array

    @staticmethod
    def of(detections: Sequence[Detections]) -> "Found":
        joined = Detections.join([found[np.argsort(-found.scores, kind="stable")] for found in detections])
        photos = np.repeat(np.arange(len(detections)), [len(found) for found in detections])
        return Found(photos, joined.boxes.astype(np.float64), joined.labels, joined.scores)


def ranks(groups: Array) -> Array:
    """How many earlier rows each row has in its own group."""
    order = np.argsort(groups, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return rank


def _close_pairs(found: Found, objects: Objects, least_iou: float, same_class: bool) -> tuple[Array, Array, Array]:
    """The rows in `found`, the rows in `objects` and the IoU of the pairs that could match."""
    found_areas, object_areas = box_areas(found.boxes), box_areas(objects.boxes)
    pairs = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    photos = np.intersect1d(found.photos, objects.photos)
    for rows, columns in zip(found.rows_of(photos), objects.rows_of(photos), strict=True):
        shared = box_overlaps(found.boxes[rows], objects.boxes[columns])
        own = found_areas[rows, None]
        # An ignored region covers whatever lies inside it, so there the overlap is a share of the detection alone.
        ious = shared / np.where(objects.ignored[columns], own, own + object_areas[columns] - shared).clip(min=1e-12)
        close = ious >= least_iou
        if same_class:
            close &= found.labels[rows, None] == objects.labels[columns]
        row, column = np.nonzero(close)
        pairs.append((row + rows.start, column + columns.start, ious[close]))
    found_rows, object_rows, overlaps = map(np.concatenate, zip(*pairs, strict=True))
    return found_rows, object_rows, overlaps


def match(found: Found, objects: Objects, least_ious: Array, wanted: Array, same_class: bool) -> tuple[Array, Array]:
    """Each detection, best first, takes the free object that it overlaps most, a wanted one if it can.

    least_ious [T] and wanted [A, objects] give A x T separate matchings. Returns the K rows of `found` that come
    close to any object, and the row in `objects` that each takes, or UNMATCHED: [A, T, K].
    """
    found_rows, object_rows, ious = _close_pairs(found, objects, least_ious.min(), same_class)
    close, owners = np.unique(found_rows, return_inverse=True)
    chosen = np.full((len(wanted), len(least_ious), len(close)), UNMATCHED, np.int32)
    free = np.ones((len(wanted), len(least_ious), len(objects)), bool)

    # Photos do not compete, so in turn n the n-th detection of every photo chooses at once.
    turns = ranks(found.photos[close])[owners]
    order = np.lexsort((object_rows, ious, owners, turns))
    for pairs in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1) if len(order) else []:
        rows, count = object_rows[pairs], len(pairs)
        choosers, starts = np.unique(owners[pairs], return_index=True)
        allowed = free[:, :, rows] & (ious[pairs] >= least_ious[:, None])
        preference = np.arange(count) + count * wanted[:, None, rows]  # later pairs overlap more
        best = np.maximum.reduceat(np.where(allowed, preference, UNMATCHED), starts, axis=2)
        taken = np.where(best == UNMATCHED, UNMATCHED, rows[best % count])
        chosen[:, :, choosers] = taken
        area, level, _ = hits = np.nonzero(taken != UNMATCHED)
        free[area, level, taken[hits]] = objects.ignored[taken[hits]]
    return close, chosen
