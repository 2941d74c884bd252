"""How well `teach` names, and how often a run says "unknown". It works in a new folder, OUT.

python -m tests.benchmarks.naming cards greenhouse-cards OUT     five crops of each species, on the bundled model
python -m tests.benchmarks.naming folders ip102-rice OUT         `train` on trainval as species folders
python -m tests.benchmarks.naming held-out ip102-rice OUT        `photos` without four species, which are then taught
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import pestctl
from pestctl.data.reading import read_data
from pestctl.data.writing import write_data
from pestctl.images import read_image
from pestctl.inference.crops import crop
from pestctl.inference.examples import with_unknown
from pestctl.names import UNKNOWN
from pestctl.recipe_files import load_recipe, parse_overrides
from pestctl.structures import box_ious
from pestctl.teaching.embedding import Example
from pestctl.teaching.fitting import fit
from pestctl.workflows.evaluate import evaluate
from pestctl.workflows.teach import teach
from pestctl.workflows.train import train

# Drawn at random from IP102's 14 rice pests, before any was tried.
HELD_OUT = ("asiatic rice borer", "rice leaf roller", "white backed plant hopper", "grain spreader thrips")
DRAWS = 40


def five_of_each(labels, rng):
    return np.concatenate([rng.permutation(np.flatnonzero(labels == label))[:5] for label in np.unique(labels)])


def cards(dataset, out, options):
    """The examples are cut by their labelled boxes. The others are named in the boxes that the model finds."""
    finder, labelled, found, labels = pestctl.load("traps", photos=1), [], [], []
    for sample in dataset.splits["train"]:
        pixels = read_image(sample.path).pixels
        boxes = finder(pixels).boxes
        for box, label, ious in zip(sample.boxes, sample.labels, box_ious(sample.boxes, boxes), strict=True):
            if ious.max(initial=0) >= 0.3:
                labelled.append(crop(pixels, box).copy())
                found.append(crop(pixels, boxes[ious.argmax()]).copy())
                labels.append(label)
    labels, rng = np.array(labels), np.random.default_rng(options.seed)
    for row in five_of_each(labels, rng):
        (folder := out / "crops" / dataset.classes[labels[row]]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(labelled[row]).save(folder / f"{row}.jpg", quality=90)
    print(f"Taught in {teach([out / 'crops'], 'traps', out / 'run')['seconds']:.0f} s")

    embedder = pestctl.load(out / "run", photos=1).namer.embedder
    examples, queries, shares = embedder.embed(labelled), embedder.embed(found), []
    for _ in range(DRAWS):
        rows = five_of_each(labels, rng)
        fitted = fit([Example(str(labels[row]), row, examples[row]) for row in rows], finder.classes)
        evidence = with_unknown(fitted.examples.evidence(queries), fitted.unknown_bar)
        names = np.array([*fitted.species, UNKNOWN])[evidence.argmax(1)]
        shares.append(np.delete(names == labels.astype(str), rows).mean())
    print(f"Of the {len(labels) - len(rows)} other insects found, named rightly over {DRAWS} draws of the examples:")
    print(f"  mean {np.mean(shares):.1%}, worst {min(shares):.1%}")
    started, cpu = time.perf_counter(), time.process_time()
    embedder.embed([found[row % len(found)] for row in range(100)])
    print(f"100 crops take {time.perf_counter() - started:.2f} s, and {time.process_time() - cpu:.2f} s of CPU")


def species_of(dataset, sample):
    return dataset.classes[sample.labels[0]]


def sort_photos(dataset, samples, out):
    for sample in samples:
        (out / species_of(dataset, sample)).mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.path, out / species_of(dataset, sample))
    return out


def train_photos(data, out, options):
    train(load_recipe("photos").changed(parse_overrides(options.set) | {"data.path": str(data)}), out)
    return out


def folders(dataset, out, options):
    run = train_photos(sort_photos(dataset, dataset.splits["train"], out / "folders"), out / "run", options)
    result = evaluate(run, data=dataset.root, split="test", report=False)
    print({key: result[key] for key in ("images", "ap", "ap50", "named_rightly")})


def report_photos(run, dataset):
    """A photo's name is that of its best detection that has a known one."""
    predictor, rows = pestctl.load(run), []
    for sample, result in zip(
        dataset.splits["test"], predictor.stream(one.path for one in dataset.splits["test"]), strict=True
    ):
        names = [predictor.classes[label] for label in result.found.labels if predictor.classes[label] != UNKNOWN]
        true = species_of(dataset, sample)
        rows.append((true in HELD_OUT, bool(names), names[:1] == [true]))
    is_held_out, is_named, is_right = np.array(rows).T
    for who, own in {"The four": is_held_out, "The others": ~is_held_out}.items():
        named, right = is_named[own].mean(), is_right[own].mean()
        print(f"  {who}: {named:.1%} of {own.sum()} photos get a name, and {right:.1%} the right one")


def held_out(dataset, out, options):
    trainval, rng = dataset.splits["train"], np.random.default_rng(options.seed)
    others = [one for one in trainval if not {dataset.classes[label] for label in one.labels} & set(HELD_OUT)]
    if not options.model:
        write_data(replace(dataset, splits={"train": others}), out / "others", "voc")
    run = options.model or train_photos(out / "others", out / "run", options)
    print("Trained without the four:")
    report_photos(run, dataset)
    for name in HELD_OUT:
        own = [sample for sample in trainval if species_of(dataset, sample) == name]
        sort_photos(dataset, [own[row] for row in rng.permutation(len(own))[:20]], out / "four")
    print(f"Taught from 20 photos each, in {teach([out / 'four'], run, out / 'taught')['seconds']:.0f} s:")
    report_photos(out / "taught", dataset)


def main():
    trials = {"cards": cards, "folders": folders, "held-out": held_out}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the choice of examples")
    parser.add_argument("--set", action="append", default=[], help="a key of the photos recipe")
    parser.add_argument("--model", help="for held-out: a run that is already trained without the four")
    options = parser.parse_args()
    trials[options.trial](read_data(options.data), options.out, options)


if __name__ == "__main__":
    main()
