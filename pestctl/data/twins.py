"""Near-duplicate photos: the same picture resized, compressed again or lightly marked.

Difference hashes propose pairs, and the thumbnails' fine detail confirms them. Hashes alone would pair all the photos
of one kind of trap, which share their outline and differ only in specks.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from pestctl.images import read_image
from pestctl.structures import Array

SIDE = 64
MAX_DISTANCE = 24  # of 256 bits
MIN_LIKENESS = 0.75  # correlation of fine detail
_MIN_DETAIL = 0.5  # grey levels; below this a picture is flat, and like no other
_ROUNDS, _KEY_BITS, _NEIGHBOURS = 64, 22, 6  # hashes MAX_DISTANCE apart share a key in some round 99.9% of the time
_BITS_SET = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def thumbnail(path: Path) -> Array:
    """[SIDE, SIDE] grey. Making it decodes the whole file, so a damaged one raises ImageError."""
    pixels = read_image(path, lambda width, height: SIDE / min(width, height)).pixels
    return cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _difference_hash(picture: Array) -> Array:
    small = cv2.resize(picture, (17, 16), interpolation=cv2.INTER_AREA)
    return (small[:, 1:] > small[:, :-1]).ravel()


def _close_pairs(bits: Array) -> list[tuple[int, int]]:
    """Rows of [N, 256] within MAX_DISTANCE. Each round sorts by a few random bits and compares neighbours only."""
    packed, rng = np.packbits(bits, axis=1), np.random.default_rng(0)
    pairs: set[tuple[int, int]] = set()
    for _ in range(_ROUNDS):
        # Further bits order the rows that share a key, so that the likest are neighbours even in a crowd.
        keys = np.packbits(bits[:, rng.permutation(256)[:64]], axis=1).copy().view(">u8").ravel().astype(np.uint64)
        order = np.argsort(keys, kind="stable")
        keys = keys[order] >> np.uint64(64 - _KEY_BITS)
        for step in range(1, _NEIGHBOURS + 1):
            rows = np.flatnonzero(keys[step:] == keys[:-step])
            first, second = np.sort([order[rows], order[rows + step]], axis=0)
            close = _BITS_SET[packed[first] ^ packed[second]].sum(1) <= MAX_DISTANCE
            pairs.update(zip(first[close].tolist(), second[close].tolist(), strict=True))
    return sorted(pairs)


def _detail(picture: Array) -> Array:
    grey = picture.astype(np.float32)
    return (cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2)).ravel()


def _likeness(first: Array, second: Array) -> float:
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def twin_groups(thumbnails: Sequence[Array]) -> list[list[int]]:
    """The positions of the photos in each group of two or more twins."""
    detailed = [position for position, picture in enumerate(thumbnails) if _detail(picture).std() >= _MIN_DETAIL]
    bits = np.array([_difference_hash(thumbnails[position]) for position in detailed], bool).reshape(-1, 256)
    groups = {position: [position] for position in detailed}
    for pair in _close_pairs(bits):
        first, second = (detailed[row] for row in pair)
        if groups[first] is groups[second]:
            continue
        if _likeness(_detail(thumbnails[first]), _detail(thumbnails[second])) >= MIN_LIKENESS:
            smaller, larger = sorted((groups[first], groups[second]), key=len)
            larger += smaller
            groups.update(dict.fromkeys(smaller, larger))
    return sorted(sorted(group) for position, group in groups.items() if len(group) > 1 and position == group[0])
