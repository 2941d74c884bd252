"""Why a photo's count cannot be trusted. Each measure reads a thumbnail or a few windows, so it costs little."""

from math import ceil
from statistics import median

import cv2
import numpy as np

from pestctl.images import Photo, resize
from pestctl.structures import Array

BLURRED, DARK, SMALL, GLARE = "too blurred", "too dark", "too small", "too much glare"
MOST_BLUR, MOST_CLOSE_UP_BLUR = 2.5, 3.5  # the deviation of a Gaussian, in the model's pixels
FINEST_JUDGED = 1.5  # a photo that is enlarged more is soft through no fault of its focus
LARGEST_JUDGED = 80  # pixels across the typical insect: more are not needed to count it
LEAST_BRIGHTNESS = 45  # of 255
MOST_GLARE = 0.06  # of the card
LEAST_SIDE = 64  # of any photo's longer side
LEAST_CARD_PIXELS, LEAST_INSECT = 350_000, 5.5
_THUMBNAIL, _WINDOW, _CELLS = 160, 32, 5
_BLURS, _RIM = (1.0, 2.5), 6
_PIXELS = np.eye(_WINDOW, dtype=np.float32)
# [2, W - 2 rim, W]: each blur along one axis of a window, as a matrix that leaves out the rim.
_BLURRING = np.stack([cv2.GaussianBlur(_PIXELS, (1, 0), 0, sigmaY=blur)[_RIM:-_RIM] for blur in _BLURS])


def doubts_about(photo: Photo, scale: float, is_trap: bool, insect_size: float) -> tuple[str, ...]:
    """`scale` is the one at which the model saw the photo; `insect_size` is the typical one, in the photo's pixels."""
    step = ceil(max(photo.pixels.shape) / _THUMBNAIL)
    thumbnail = photo.pixels[::step].take(np.arange(0, photo.pixels.shape[1], step), 1)
    is_small = max(photo.width, photo.height) < LEAST_SIDE or (is_trap and _is_small_card(photo, insect_size))
    judged_at = min(scale, FINEST_JUDGED, LARGEST_JUDGED / insect_size if is_trap and insect_size else scale)
    brightness = brightness_of(thumbnail)
    blur = 0 if is_small else blur_of(photo, thumbnail, step, judged_at, brightness)
    signs = {
        BLURRED: blur > (MOST_BLUR if is_trap else MOST_CLOSE_UP_BLUR),
        DARK: brightness < LEAST_BRIGHTNESS,
        SMALL: is_small,
        GLARE: is_trap and glare_of(thumbnail) > MOST_GLARE,
    }
    return tuple(doubt for doubt, holds in signs.items() if holds)


def _is_small_card(photo: Photo, insect_size: float) -> bool:
    """In a very small photo the insects that are found are only the largest, so they must be larger to reassure."""
    if photo.width * photo.height < LEAST_CARD_PIXELS:
        return insect_size < 3 * LEAST_INSECT
    return 0 < insect_size < LEAST_INSECT


def strongest_channel(pixels: Array) -> Array:
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)


def brightness_of(thumbnail: Array) -> float:
    """Of the brightest fiftieth, so that a lit insect or card before a black ground is not dark."""
    darker = cv2.calcHist([strongest_channel(thumbnail)], [0], None, [256], [0, 256]).cumsum()
    return float(darker.searchsorted(0.98 * darker[-1], "right"))


