"""Pictures laid out in rows, pixel for pixel, each with its colour bar and caption underneath."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from pestctl.structures import Array
from pestctl.visuals.boxes import NOTICE_FILL
from pestctl.visuals.lettering import Colour, tag, wrapped

PAPER: Colour = (255, 255, 255)
NARROWEST = 150  # a column needs this many pixels for its caption


@dataclass(frozen=True, eq=False)
class ColourBar:
    colours: Array  # [256, 3] uint8, low to high
    low: float = 0
    high: float = 1
    marks: Sequence[float] = ()  # values to point at, such as a threshold

    def share(self, values: Any) -> Any:
        """How far along the bar each value lies, from 0 to 1."""
        return (values - self.low) / (self.high - self.low)


@dataclass(frozen=True, eq=False)
class Panel:
    pixels: Array  # [h, w, 3] uint8
    caption: Sequence[str] = ()
    bar: ColourBar | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # what the caption says, for --json


def _blank(height: int, width: int) -> Array:
    return np.full((height, width, 3), PAPER, np.uint8)


def _paste(sheet: Array, patch: Array, x: int, y: int) -> None:
    area = sheet[y : y + patch.shape[0], x : x + patch.shape[1]]
    area[:] = patch[: area.shape[0], : area.shape[1]]


def _round_values(low: float, high: float, most: int) -> Array:
    """At most `most` round numbers from `low` to `high`."""
    rough = (high - low) / (most - 1)
    steps = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(rough))
    step = steps[steps >= rough][0]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def _colour_bar(bar: ColourBar, size: int, width: int) -> Array:
    top, thickness = size // 2, size * 2 // 3
    values = _round_values(bar.low, bar.high, 6 if width > 22 * size else 4)
    numbers = [tag(f"{value:g}", size * 9 // 10, PAPER) for value in values]
    strip = _blank(top + thickness + size // 4 + len(numbers[0]), width)
    strip[top : top + thickness] = bar.colours[np.linspace(0, 255, width).astype(int)]
    line = max(1, size // 14)
    for x, number in zip((bar.share(values) * (width - line)).astype(int), numbers, strict=True):
        left = np.clip(x - number.shape[1] // 2, 0, width - number.shape[1])
        _paste(strip, number, left, len(strip) - len(number))
        strip[top + thickness : top + thickness + size // 4, x : x + line] = 0
    for mark in bar.marks:
        x = round(bar.share(mark) * (width - 1))
        pointer = np.array([(x - top, 1), (x + top, 1), (x, top + thickness - 1)], np.int32)
        cv2.fillConvexPoly(strip, pointer, PAPER)
        cv2.polylines(strip, [pointer], True, (0, 0, 0), line, cv2.LINE_AA)
    return strip


def compose(rows: Sequence[Sequence[Panel]], notice: str | None = None) -> tuple[Array, list[list[int]]]:
    """The sheet, and the box x1, y1, x2, y2 of each panel's picture on it. The first starts at the sheet's corner."""
    columns = [[max(NARROWEST, panel.pixels.shape[1]) for panel in row] for row in rows]
    # Letters grow with the sheet, to stay readable when it is fitted to a page.
    size = round(max(12, 5 + max(map(sum, columns)) / max(map(len, rows)) ** 0.5 / 52))
    gap = size * 2 // 3
    width = max(sum(widths) + gap * (len(widths) - 1) for widths in columns)
    patches, boxes, top = [], [], 0
    for row, widths in zip(rows, columns, strict=True):
        left, bottom = 0, top
        for panel, column in zip(row, widths, strict=True):
            y = top + len(panel.pixels)
            boxes.append([left, top, left + panel.pixels.shape[1], y])
            patches.append((panel.pixels, left, top))
            bar = _colour_bar(panel.bar, size, column) if panel.bar else _blank(size // 4, 1)
            for patch in [bar, *(line for text in panel.caption for line in wrapped(text, size, PAPER, column))]:
                patches.append((patch, left, y))
                y += len(patch)
            left, bottom = left + column + gap, max(bottom, y)
        top = bottom + gap
    for line in wrapped(notice, size, NOTICE_FILL, width) if notice else []:
        patches += [(np.full((len(line), width, 3), NOTICE_FILL, np.uint8), 0, top), (line, 0, top)]
        top += len(line)
    sheet = _blank(top, width)
    for patch, x, y in patches:
        _paste(sheet, patch, x, y)
    return sheet, boxes
