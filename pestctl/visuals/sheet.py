"""Pictures laid out in rows, pixel for pixel, each with its colour bar and caption underneath."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from pestctl.structures import Array
from pestctl.visuals.boxes import NOTICE_FILL
from pestctl.visuals.lettering import Colour, tag

PAPER: Colour = (255, 255, 255)
NARROWEST = 150  # a column needs this many pixels for its caption


@dataclass(frozen=True, eq=False)
class ColourBar:
    colours: Array  # [256, 3] uint8, low to high
    low: float = 0
    high: float = 1
    marks: Sequence[float] = ()  # values to point at, such as a threshold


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


def _wrapped(text: str, size: int, width: int, fill: Colour = PAPER) -> list[Array]:
    """Lines no wider than `width`, broken at a space where there is one."""
    end = len(text)
    while end > 1 and (wide := tag(text[:end], size, fill).shape[1]) > width:
        fitting = max(1, min(end - 1, end * width // wide + 1))
        end = space if (space := text.rfind(" ", 0, fitting + 1)) > 0 else fitting
    rest = text[end:].lstrip()
    return [tag(text[:end], size, fill), *(_wrapped(rest, size, width, fill) if rest else [])]


def _colour_bar(bar: ColourBar, size: int, width: int) -> Array:
    top, thickness = size // 2, size * 2 // 3
    values = np.linspace(bar.low, bar.high, 5 if width > 22 * size else 3)
    numbers = [tag(f"{float(f'{value:.3g}'):g}", size * 9 // 10, PAPER) for value in values]
    strip = _blank(top + thickness + size // 4 + len(numbers[0]), width)
    strip[top : top + thickness] = bar.colours[np.linspace(0, 255, width).astype(int)]
    line = max(1, size // 14)
    for x, number in zip(np.linspace(0, width - line, len(values)).astype(int), numbers, strict=True):
        left = np.clip(x - number.shape[1] // 2, 0, width - number.shape[1])
        _paste(strip, number, left, len(strip) - len(number))
        strip[top + thickness : top + thickness + size // 4, x : x + line] = 0
    for mark in bar.marks:
        x = round((mark - bar.low) / (bar.high - bar.low) * (width - 1))
        pointer = np.array([(x - top, 1), (x + top, 1), (x, top + thickness - 1)], np.int32)
        cv2.fillConvexPoly(strip, pointer, PAPER)
        cv2.polylines(strip, [pointer], True, (0, 0, 0), line, cv2.LINE_AA)
    return strip


def compose(rows: Sequence[Sequence[Panel]], notice: str | None = None) -> tuple[Array, list[list[int]]]:
    """The sheet, and the box x1, y1, x2, y2 of each panel's picture on it. The first starts at the sheet's corner."""
    columns = [[max(NARROWEST, panel.pixels.shape[1]) for panel in row] for row in rows]
    # Letters grow with the sheet, to stay readable when it is fitted to a page.
    size = max(12, round(max(map(sum, columns)) / max(map(len, rows)) ** 0.5 / 42))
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
            for patch in [bar, *(line for text in panel.caption for line in _wrapped(text, size, column))]:
                patches.append((patch, left, y))
                y += len(patch)
            left, bottom = left + column + gap, max(bottom, y)
        top = bottom + gap
    for line in _wrapped(notice, size, width, NOTICE_FILL) if notice else []:
        patches += [(np.full((len(line), width, 3), NOTICE_FILL, np.uint8), 0, top), (line, 0, top)]
        top += len(line)
    sheet = _blank(top, width)
    for patch, x, y in patches:
        _paste(sheet, patch, x, y)
    return sheet, boxes
