"""Everything that changes during training follows from one number: the share of the schedule that is done."""

from math import cos, pi
from typing import NamedTuple

from pestctl.recipe import Recipe, TrainSettings

STEP_DROPS = (8 / 12, 11 / 12)
YOLOX_LR_RANGE, YOLOX_FLAT_END = (5e-4, 5e-2), 0.05
FINAL_LR = 0.01  # of the peak


class Phase(NamedTuple):
    frozen: bool
    mosaic: bool
    batch_size: int


def phase_at(recipe: Recipe, done: float) -> Phase:
    train = recipe.train
    frozen = done < train.frozen
    batch_size = (train.frozen_batch_size if frozen else None) or train.batch_size
    return Phase(frozen, done < recipe.augment.mosaic_until, batch_size)


def learning_rate(train: TrainSettings, done: float, step: int, batch_size: int) -> float:
    peak = train.lr * batch_size / train.lr_batch_size if train.lr_batch_size else train.lr
    warm = step / train.warmup_steps if train.warmup_steps else done / train.warmup if train.warmup else 1
    if train.schedule == "yolox":
        peak = min(max(peak, YOLOX_LR_RANGE[0]), YOLOX_LR_RANGE[1])
        return peak * (0.1 + 0.9 * warm**2 if warm < 1 else _cosine(done, train.warmup, 1 - YOLOX_FLAT_END))
    decay = 0.1 ** sum(done >= drop for drop in STEP_DROPS) if train.schedule == "step" else _cosine(done, 0, 1)
    return peak * decay * min(1, 0.001 + 0.999 * warm)


def _cosine(done: float, start: float, end: float) -> float:
    along = 1 if done >= end else max(0, (done - start) / (end - start))
    return FINAL_LR + (1 - FINAL_LR) * (1 + cos(pi * along)) / 2
