"""Random scoring problems, and what pycocotools makes of them."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pestctl.structures import Detections, Sample


def sample(*objects, ignored=(), name="photo.jpg"):
    """Each object is (x1, y1, x2, y2, label); `ignored` lists positions."""
    table = np.array(objects, float).reshape(-1, 5)
    return Sample(Path(name), 640, 640, table[:, :4], table[:, 4].astype(int), np.isin(range(len(table)), ignored))


def found(*detections):
    """Each detection is (x1, y1, x2, y2, label, score)."""
    table = np.array(detections, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 5], table[:, 4].astype(int))


def random_problem(seed, images, classes, most_objects, detections, grid=8, score_steps=20):
    """Boxes lie on a grid and scores take few values, so that ties and boundary cases are common."""
    rng = np.random.default_rng(seed)

    def boxes(count):
        corners = rng.integers(0, 96 // grid, (count, 2))
        return np.hstack([corners, corners + rng.integers(1, 160 // grid, (count, 2))]) * grid

    samples, results = [], []
    for _ in range(images):
        count = rng.integers(0, most_objects + 1)
        objects = np.column_stack([boxes(count), rng.integers(0, classes, count)])
        samples.append(sample(*objects, ignored=np.flatnonzero(rng.random(count) < 0.15)))
        guesses = np.column_stack([boxes(detections), rng.integers(0, classes, detections)])
        near = np.flatnonzero(rng.random(detections) < (0.5 if count else 0))[: 6 * count]
        guesses[near] = objects[rng.integers(0, max(count, 1), len(near))]
        guesses[near, 2:4] += rng.integers(0, 32 // grid, (len(near), 2)) * grid
        results.append(found(*np.column_stack([guesses, rng.integers(1, score_steps, detections) / score_steps])))
    return samples, results


def _entry(image, box, label):
    x1, y1, x2, y2 = box
    return {"image_id": image, "category_id": label + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}


def as_coco(samples, results, classes):
    """The labels and the detections, loaded into pycocotools."""
    objects = [
        _entry(image, box, label) | {"iscrowd": int(ignored), "area": (box[2] - box[0]) * (box[3] - box[1])}
        for image, one in enumerate(samples, 1)
        for box, label, ignored in zip(one.boxes.tolist(), one.labels.tolist(), one.ignored, strict=True)
    ]
    guesses = [
        _entry(image, box, label) | {"score": score}
        for image, one in enumerate(results, 1)
        for box, label, score in zip(one.boxes.tolist(), one.labels.tolist(), one.scores.tolist(), strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image + 1} for image in range(len(samples))],
        "categories": [{"id": label + 1} for label in range(classes)],
        "annotations": [entry | {"id": number} for number, entry in enumerate(objects, 1)],
    }
    with redirect_stdout(io.StringIO()):
        truth.createIndex()
        return truth, truth.loadRes(guesses)


def reference_table(truth, guesses, cap=100):
    """pycocotools' AP as [sizes, IoUs, classes], with NaN where there is no such object."""
    judge = COCOeval(truth, guesses, "bbox")
    judge.params.maxDets = [cap]
    with redirect_stdout(io.StringIO()):
        judge.evaluate()
        judge.accumulate()
    table = judge.eval["precision"][..., 0].mean(1).transpose(2, 0, 1)
    return np.where(table < 0, np.nan, 100 * table)
