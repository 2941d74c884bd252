"""Boxes and their labels, drawn on a photo. Needs neither torch nor matplotlib."""

from collections import Counter
from collections.abc import Sequence
from colorsys import hsv_to_rgb

import cv2
import numpy as np

from pestctl.structures import Array
from pestctl.visuals.lettering import Colour, one_line, tag, wrapped

CROWD = 12  # with more boxes than this, names move to a key and each box keeps a short tag
SMALLEST_TEXT = 11
NOTICE_FILL: Colour = (176, 32, 32)

# The first colours are those that stand out on leaves and on yellow traps.
_PALETTE: tuple[Colour, ...] = (
    *((0, 98, 230), (230, 25, 75), (165, 60, 230), (245, 130, 20), (0, 170, 190), (240, 50, 200), (0, 200, 120)),
    *(
        (190, 120, 60),
        (110, 120, 255),
        (250, 165, 185),
        (255, 110, 95),
        (150, 210, 255),
        (190, 160, 255),
        (200, 70, 130),
    ),
)


def class_colour(label: int) -> Colour:
    if label < len(_PALETTE):
        return _PALETTE[label]
    red, green, blue = hsv_to_rgb(label * 0.618034 % 1, (0.9, 0.55)[label % 2], (1, 0.85, 0.7)[label % 3])
    return round(red * 255), round(green * 255), round(blue * 255)


def _stacked(tags: Sequence[Array]) -> Array:
    width = max(patch.shape[1] for patch in tags)
    return np.vstack([np.pad(patch, ((0, 0), (0, width - patch.shape[1]), (0, 0)), "edge") for patch in tags])


class _Canvas:
    """A copy of a photo that remembers where it has been drawn on, so that labels can keep out of the way."""

    def __init__(self, pixels: Array) -> None:
        self.pixels = np.array(pixels, order="C")
        self.height, self.width = pixels.shape[:2]
        self.busy = np.zeros(pixels.shape[:2], np.uint8)  # the cost of covering each pixel

    def outline(self, box: Sequence[int], colour: Colour, thickness: int) -> None:
        """The line runs outside the box where there is room, which leaves a small insect in view."""
        x1, y1, x2, y2 = box
        for ring in range(1, thickness + 1):
            inset = thickness - ring
            near = max(x1 - ring, inset), max(y1 - ring, inset)
            far = min(x2 + ring, self.width - inset) - 1, min(y2 + ring, self.height - inset) - 1
            cv2.rectangle(self.pixels, near, far, colour)
        self.busy[y1:y2, x1:x2] = 1

    def fitting_tag(self, name: str, suffix: str, size: int, fill: Colour) -> Array:
        """A tag no wider than the picture: smaller letters first, then a shorter name."""
        longest = 60
        while (patch := tag(f"{one_line(name, longest)}{suffix}", size, fill)).shape[1] > self.width and longest > 2:
            if size > SMALLEST_TEXT:
                size = max(SMALLEST_TEXT, min(size - 1, size * self.width // patch.shape[1]))
            else:
                longest = min(longest, len(name)) - 1
        return patch

    def place(self, patch: Array, corners: Sequence[tuple[int, int]]) -> None:
        """Paste `patch` with its top left at the corner where it hides least, moved to lie within the picture."""
        patch = patch[: self.height, : self.width]
        height, width = patch.shape[:2]
        inside = [(min(max(x, 0), self.width - width), min(max(y, 0), self.height - height)) for x, y in corners]
        area = min((np.s_[y : y + height, x : x + width] for x, y in inside), key=lambda area: self.busy[area].sum())
        self.pixels[area], self.busy[area] = patch, 8

    def label(self, patch: Array, box: Sequence[int], thickness: int) -> None:
        height, width = patch.shape[:2]
        x1, y1, x2, y2 = box[0] - thickness, box[1] - thickness, box[2] + thickness, box[3] + thickness
        above_or_below = [(x, y) for y in (y1 - height, y2) for x in (x1, x2 - width)]
        beside = [(x2, y1), (x1 - width, y1)] if width < 2 * (x2 - x1) < self.width / 4 else []
        self.place(patch, above_or_below + beside)

    def key(self, rows: Sequence[Array]) -> None:
        self.place(_stacked(rows), [(0, 0), (self.width, 0), (0, self.height), (self.width, self.height)])

    def notice(self, text: str, size: int) -> None:
        size = max(SMALLEST_TEXT, min(size, self.width // 30))
        self.place(_stacked(wrapped(text, size, NOTICE_FILL, self.width)), [(0, self.height), (0, 0)])


def draw_boxes(
    pixels: Array,
    boxes: Array,
    labels: Array,
    classes: Sequence[str],
    scores: Array | None = None,
    notice: str | None = None,
) -> Array:
    """A copy of `pixels` [h, w, 3] with `boxes` [N, 4], in its own coordinates, outlined and named."""
    canvas = _Canvas(pixels)
    size = max(SMALLEST_TEXT, round(9 + (canvas.width + canvas.height) / 110))
    corners = np.round(boxes).reshape(-1, 4).clip(0, (canvas.width, canvas.height) * 2).astype(int)
    crowded = len(corners) > CROWD
    typical = np.median(corners[:, 2:] - corners[:, :2]) if len(corners) else np.inf
    tag_size = round(np.clip(typical * 0.3, SMALLEST_TEXT if crowded else min(size, max(14, size / 2)), size))
    thickness = max(2, round(tag_size / 7)) if typical > 12 or not crowded else 1
    drawn = list(zip(corners.tolist(), map(int, labels), strict=True))
    for box, label in reversed(drawn):  # the best come first, and end on top
        canvas.outline(box, class_colour(label), thickness)
    if notice:
        canvas.notice(notice, size)
    counts = Counter(label for _, label in drawn)
    numbers = {label: f"#{label + 1} " if len(counts) > 1 else "" for label in counts}
    if crowded:
        key_size = max(SMALLEST_TEXT, min(size, canvas.height // (4 * len(counts))))
        rows = [(numbers[label] + classes[label], f": {n}", class_colour(label)) for label, n in counts.most_common()]
        canvas.key([canvas.fitting_tag(name, count, key_size, colour) for name, count, colour in rows])
    for index, (box, label) in enumerate(drawn):
        score = "" if scores is None else f" {scores[index]:.0%}"
        if not crowded:
            canvas.label(canvas.fitting_tag(classes[label], score, tag_size, class_colour(label)), box, thickness)
        elif short := (numbers[label] or score).strip():
            canvas.label(tag(short, tag_size, class_colour(label)), box, thickness)
    return canvas.pixels
