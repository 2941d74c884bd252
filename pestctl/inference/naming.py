"""The step after NMS in a model that keeps examples: each insect is named by what its crop looks like."""

from collections.abc import Sequence

import numpy as np

from pestctl.backends import Model
from pestctl.card import Card
from pestctl.images import Photo
from pestctl.inference.calibration import softmax
from pestctl.inference.crops import CropEmbedder
from pestctl.inference.examples import Examples, with_unknown
from pestctl.inference.nms import SAME_INSECT_IOU, one_per_insect
from pestctl.inference.rivals import Rivals
from pestctl.inference.sources import Source, sharp_enough
from pestctl.names import NOT_AN_INSECT, UNKNOWN
from pestctl.overlaps import close_pairs
from pestctl.structures import Array, Detections

RANKED_NAMES, RANK_POWER = 5, 0.25  # for AP, an insect is listed under its likeliest names, scored as a scout would
LEAST_SUPPORT = 0.25  # of an insect's score: what a name keeps that the detector does not see there at all


def names_of(detector_classes: Sequence[str], species: Sequence[str]) -> tuple[str, ...]:
    """What a model with examples of `species` can say. A detector of one class only finds, so its name is dropped."""
    kept = detector_classes if len(detector_classes) > 1 else ()
    return (*dict.fromkeys(name for name in (*kept, *species) if name not in (UNKNOWN, NOT_AN_INSECT)), UNKNOWN)


class Namer:
    """An insect like none of the examples keeps the detector's name if that species has none; else it is unknown."""

    def __init__(self, card: Card, examples: Examples, embedder: CropEmbedder) -> None:
        assert card.examples
        self.settings, self.examples, self.embedder = card.examples, examples, embedder
        self.classes = names_of(card.classes, self.settings.species)
        self._of_examples = self._labels([*self.settings.species, UNKNOWN])
        self._of_detector = self._labels(card.classes) if len(card.classes) > 1 else None
        self._rivals = Rivals.of(card)

    @staticmethod
    def of(model: Model, device: str, precision: str) -> "Namer | None":
        if not (settings := model.card.examples):
            return None
        embedder = CropEmbedder(model.embedder(device, precision), settings.crop_size)
        return Namer(model.card, Examples.among(model.extras), embedder)

    def _labels(self, names: Sequence[str]) -> Array:
        return np.array([self.classes.index(name) if name in self.classes else -1 for name in names])

    def __call__(
        self, source: Source, photo: Photo, per_class: Detections, threshold: float | Array
    ) -> tuple[Detections, Detections]:
        """One box for each insect, and the list that AP is measured on, both with labels into `classes`."""
        # A crop costs a pass of the embedder, so under the threshold the detector's names stand, if it has any.
        insects = one_per_insect(per_class, 0 if self._of_detector is None else threshold)
        chances = self._chances(source, photo, insects)
        is_insect = chances.argmax(1) < len(self.classes)
        kept, chances = insects[is_insect], chances[is_insect, :-1]
        named, ranked = self._name(kept, chances), _ranked(kept, self._support(kept, per_class), chances)
        if self._of_detector is not None:
            pairs = close_pairs(per_class.boxes, insects.boxes)
            rest = per_class[np.delete(np.arange(len(per_class)), pairs.first[pairs.ious > SAME_INSECT_IOU])]
            rest = Detections(rest.boxes, rest.scores, self._of_detector[rest.labels])
            ranked = Detections.join([ranked, rest[rest.labels >= 0]])
        return named[named.scores >= float(np.min(threshold))], ranked

    def _chances(self, source: Source, photo: Photo, insects: Detections) -> Array:
        """[N, len(classes) + 1]: the probability of each name, and last that of a false alarm."""
        chances = np.zeros((len(insects), len(self.classes) + 1), np.float32)
        if not len(insects):
            return chances
        shortest = (insects.boxes[:, 2:] - insects.boxes[:, :2]).min()
        pixels = sharp_enough(source, photo, self.embedder.size / max(shortest, 1)).pixels
        embeddings = self.embedder(pixels, insects.boxes * (pixels.shape[1] / photo.width))
        evidence = with_unknown(self.examples.evidence(embeddings), self.settings.unknown_bar)
        chances[:, self._of_examples] = softmax(evidence, self.settings.sharpness)
        if self._of_detector is not None:
            self._hand_back(chances, insects)
        return chances

    def _hand_back(self, chances: Array, insects: Detections) -> None:
        """Where the detector's name has no examples, it takes the place of "unknown"."""
        assert self._of_detector is not None and insects.name_probabilities is not None
        unknown, first = len(self.classes) - 1, insects.name_probabilities
        rows = np.flatnonzero(~np.isin(self._of_detector[insects.labels], self._of_examples))
        chances[rows, self._of_detector[insects.labels[rows]]] = chances[rows, unknown] * first[rows]
        chances[rows, unknown] = 0

    def _name(self, insects: Detections, chances: Array) -> Detections:
        labels, rows = chances.argmax(1), np.arange(len(insects))
        others = np.where(np.arange(len(self.classes)) == labels[:, None], 0, chances)[:, :-1]
        runners_up = np.where(others.any(1), others.argmax(1), -1)
        return Detections(insects.boxes, insects.scores, labels, chances[rows, labels], runners_up)

    def _support(self, insects: Detections, per_class: Detections) -> Array:
        """[N, len(classes)]: the detector's score for each name, or for the insect where it does not know the name."""
        support = insects.scores[:, None].repeat(len(self.classes), 1)
        if self._rivals and self._of_detector is not None:
            is_species = (self._of_detector >= 0) & (self._of_detector < len(self.classes) - 1)
            scores = np.exp(self._rivals.evidence(insects, per_class))[:, is_species]
            support[:, self._of_detector[is_species]] = scores.clip(LEAST_SUPPORT * support[:, :1], support[:, :1])
        return support


def _ranked(insects: Detections, support: Array, chances: Array) -> Detections:
    """The examples' doubts lower the detector's scores. The two err on different insects, and rank best together."""
    scores = support * (chances / chances.max(1, keepdims=True)) ** RANK_POWER
    best = np.argsort(-scores, 1)[:, :RANKED_NAMES]
    scores = np.take_along_axis(scores, best, 1).ravel()
    return Detections(insects.boxes.repeat(best.shape[1], 0), scores, best.ravel())[scores > 0]
