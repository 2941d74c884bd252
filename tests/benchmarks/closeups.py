"""How many pests a close-up model finds from further away, and how many clean leaves it flags.

python -m tests.benchmarks.closeups runs/rice --data ip102-rice --negatives clean-leaves

Each photo is shrunk to a share of a 4:3 frame's width (or height, if that is less) and set at a random place: on its
own border colour, and on a pest-free photo. Its pest is smaller still. It is found if a box has IoU 0.5 with it.
"""

import argparse
from pathlib import Path

import numpy as np

import pestctl
from pestctl.data.prepare import prepare_data
from pestctl.images import read_image, resize
from pestctl.photo_files import find_images
from pestctl.recipe import DataSettings
from pestctl.structures import box_ious

FRAME = np.array([1200, 900])


def from_afar(sample, share, backdrop, rng):
    """The frame, and the photo's boxes in it."""
    scale = share * (FRAME / [sample.width, sample.height]).min()
    width, height = size = np.rint(scale * np.array([sample.width, sample.height])).astype(int)
    pixels = resize(read_image(sample.path).pixels, int(width), int(height))
    frame = np.empty((*FRAME[::-1], 3), np.uint8)
    if backdrop is None:
        frame[:] = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), 0)
    else:
        frame[:] = resize(read_image(backdrop, lambda width, _: FRAME[0] / width).pixels, *FRAME.tolist())
    left, top = rng.integers(FRAME - size + 1)
    frame[top : top + height, left : left + width] = pixels
    return frame, sample.boxes * scale + [left, top] * 2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--data", required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--negatives", type=Path)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    predictor, rng = pestctl.load(options.model), np.random.default_rng(0)
    samples = prepare_data(DataSettings(path=options.data)).splits[options.split]
    samples = [samples[index] for index in rng.permutation(len(samples))[: options.count]]
    leaves = find_images(options.negatives) if options.negatives else []
    for ground, backdrops in {"its border colour": [None], "a pest-free photo": leaves}.items():
        for parts in (3, 5) if backdrops else ():
            hits = []
            for number, sample in enumerate(samples):
                frame, boxes = from_afar(sample, 1 / parts, backdrops[number % len(backdrops)], rng)
                hits.extend(box_ious(boxes, predictor(frame).boxes).max(1, initial=0) >= 0.5)
            print(f"1/{parts} of the frame, on {ground}: {np.mean(hits):.1%} of {len(hits)} pests found")
    if leaves:
        print(f"Pest-free photos flagged: {np.mean([len(predictor(leaf)) > 0 for leaf in leaves]):.1%}")


if __name__ == "__main__":
    main()
