"""Train on the first half of the fly clips, follow the flies through the second, and time video against the model.

python -m tests.benchmarks.video [--model RUN]
"""

import argparse
import csv
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter, process_time

import cv2
import numpy as np
from PIL import Image

from pestctl.data.writing import write_data
from pestctl.images import Photo
from pestctl.inference.loading import load
from pestctl.inference.scaling import ScaledPhoto
from pestctl.inference.video import Video
from pestctl.predictions.videos import Tracks
from pestctl.recipe_files import load_recipe
from pestctl.structures import DataSet, Sample, box_ious
from pestctl.visuals.raster import picture_bytes
from pestctl.workflows.predict import predict
from pestctl.workflows.train import train
from tests.benchmarks.harness import data_folder

HALF, CLIPS = 64, ("single_fly", "two_flies")


def labelled(clip):
    """Frame -> fly -> box."""
    frames = defaultdict(dict)
    for row in csv.DictReader(clip.with_suffix(".csv").read_text().splitlines()):
        frames[int(row["frame"])][row["track"]] = [float(row[key]) for key in ("x0", "y0", "x1", "y1")]
    return frames


def train_on_first_halves(clips, folder, epochs):
    splits = {"train": [], "val": []}
    for clip in clips:
        boxes = labelled(clip)
        for number, _, pixels in Video(clip):
            if number < HALF and number % 2 == 0:
                Image.fromarray(pixels).save(path := folder / f"{clip.stem}-{number}.jpg", quality=95)
                flies = np.array(list(boxes[number].values()))
                sample = Sample(path, 1024, 1024, flies, np.zeros(len(flies), int), np.zeros(len(flies), bool))
                splits["train" if number < 52 else "val"].append(sample)
    write_data(DataSet(folder, ("fly",), splits), folder / "flies", "coco")
    changes = {"data.path": str(folder / "flies"), "train.weights": "traps", "train.epochs": epochs}
    train(load_recipe("traps").changed(changes | {"train.batch_size": 16, "train.validations": 1}), folder / "run")
    return folder / "run"


def follow_second_half(clip, model, folder, every):
    half = folder / f"{clip.stem}.avi"
    writer = cv2.VideoWriter(str(half), cv2.VideoWriter.fourcc(*"FFV1"), 25, (1024, 1024))  # without loss
    for number, _, pixels in Video(clip):
        if number >= HALF:
            writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    writer.release()
    (video,) = predict([half], model, folder / "out", every=every, pictures=False, overwrite=True)["videos"]
    truth, ids = labelled(clip), defaultdict(list)
    for frame, number, box in sorted((b["frame"], t["id"], b["box"]) for t in video["tracks"] for b in t["boxes"]):
        ious = box_ious(np.array([box]), np.array(list(truth[HALF + frame].values())))[0]
        if ious.max() > 0.3:
            ids[list(truth[HALF + frame])[ious.argmax()]].append(number)
    switches = sum(first != second for numbers in ids.values() for first, second in pairwise(numbers))
    found = f"{sum(map(len, ids.values()))} of {video['frames_read'] * len(truth[HALF])} sightings"
    print(
        f"{clip.name}, every {every or 0.04} s: {len(video['tracks'])} tracks, {found}, {switches} changes of identity"
    )


def time_against_the_model(clip, model, repeats):
    predictor = load(model)
    photos = [Photo(frame.pixels, 1024, 1024) for frame in Video(clip)]

    def from_file():
        with TemporaryFile() as spool:
            Tracks(Video(clip), predictor, None, spool)

    scale = predictor.result(photos[0]).scale
    scaled = [ScaledPhoto(photo.pixels, 1024, 1024, scale=scale) for photo in photos]
    files = [picture_bytes(photo.pixels, Path("frame.jpg")) for photo in photos]
    jobs = {
        "model, called on each decoded frame": lambda: [predictor(photo) for photo in photos],
        "model, streaming decoded frames": lambda: sum(1 for _ in predictor.stream(photos)),
        "model, streaming them at a known scale": lambda: sum(1 for _ in predictor.stream(scaled, doubts=False)),
        "model, streaming the frames as JPEGs": lambda: sum(1 for _ in predictor.stream(files)),
        "video, read and tracked": from_file,
    }
    times = defaultdict(list)
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            wall, cpu = perf_counter(), process_time()
            job()
            times[name].append((perf_counter() - wall, process_time() - cpu))
    rates = {name: len(photos) / median(wall for wall, _ in runs[1:]) for name, runs in times.items()}
    *_, last = rates
    for name, rate in rates.items():
        cpu = 1000 * median(cpu for _, cpu in times[name][1:]) / len(photos)
        print(f"{name}: {rate:.1f} frames a second, {cpu:.1f} ms of CPU each; video is {rates[last] / rate:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a model that is trained already")
    parser.add_argument("--keep", type=Path, help="a new folder to work in")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    clips = [data_folder() / "fly-clips" / f"{name}.mp4" for name in CLIPS]
    with TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        model = options.model or train_on_first_halves(clips, folder, options.epochs)
        for clip, every in (clips[0], None), (clips[1], None), (clips[1], 0.4):
            follow_second_half(clip, model, folder, every)
        time_against_the_model(clips[1], model, options.repeats)


if __name__ == "__main__":
    main()
