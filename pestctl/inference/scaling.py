"""Chooses the scale for each photo, so that the model sees its insects at sizes that it has learnt.

The first look gives the photo as many pixels as the training photos had, which is right for a whole card at any
resolution. If the insects then have an ordinary size, that is all. Otherwise the photo is looked at again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, log, sqrt
from typing import NamedTuple

import numpy as np

from pestctl.images import Photo
from pestctl.inference.specks import WINDOW, contact_sheet, find_specks
from pestctl.sampling import evenly_spaced
from pestctl.structures import Array, Detections, box_areas, box_centres, box_overlaps

SURE = 0.45  # only boxes that score this much choose the scale, so that no threshold changes it
STEP = 1.5  # from one finer scale to the next
FEW, GAIN = 6, 0.25  # a finer scale must show this many insects more, and this share more
MANY = 40  # so many small insects are reason enough to look closer
INSECT_SHARE = 0.7  # of the specks
FINEST, FINEST_FOR_SPECKS, MOST_PIXELS = 4.5, 1.6, 200_000_000  # of a closer look
SPECKS, TRIAL_SIDE = 25, 1024  # a finer scale is tried on this many specks, or on a square of this many pixels
OVERVIEW, SURE_IN_OVERVIEW = 0.2, 0.6  # the look at this share of the scale finds insects too large to be seen whole
PART_SHARE = 0.7  # a box with this much of it inside such an insect is a leg or a wing


class Look(NamedTuple):
    photo: Photo
    scale: float
    found: Detections  # in the photo's own pixels
    used_overview: bool = False  # whether some insect was too large to be seen at `scale`


@dataclass(frozen=True, eq=False)
class ScaledPhoto(Photo):
    """One whose scale is known, so that no other is tried."""

    scale: float = 1


def _sure(found: Detections) -> Array:
    return found.boxes[found.scores >= SURE]


def typical_size(found: Detections) -> float:
    """The median side of the sure boxes, or more where many are far larger than that; 0 if there is none."""
    sides = box_areas(_sure(found)) ** 0.5
    return float((np.percentile(sides, [50, 75]) / [1, 1.5]).max()) if len(sides) else 0


def _input_size(look: Look) -> float:
    return typical_size(look.found) * look.scale


@dataclass(frozen=True)
class ScaleSearch:
    detect: Callable[[Photo, float], Detections]  # at a scale, down to SURE at least
    crop_size: int  # in training
    photo_pixels: int  # the fewest that a training photo had
    smallest: float  # the range of a photo's typical insect that needs no second look, in the model's pixels
    largest: float

    def best_look(self, first: Look, whole_photo: Callable[[], Photo]) -> Look:
        """`whole_photo` decodes it again, with all its pixels."""
        look = self._with_large_insects(first)
        if _input_size(look) > self.largest and len(_sure(look.found)) >= FEW:
            return self._further(look)
        # A small photo is part of a card or a whole one. If whole, its insects have an ordinary size at this scale.
        as_whole_card = min(FINEST, sqrt(self.photo_pixels / (look.photo.width * look.photo.height)))
        if as_whole_card > 1.1 * look.scale and 0 < typical_size(look.found) * as_whole_card <= self.largest:
            look = self._again(look, as_whole_card)
        if len(_sure(look.found)) < FEW and look.scale * STEP < 1:
            look = look._replace(photo=whole_photo())
            look = self._again(look, self._scale_for_specks(look))
        if len(_sure(look.found)) >= FEW and _input_size(look) < self.smallest:
            look = look._replace(photo=whole_photo())
            look = self._again(look, self._scale_for_crowd(look))
        return look

    @property
    def _middle(self) -> float:
        return sqrt(self.smallest * self.largest)

    def _again(self, look: Look, scale: float) -> Look:
        if scale == look.scale:
            return look
        return self._with_large_insects(Look(look.photo, scale, self.detect(look.photo, scale)))

    def _with_large_insects(self, look: Look) -> Look:
        """An insect that would nearly fill a training crop is found in pieces, or not at all."""
        overview = self.detect(look.photo, look.scale * OVERVIEW)
        least_side = max(0.7 * self.crop_size, 2 * self.largest) / look.scale
        least_score = SURE if len(_sure(look.found)) < FEW else SURE_IN_OVERVIEW  # a false one would hide a crowd
        large = overview[(overview.scores >= least_score) & (box_areas(overview.boxes) >= least_side**2)]
        inside = box_overlaps(look.found.boxes, large.boxes).max(1, initial=0)
        apart = look.found[inside < PART_SHARE * box_areas(look.found.boxes)]
        return look._replace(found=Detections.join([large, apart]), used_overview=bool(len(large)))

    def _further(self, look: Look) -> Look:
        for _ in range(3):  # pieces of insects understate their size, so one step may fall short
            further = self._again(look, self._middle / typical_size(look.found))
            look = further if len(_sure(further.found)) else look
            if look is not further or _input_size(look) <= self.largest:
                break
        return look

    def _scale_for_specks(self, look: Look) -> float:
        """A scale at which most of the clearest specks are insects, if any. On a clean card they are dust."""
        specks = find_specks(look.photo, SPECKS)
        chosen, most = look.scale, max(FEW, INSECT_SHARE * len(specks)) - 1
        for scale in _finer_scales(look, FINEST_FOR_SPECKS) if len(specks) >= FEW else []:
            sheet, centres = contact_sheet(look.photo, specks, scale)
            found = self.detect(sheet, 1)
            seen = (abs(box_centres(_sure(found))[:, None] - centres).max(2) < WINDOW / 6).any(0).sum()
            seen = max(seen, INSECT_SHARE * len(_sure(found)))  # on a crowded card, they also lie round the specks
            if seen > most:
                chosen, most = scale, seen - 1
                if typical_size(found) >= self.smallest:
                    break
        return chosen

    def _scale_for_crowd(self, look: Look) -> float:
        """Small insects may be only the largest of many: go closer while a crowded part of the photo gains by it."""
        are_many = len(_sure(look.found)) >= MANY
        for scale in _finer_scales(look, FINEST):
            part, known = _crowded_part(look, TRIAL_SIDE / scale)
            trial = Look(part, scale, self.detect(part, scale))
            gain = len(_sure(trial.found)) - known
            if gain >= (0 if are_many and _input_size(look) < self.smallest else max(FEW, GAIN * known)):
                look = trial
            has_more_detail = scale < 0.9 and _input_size(look) < self._middle
            if not (has_more_detail or (look is trial and _input_size(look) < self.smallest)):
                break
        return look.scale


def _finer_scales(look: Look, finest: float) -> list[float]:
    finest = min(finest, sqrt(MOST_PIXELS / (look.photo.width * look.photo.height)))
    steps = round(log(finest / look.scale, STEP))
    return np.geomspace(look.scale, finest, max(steps, 0) + 1)[1:].tolist()


def _crowded_part(look: Look, side: float) -> tuple[Photo, int]:
    """The square, centred near an insect, that holds most of them, and their number."""
    centres, size = box_centres(_sure(look.found)), np.array([look.photo.width, look.photo.height])
    corners = (np.array(evenly_spaced(list(centres), 50)) - side / 2).clip(0, (size - side).clip(min=0)).astype(int)
    counts = ((centres >= corners[:, None]) & (centres < corners[:, None] + side)).all(2).sum(1)
    corner, decoded = corners[counts.argmax()], look.photo.pixels.shape[1] / look.photo.width
    width, height = np.minimum(size - corner, ceil(side)).tolist()
    left, top = (corner * decoded).astype(int)
    pixels = look.photo.pixels[top : top + ceil(height * decoded), left : left + ceil(width * decoded)]
    return Photo(np.ascontiguousarray(pixels), width, height), int(counts.max())
