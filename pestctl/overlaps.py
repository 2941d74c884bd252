"""Which boxes overlap, without comparing every box with every other.

A box that lies at least half inside another has its centre there. That holds for any pair with an IoU of 0.5 or more.
"""

from typing import NamedTuple

import numpy as np

from pestctl.structures import Array, box_areas, box_overlaps

_FEW_PAIRS = 10_000  # comparing so many takes less time than making a grid
_MOST_CELLS = 2**16  # along a side of the grid, so that group, column and row fit into one int64


class Pairs(NamedTuple):
    first: Array  # [P] rows of the first list
    second: Array  # [P] rows of the second
    shared: Array  # [P] area
    ious: Array  # [P]


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every number in each of the ranges, and which range it came from."""
    lengths = (stops - starts).clip(min=0)
    owners = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owners)) + (stops - lengths.cumsum())[owners], owners


def close_pairs(first: Array, second: Array, first_groups: Array | int = 0, second_groups: Array | int = 0) -> Pairs:
    """Pairs within one group, among them all in which the first box lies at least half inside the second."""
    if len(first) * len(second) <= _FEW_PAIRS:
        is_same = np.reshape(first_groups, (-1, 1)) == second_groups
        rows, others = np.nonzero((box_overlaps(first, second) > 0) & is_same)
    else:
        rows, others = _by_grid(first, second, first_groups, second_groups)
    one, other = first.take(rows, 0), second.take(others, 0)
    shared = box_areas(np.where([True, True, False, False], np.maximum(one, other), np.minimum(one, other)))
    return Pairs(rows, others, shared, shared / np.maximum(box_areas(one) + box_areas(other) - shared, 1e-12))


def _by_grid(first: Array, second: Array, first_groups: Array | int, second_groups: Array | int) -> tuple[Array, Array]:
    """The centres of `first` are sorted into a grid, and each of `second` looks up the cells that it covers."""
    side = max(np.abs(second[:, 2] - second[:, 0]).sum() / max(len(second), 1), 1e-6)

    def cells(points: Array) -> Array:
        return (points / side).clip(0, _MOST_CELLS - 1).astype(np.int64).T

    def key(group: Array | int, column: Array, row: Array) -> Array:
        return (np.asarray(group, np.int64) * _MOST_CELLS + column) * _MOST_CELLS + row

    keys = key(first_groups, *cells((first[:, :2] + first[:, 2:]) / 2))
    order = np.argsort(keys)
    (left, top), (right, bottom) = cells(second[:, :2] - side / 1000), cells(second[:, 2:] + side / 1000)
    columns, covering = _ranges(left, right + 1)
    groups = np.broadcast_to(second_groups, len(second))[covering]
    ends = (key(groups, columns, rows[covering]) for rows in (top, bottom + 1))
    positions, strips = _ranges(*(np.searchsorted(keys[order], end) for end in ends))
    return order[positions], covering[strips]
