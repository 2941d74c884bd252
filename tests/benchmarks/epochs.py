"""Training images a second on rice, loading included: against torchvision's RetinaNet, or Ultralytics' YOLO26s.

    python -m tests.benchmarks.epochs retinanet --device cuda
    YOLO_OFFLINE=true unshare -n ultra/bin/python -m tests.benchmarks.epochs yolo26s --device cuda

Each side trains from random weights in a process of its own, with its own loader and augmentations, and in mixed
precision on a GPU. The first epoch, which warms up, and validation are not counted.
"""

import argparse
import csv
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch

from pestctl import runs
from pestctl.data.reading import read_data
from pestctl.data.writing import write_data
from pestctl.images import read_image
from pestctl.machine import keep_freed_memory, usable_cores
from pestctl.recipe_files import load_recipe
from pestctl.sampling import evenly_spaced
from pestctl.workflows.train import train
from tests.benchmarks import harness

LEARNING_RATE = 1e-4
VAL_PHOTOS = 8


def our_rate(data, options, recipe, changes):
    keep_freed_memory()  # as the commands do
    settings = {"epochs": options.epochs, "batch_size": options.batch, "lr": LEARNING_RATE, "lr_batch_size": None}
    settings |= {"frozen": 0, "validations": 1, "export": False, "needs_weights": False}
    changes = changes | {"data": {"path": str(data), "size": options.size, "split": "official"}, "train": settings}
    train(load_recipe(recipe).changed(changes), data.with_name("run"), options.device)
    with (data.with_name("run") / runs.METRICS).open() as file:
        first, *_, last = (row for row in csv.DictReader(file) if float(row["epoch"]) >= 1)
    return (int(last["step"]) - int(first["step"])) * options.batch / (float(last["seconds"]) - float(first["seconds"]))


def _flipped_photos(samples):
    batch = []
    for sample in samples:
        pixels, boxes = torch.tensor(read_image(sample.path).pixels).permute(2, 0, 1), torch.tensor(sample.boxes)
        if torch.rand(()) < 0.5:
            pixels, boxes[:, ::2] = pixels.flip(2), sample.width - boxes[:, [2, 0]]
        batch.append((pixels, boxes.float(), torch.tensor(sample.labels)))
    return batch


def torchvision_rate(data, options):
    from torchvision.models.detection import retinanet_resnet50_fpn

    dataset, device, size = read_data(data), options.device, options.size
    on_gpu, samples = device == "cuda", dataset.splits["train"]
    model = retinanet_resnet50_fpn(
        num_classes=len(dataset.classes), weights_backbone=None, min_size=size, max_size=size
    )
    optimizer = torch.optim.SGD(model.to(device).parameters(), LEARNING_RATE, momentum=0.9)
    workers = {"num_workers": usable_cores(), "persistent_workers": True, "pin_memory": True} if on_gpu else {}
    loader = torch.utils.data.DataLoader(samples, options.batch, shuffle=True, collate_fn=_flipped_photos, **workers)
    ends = []
    for _ in range(options.epochs):
        for batch in loader:
            batch = [[part.to(device, non_blocking=True) for part in one] for one in batch]
            targets = [{"boxes": boxes, "labels": labels} for _, boxes, labels in batch]
            with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
                loss = sum(model([pixels / 255 for pixels, *_ in batch], targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the GPU
        ends.append(perf_counter())
    return len(samples) * (options.epochs - 1) / (ends[-1] - ends[0])


def ultralytics_rate(data, options):
    harness.confine_ultralytics(data.parent)
    from ultralytics import YOLO

    model, seconds = YOLO("yolo26s.yaml"), []
    model.add_callback("on_train_epoch_start", lambda _: torch.set_num_threads(usable_cores()))  # it takes one fewer
    model.add_callback("on_train_epoch_start", lambda _: seconds.append(-perf_counter()))
    model.add_callback("on_train_epoch_end", lambda _: seconds.append(seconds.pop() + perf_counter()))
    settings = {"epochs": options.epochs, "batch": options.batch, "imgsz": options.size, "device": options.device}
    with chdir(data):
        model.train(data="data.yaml", workers=usable_cores(), close_mosaic=0, val=False, plots=False, **settings)
    return len(read_data(data).splits["train"]) * (options.epochs - 1) / sum(seconds[1:])


PEERS = {
    "retinanet": (torchvision_rate, "paper/retinanet-ascbf", {"model.pretrained": False}),
    "yolo26s": (ultralytics_rate, "paper/yolox-s", {"augment.mosaic": 1, "augment.mosaic_until": 1}),
}


def apart(call, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(call, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    for name, default in {"size": 640, "batch": 16, "epochs": 4, "photos": 992}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    peer_rate, recipe, changes = PEERS[options.peer]
    rice = read_data(harness.data_folder() / harness.FOLDERS["rice"])
    splits = {"train": evenly_spaced(rice.splits["train"], options.photos), "val": rice.splits["test"][:VAL_PHOTOS]}
    with TemporaryDirectory() as scratch:
        write_data(replace(rice, splits=splits), data := Path(scratch, "data"), "yolo")
        theirs, ours = apart(peer_rate, data, options), apart(our_rate, data, options, recipe, changes)
    print(f"Images a second: {recipe} {ours:.2f}, {options.peer} {theirs:.2f}; {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
