"""Scoring against pycocotools at the size of IP102's test set: 3,798 images x 100 detections x 102 classes.

    python -m tests.benchmarks.scoring [--images N] [--repeats N]

The boxes are random, with a seed. Both sides start from data that is already loaded, and run on one thread.
"""

import argparse
from statistics import median
from time import perf_counter

import numpy as np

from pestctl.metrics.scores import score
from tests.metrics.reference import as_coco, random_problem, reference_table

CLASSES, DETECTIONS = 102, 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=3798)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    samples, results = random_problem(0, options.images, CLASSES, 3, DETECTIONS, grid=1, score_steps=10**6)
    names, loaded = [str(label) for label in range(CLASSES)], as_coco(samples, results, CLASSES)
    contenders = {
        "pycocotools": lambda: reference_table(*loaded),
        "pestctl, AP": lambda: score(samples, results, names, 0.5).coco.table,
        "pestctl, every score and the threshold": lambda: score(samples, results, names, None).summary(),
    }
    seconds, answers = {name: [] for name in contenders}, {}
    for _ in range(options.repeats):
        for name, contender in contenders.items():
            started = perf_counter()
            answers[name] = contender()
            seconds[name].append(perf_counter() - started)
    np.testing.assert_allclose(answers["pestctl, AP"], answers["pycocotools"], atol=1e-9)
    print(f"AP {np.nanmean(answers['pycocotools'][0]):.4f}, equal for every size, IoU and class")
    for name, times in seconds.items():
        print(f"{name:<40}{median(times):8.2f} s{median(seconds['pycocotools']) / median(times):8.1f}x")


if __name__ == "__main__":
    main()
