"""What a model costs: the arithmetic that ran, and the time from a decoded photo to its boxes."""

from collections.abc import Callable, Iterable, Sequence
from statistics import mean, median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from pestctl.inference.predictor import Predictor
from pestctl.structures import Array

MOST_REPEATS = 50


class Work(NamedTuple):
    """Of one pass through a model."""

    macs: int  # of convolutions, matrix products and attention
    counts: Array  # [2, L] for each level, the positions scored and all positions; L is 0 for a dense model
    strides: Sequence[int]  # [L]


def average_work(passes: Sequence[Work], photos: int) -> dict[str, Any]:
    """The cost of a photo, which may have taken several passes, one for each tile. Ratios are percentages."""
    gmacs = sum(work.macs for work in passes) / photos / 1e9
    active, every = np.sum([work.counts for work in passes], 0)
    return {
        "gmacs": gmacs,
        "gflops": 2 * gmacs,
        "active_ratio": float(100 * active.sum() / every.sum()) if len(every) else 100.0,
        "active_by_stride": dict(zip(map(str, passes[0].strides), (100 * active / every).tolist(), strict=True)),
    }


def median_seconds(call: Callable[[], object], budget: float) -> float:
    """Repeat `call` for about `budget` seconds, and at least once."""
    times: list[float] = []
    while not times or (sum(times) + times[-1] < budget and len(times) < MOST_REPEATS):
        started = perf_counter()
        call()
        times.append(perf_counter() - started)
    return median(times)


def latency(predictor: Predictor, photos: Iterable[Array], budget: float) -> float:
    """Seconds from pixels to final boxes at batch 1: the mean of each photo's median over `budget` seconds."""
    medians, warm = [], set()
    for pixels in photos:
        size = predictor.card.recipe.data.input_size(pixels.shape[1], pixels.shape[0])
        shape = tuple(-(-side // predictor.card.stride) for side in size)
        if shape not in warm:  # back ends plan their kernels once for each input shape
            warm.add(shape)
            predictor(pixels)
        medians.append(median_seconds(lambda: predictor(pixels), budget))  # noqa: B023 (called at once)
    return mean(medians)