def blur_of(photo: Photo, thumbnail: Array, step: int, scale: float, brightness: float) -> float:
    """The Gaussian that would blur sharp edges as the photo's clearest are; 0 if it has no edges to judge by.

    Blurring by b lowers the slope of an edge of blur s to 1 / hypot(s, b), so two blurs give s. A shaken photo is
    blurred one way only, so the worst of four directions counts.
    """
    side = max(2, round(_WINDOW / scale * photo.pixels.shape[1] / photo.width))
    strip = np.concatenate([_window(photo.pixels, x * step, y * step, side) for x, y in _edges(thumbnail)])
    grey = cv2.cvtColor(resize(strip, _WINDOW, _WINDOW * len(strip) // side), cv2.COLOR_RGB2GRAY)
    fine, coarse = _slopes(grey.reshape(-1, _WINDOW, _WINDOW).astype(np.float32))  # each [4, windows]
    ratios = (fine / coarse.clip(min=1e-3)).clip(min=1.001) ** 2
    blurs = np.sqrt(((_BLURS[1] ** 2 - ratios * _BLURS[0] ** 2) / (ratios - 1)).clip(min=0))
    is_edge = (coarse > 0.006 * (brightness + 10)) & (coarse > 0.3 * coarse.max(0))
    judged = [own[edges] for own, edges in zip(blurs, is_edge, strict=True)]
    return max((median(own.tolist()) for own in judged if len(own) >= 4), default=0)


def _window(pixels: Array, x: int, y: int, side: int) -> Array:
    """A square round a point. Past the photo's edge, the last pixel is repeated."""
    left, top = x - side // 2, y - side // 2
    if min(left, top, pixels.shape[1] - left - side, pixels.shape[0] - top - side) >= 0:
        return pixels[top : top + side, left : left + side]
    return cv2.getRectSubPix(pixels, (side, side), (left + (side - 1) / 2, top + (side - 1) / 2))


def _edges(thumbnail: Array) -> list[tuple[int, int]]:
    """The point of most contrast in each cell of a grid."""
    contrast = strongest_channel(cv2.absdiff(thumbnail, cv2.blur(thumbnail, (3, 3))))
    height, width = (ceil(side / _CELLS) for side in contrast.shape)
    corners = [(x, y) for y in range(0, contrast.shape[0], height) for x in range(0, contrast.shape[1], width)]
    best = [cv2.minMaxLoc(contrast[y : y + height, x : x + width])[3] for x, y in corners]
    return [(x + across, y + down) for (x, y), (across, down) in zip(corners, best, strict=True)]


def _slopes(windows: Array) -> Array:
    """[N, W, W] -> [2, 4, N]: after each blur, the steepest slope across, down and along both diagonals."""
    blurred = _BLURRING[:, None] @ windows @ _BLURRING[:, None].swapaxes(2, 3)
    maps = np.ascontiguousarray(blurred.transpose(2, 3, 0, 1))  # the windows last, so that whole rows are vectorised
    corner, right, below, opposite = maps[:-1, :-1], maps[:-1, 1:], maps[1:, :-1], maps[1:, 1:]
    steps = right - corner, below - corner, opposite - corner, below - right
    return np.stack([abs(step).max(0).max(0) for step in steps], 1) / np.sqrt([[1], [1], [2], [2]])


def glare_of(thumbnail: Array) -> float:
    """The share of a coloured card that is washed out. A white board, table or label is white without glare."""
    red, green, blue = cv2.split(thumbnail)
    weakest = cv2.min(cv2.min(red, green), blue)
    # Glare fades into the card, while anything else meets it at an edge.
    is_smooth = cv2.morphologyEx(weakest, cv2.MORPH_GRADIENT, np.ones((3, 3))) < 50
    parts = cv2.connectedComponents(is_smooth.astype(np.uint8), connectivity=4)[1]
    coloured = np.bincount(parts[is_smooth & (strongest_channel(thumbnail) - weakest >= 60)], minlength=1)
    if coloured.max() < 0.03 * parts.size:
        return 0
    largest = (parts == coloured.argmax()).astype(np.uint8)
    card = cv2.fillConvexPoly(np.zeros_like(largest), cv2.convexHull(cv2.findNonZero(largest)), 1)
    # White with a hard edge is more likely a label, so it counts for a third.
    return float((np.where(largest, 1, 1 / 3) * (weakest >= 225))[card > 0].mean())
