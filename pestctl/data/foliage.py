"""Drawn leaves, healthy and diseased: spots and streaks are what a close-up model most often takes for a pest."""

import cv2
import numpy as np
from numpy.random import Generator

from pestctl.data.randomness import clouds, colour_near, grain, log_uniform, pick, shaded
from pestctl.structures import Array

GREENS = ((70, 130, 50), (110, 160, 60), (50, 95, 45), (140, 170, 80), (90, 140, 100))
DEAD = ((205, 185, 130), (215, 195, 80), (150, 105, 60), (95, 60, 35), (220, 215, 195))  # straw to brown, and mildew
GROUNDS = (*GREENS, (25, 40, 20), (115, 95, 70), (235, 235, 230), (200, 200, 205), (205, 160, 135))


def draw_foliage(side: int, rng: Generator) -> Array:
    """[side, side, 3] uint8: from one leaf that fills the picture to a dozen blades, before a blurred ground."""
    pixels = shaded(_filled(side, colour_near(rng, GROUNDS)), 1 + rng.uniform(0, 0.3) * clouds(rng, side, 6))
    leaves, heading = round(log_uniform(rng, 0.6, 12)), rng.uniform(0, 180)
    for number in range(leaves):
        if number in (0, leaves - 1):  # the leaves behind share one surface, which saves time
            surface = _leaf_surface(side, rng)
        _lay_leaf(pixels, surface, log_uniform(rng, 0.12, 1.2) / leaves**0.5, heading + rng.normal(0, 25), rng)
    pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 1.2))
    return cv2.addWeighted(pixels, 1, grain(rng, side, side), rng.uniform(0, 5), 0, dtype=cv2.CV_8U)


def leaves_of(texture: Array, ground: Array, rng: Generator) -> Array:
    """Blades cut from one pest-free picture [S, S, 3], before another. Drawn leaves alone would teach a model that
    whatever stands out and looks photographed is a pest."""
    side = len(ground)
    pixels = cv2.GaussianBlur(ground, (0, 0), log_uniform(rng, 0.2, 5))
    grey = cv2.cvtColor(texture, cv2.COLOR_RGB2GRAY).astype(np.float32) + 20
    detail = (grey / cv2.blur(grey, (side // 8 + 1,) * 2)).clip(0.5, 1.5)
    for _ in range(pick(rng, (1, 1, 2, 3))):
        surface = shaded(_leaf_surface(side, rng), detail) if rng.random() < 0.6 else diseased(texture, rng)
        _lay_leaf(pixels, surface, log_uniform(rng, 0.15, 0.8), rng.uniform(0, 180), rng)
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.9))


def diseased(pixels: Array, rng: Generator, degrees: float = 0) -> Array:
    """[S, S, 3] uint8, with spots, or with streaks that lie `degrees` from the vertical."""
    side, across = len(pixels), round(log_uniform(rng, 3, 30))
    damage = clouds(rng, side, (max(2, round(across / log_uniform(rng, 1, 14))), across))
    damage += 0.2 * clouds(rng, side, 32) - rng.uniform(0, 1.8)
    if degrees:
        turn = cv2.getRotationMatrix2D((side / 2, side / 2), degrees, 1)
        damage = cv2.warpAffine(damage, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
    fibres = 1 + rng.uniform(0, 0.15) * clouds(rng, side, (int(rng.integers(4, 40)), side // 2 + 1))
    for depth in (0, 0.3, 0.6):  # a halo, a rim and a centre
        share = ((damage - depth) * log_uniform(rng, 2, 10)).clip(0, 1)
        pixels = cv2.blendLinear(shaded(_filled(side, colour_near(rng, DEAD)), fibres), pixels, share, 1 - share)
    return pixels


def _filled(side: int, colour: Array) -> Array:
    return cv2.resize(colour.astype(np.uint8)[None, None], (side, side), interpolation=cv2.INTER_NEAREST)


def _leaf_surface(side: int, rng: Generator) -> Array:
    """Its veins run down the picture, and so do its lesions."""
    surface = _filled(side, colour_near(rng, GREENS if rng.random() < 0.9 else DEAD))
    if rng.random() < 0.8:
        surface = diseased(surface, rng)
    veins = rng.uniform(0.02, 0.08) * clouds(rng, side, (2, int(rng.integers(20, 120))))
    return shaded(surface, 1 + veins + 0.08 * clouds(rng, side, 4))


def _lay_leaf(pixels: Array, surface: Array, width: float, degrees: float, rng: Generator) -> None:
    """`width` is a share of the picture's side."""
    side = len(pixels)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), degrees, 1)
    turn[:, 2] = turn[:, 2] + rng.uniform(-0.3, 0.3, 2) * side
    along = np.linspace(-1, 1, 17)
    middle = 0.5 + rng.normal(0, 0.08) * along**2
    half = width / 2 * (1 - along**2)
    down = 0.5 + along * pick(rng, (0.5, 1, 2))
    outline = np.column_stack([np.r_[middle - half, (middle + half)[::-1]], np.r_[down, down[::-1]]]) * side
    mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [(outline @ turn[:, :2].T + turn[:, 2]).astype(np.int32)], 1)
    leaf = cv2.warpAffine(surface, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
    cv2.copyTo(cv2.convertScaleAbs(leaf, alpha=rng.uniform(0.65, 1.2)), mask, pixels)
