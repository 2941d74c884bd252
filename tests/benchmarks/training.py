"""Training YOLOX-S on rice photos, with Mosaic, Mixup and loading, against the reference model, loss and loader.

    python -m tests.benchmarks.training [--size N] [--batch N]

Both sides make their batches within their step, so that neither works during the other's turn, and both keep a moving
average. Every sample is a mosaic with Mixup, as the reference has it. Neither uses the time before its first step.
"""

import argparse
import io
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from yolox.config import YoloxConfig
from yolox.utils import ModelEMA

from pestctl.data.reading import read_data
from pestctl.data.writing import write_data
from pestctl.hardware import choose_hardware
from pestctl.machine import keep_freed_memory
from pestctl.recipe_files import load_recipe
from pestctl.sampling import evenly_spaced
from pestctl.training.learner import Learner
from pestctl.training.loader import Loader, batch_specs
from pestctl.training.setup import new_detector
from tests.benchmarks import harness

PHOTOS = 200
LEARNING_RATE = 1e-4


def our_step(dataset, size, batch, precision):
    changes = {"data.size": size, "train.batch_size": batch, "train.frozen": 0}
    recipe = load_recipe("paper/yolox-s").changed(changes | {"augment.mosaic": 1, "augment.mixup": 1})
    detector = new_detector(recipe, dataset)
    learner = Learner(detector, recipe.train, choose_hardware("cpu", precision))
    loader, specs = Loader(dataset.splits["train"], recipe, detector.stride), batch_specs(recipe, 0, lambda _: 0)
    numbers = count()
    return lambda _: learner.step(loader.batch(next(specs)), next(numbers), LEARNING_RATE, frozen=False)


def reference_step(dataset, size, batch, folder):
    warnings.simplefilter("ignore")  # the reference's, about CUDA
    write_data(dataset, folder, "coco")
    config = YoloxConfig.get_named_config("yolox-s")
    config.num_classes, config.input_size, config.data_num_workers = len(dataset.classes), (size, size), 0
    config.data_dir, config.train_ann, config.train_img_dir = str(folder), "train.json", "images"
    config.warmup_lr = LEARNING_RATE
    model, optimizer = config.get_model(), config.get_optimizer(batch)
    average = ModelEMA(model, 0.9998)
    with redirect_stdout(io.StringIO()):
        batches = iter(config.get_data_loader(batch, is_distributed=False))

    def step(_):
        images, targets, *_ = next(batches)
        optimizer.zero_grad()
        model(images.float(), targets.float())["total_loss"].backward()
        optimizer.step()
        average.update(model)

    return {"reference": step}


def main():
    keep_freed_memory()  # as the commands do
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    dataset = read_data(harness.data_folder() / harness.FOLDERS["rice"])
    dataset = replace(dataset, splits={"train": evenly_spaced(dataset.splits["train"], PHOTOS)})
    shape = options.size, options.batch
    ours = {f"pestctl, {precision}": our_step(dataset, *shape, precision) for precision in harness.precisions()}
    with TemporaryDirectory() as scratch, harness.peers_apart(reference_step, dataset, *shape, Path(scratch)) as peer:
        harness.compare(f"A step of {options.batch} images at {options.size}", ours, peer, [None], options.repeats)


if __name__ == "__main__":
    main()
