"""Scoring the model on val while it trains, through the same predictor as everything else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from pestctl.backends.torch.backend import TorchBackend
from pestctl.card import Card
from pestctl.data.augment import Views
from pestctl.hardware import Hardware
from pestctl.inference.predictor import Predictor
from pestctl.inference.rivals import Rivals
from pestctl.metrics.names import name_sharpness
from pestctl.metrics.scores import score
from pestctl.metrics.threshold import class_thresholds
from pestctl.models.detector import Detector
from pestctl.origin import trained_recipe
from pestctl.recipe import AugmentSettings
from pestctl.sampling import evenly_spaced
from pestctl.structures import Sample
from pestctl.training import processes
from pestctl.training.loader import to_batch

CHOSEN_ON_VAL = ("threshold", "name_sharpness", "class_thresholds")  # keys of both a Validation and a Card
LOSS_PHOTOS, _LOSS_BATCH = 16, 4  # the loss curve is only looked at, so a few photos will do


class Validation(NamedTuple):
    loss: float
    ap: float
    ap50: float
    threshold: float
    name_sharpness: float | None
    class_thresholds: dict[str, float]


def validate(detector: Detector, card: Card, samples: Sequence[Sample], hardware: Hardware, side: int) -> Validation:
    """Each photo is scored by exactly one process."""
    processes.share_buffers(detector)
    own = samples[processes.rank() :: processes.count()]
    found = list(Predictor(TorchBackend(detector, hardware), card).detect_all(sample.path for sample in own))
    shares = processes.gather(found)
    in_order = [shares[index % len(shares)][index // len(shares)] for index in range(len(samples))]
    scores = score(samples, in_order, card.classes, None, card.recipe.predict.score_floor)
    predict = card.recipe.predict
    threshold = scores.curve.cautious_threshold(predict.cautious)
    by_label = {} if predict.cautious else class_thresholds(scores.objects, in_order, predict.score_floor)
    by_name = {card.classes[label]: value for label, value in by_label.items()}
    sharpness = name_sharpness(Rivals.of(card), samples, in_order, threshold)
    loss = _loss(detector, card, samples, hardware, side)
    return Validation(loss, scores.ap, scores.ap50, threshold, sharpness, by_name)


def _loss(detector: Detector, card: Card, samples: Sequence[Sample], hardware: Hardware, side: int) -> float:
    views = Views(samples, trained_recipe(card).data, AugmentSettings(flip=0), side)
    chosen = evenly_spaced(range(len(samples)), LOSS_PHOTOS)
    losses = []
    for start in range(0, len(chosen), _LOSS_BATCH):
        batch = to_batch([views.make(i, np.random.default_rng(i), False) for i in chosen[start : start + _LOSS_BATCH]])
        with torch.no_grad(), hardware.autocast():
            losses.append(sum(map(float, detector.loss(batch.to(hardware.device)).values())))
    return float(np.mean(losses))
