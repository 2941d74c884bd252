"""Species folders become a data set with a model-labelled box in each photo."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from pestctl import outputs
from pestctl.backends.torch.shortcuts.transformer import for_inference
from pestctl.data.species_folders import read_species_folders
from pestctl.data.summary import describe_problems
from pestctl.data.writing import write_data
from pestctl.errors import PestError
from pestctl.hardware import Hardware
from pestctl.images import ImageError, read_image, resize
from pestctl.names import NOT_AN_INSECT
from pestctl.nn.vit import NATIVE_SIZE, FrozenViT
from pestctl.prefetch import prefetch
from pestctl.recipe import Recipe
from pestctl.sampling import evenly_spaced
from pestctl.structures import Array, Problem, Sample
from pestctl.teaching import embedders
from pestctl.teaching.foreground import fit_foreground, largest_blob, patch_rows
from pestctl.terminal import say, track

FOLDER = "model-labelled"  # in the run
FITTED_PHOTOS, _BATCH = 500, 8


def box_species_folders(recipe: Recipe, out: Path, hardware: Hardware) -> None:
    """Write the recipe's data to `out`, as Pascal VOC."""
    dataset = read_species_folders(Path(recipe.data.path or ""))
    if recipe.data.fit == "crops":
        raise PestError(
            f"{dataset.root} has no labels, and this recipe cannot learn cards from species folders. "
            "To name a card's insects from sorted crops, use `pestctl teach FOLDERS --model traps`.",
            usage=True,
        )
    classes = tuple(name for name in dataset.classes if name != NOT_AN_INSECT)
    names = {sample: dataset.classes[sample.labels[0]] for part in dataset.splits.values() for sample in part}
    insects = [sample for sample, name in names.items() if name != NOT_AN_INSECT]
    if not (learnt_from := [sample for sample in dataset.splits["train"] if names[sample] != NOT_AN_INSECT]):
        raise PestError(f"{dataset.root} has no photo of an insect to train on.")
    say(f"No labels, so each folder is taken as a species, and its photos as close-ups: {', '.join(classes)}.")
    problems = list(dataset.problems)
    boxes = _find_boxes(insects, evenly_spaced(learnt_from, FITTED_PHOTOS), _vit(recipe, hardware), hardware, problems)

    def boxed(sample: Sample) -> Sample:
        if names[sample] == NOT_AN_INSECT:
            return replace(sample, boxes=sample.boxes[:0], labels=sample.labels[:0], ignored=sample.ignored[:0])
        return replace(sample, boxes=boxes[sample][None], labels=np.array([classes.index(names[sample])]))

    splits = {
        split: [boxed(sample) for sample in samples if sample in boxes or names[sample] == NOT_AN_INSECT]
        for split, samples in dataset.splits.items()
    }
    splits, photos = {split: part for split, part in splits.items() if part}, frozenset(one.path for one in boxes)
    with outputs.claim("boxes", out, out, overwrite=True) as output:
        write_data(replace(dataset, classes=classes, splits=splits, model_labelled=photos), output.staging, "voc")
    done = f"The model-labelled boxes of {len(boxes):,} photos are in {out}."
    say("\n  ".join([done, *describe_problems(problems, dataset.root)]))


def _vit(recipe: Recipe, hardware: Hardware) -> FrozenViT:
    """The recipe's own if it has one, so that its weights are found in the same way."""
    options = recipe.model.options
    if "taps" not in options:
        return for_inference(embedders.pretrained_embedder().vit, hardware)
    vit = FrozenViT(options["backbone"])
    vit.load_pretrained(options["pretrained"])
    return for_inference(vit, hardware)


def _find_boxes(
    samples: Sequence[Sample], fitted: Sequence[Sample], vit: FrozenViT, hardware: Hardware, problems: list[Problem]
) -> dict[Sample, Array]:
    """The photos that are `fitted` on are read first, so that only their tokens need be kept."""
    in_order = list(dict.fromkeys([*fitted, *samples]))
    stream = iter(track(_patches(in_order, vit, hardware, problems), len(in_order), "Finding the insects"))
    first = list(islice(stream, len(fitted)))
    if not first:
        raise PestError(f"No photo could be read. {problems[-1].file}: {problems[-1].problem}")
    weights, boxes = fit_foreground(np.stack([rows for _, rows in first])), {}
    for part in (first, stream):
        for sample, rows in part:
            if (box := largest_blob(rows @ weights)) is None:
                problems.append(Problem(str(sample.path), "no insect stands out", "left out", "left-out"))
            else:
                boxes[sample] = (box * ([sample.width, sample.height] * 2)).round()
    return boxes


def _patches(
    samples: Sequence[Sample], vit: FrozenViT, hardware: Hardware, problems: list[Problem]
) -> Iterator[tuple[Sample, Array]]:
    def read(sample: Sample) -> tuple[Sample, Array] | None:
        try:
            photo = read_image(sample.path, lambda *size: NATIVE_SIZE / min(size))
        except ImageError as error:
            problems.append(Problem(str(sample.path), f"unreadable photo: {error.reason}", "left out", "unreadable"))
            return None
        return sample, resize(photo.pixels, NATIVE_SIZE, NATIVE_SIZE)

    photos = filter(None, prefetch(read, samples, 1, _BATCH))
    while batch := list(islice(photos, _BATCH)):
        with torch.inference_mode(), hardware.autocast():
            tokens = vit.tokens(torch.from_numpy(np.stack([pixels for _, pixels in batch])).to(hardware.device))[0]
        yield from zip((sample for sample, _ in batch), patch_rows(tokens.float().cpu().numpy()), strict=True)
