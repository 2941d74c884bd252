"""From a recipe to the data and the model that training starts with."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pestctl import registry
from pestctl.checkpoint import read_checkpoint
from pestctl.data.negatives import pest_free_photos
from pestctl.data.prepare import prepare_data
from pestctl.errors import PestError
from pestctl.hardware import Hardware
from pestctl.images import read_image
from pestctl.models.detector import Detector
from pestctl.recipe import Recipe
from pestctl.runs import find_model
from pestctl.structures import DataSet, Sample, box_areas
from pestctl.terminal import say
from pestctl.training.learner import Learner
from pestctl.training.loader import BatchSpec, Loader
from pestctl.training.schedule import phase_at
from pestctl.training.sizes import learnt_sizes

LARGEST_SCALE = 1.5  # enlarging adds no detail, only finer cells
OFFICIAL_SUFFIXES = (".pth", ".pt")
_OFFICIAL_HOME = "github.com/Megvii-BaseDetection/YOLOX"


def plan_data(recipe: Recipe) -> tuple[Recipe, DataSet]:
    """The recipe with its data settings fixed, and the data as the model will meet it."""
    data = recipe.data
    dataset = prepare_data(data)
    if not any(len(sample.labels) for sample in dataset.splits.get("train", [])):
        raise PestError(f"{dataset.root}: the training photos have no boxes. `pestctl check` shows what was read.")
    if not data.all_classes:
        dataset = _keep_boxed_classes(dataset)
    paths = {"data.path": data.path, "data.classes": data.classes, "data.negatives": data.negatives}
    fixed: dict[str, object] = {key: str(Path(path).resolve()) for key, path in paths.items() if path}
    if data.fit == "crops" and data.scale is None:
        median = np.median(np.concatenate([box_areas(sample.boxes) for sample in dataset.splits["train"]])) ** 0.5
        fixed["data.scale"] = max(0.01, round(min(LARGEST_SCALE, data.object_size / float(median)), 2))
    if recipe.augment.strangers and len(dataset.classes) > 1:
        raise PestError(
            f"augment.strangers draws insects of any kind, so it suits data of one class, not {len(dataset.classes)}. "
            "Use the recipe `traps`, or set it to 0.",
            usage=True,
        )
    if data.fit == "crops" and data.any_scale and data.insect_sizes is None:
        fixed |= learnt_sizes(recipe.changed(fixed), dataset.splits["train"])
    if data.negatives:
        train = dataset.splits["train"] + _pest_free_samples(Path(data.negatives))
        dataset = replace(dataset, splits=dataset.splits | {"train": train})
    return recipe.changed(fixed), dataset


def _keep_boxed_classes(dataset: DataSet) -> DataSet:
    boxed = np.unique(np.concatenate([sample.labels for samples in dataset.splits.values() for sample in samples]))
    splits = {
        name: [replace(sample, labels=np.searchsorted(boxed, sample.labels)) for sample in samples]
        for name, samples in dataset.splits.items()
    }
    return replace(dataset, classes=tuple(dataset.classes[label] for label in boxed), splits=splits)


def _pest_free_samples(folder: Path) -> list[Sample]:
    photos = (
        (path, read_image(path, lambda *_: 0.1)) for path in pest_free_photos(folder)
    )  # decoded to meet damage now
    nothing = np.zeros((0, 4)), np.zeros(0, np.int64), np.zeros(0, bool)
    return [Sample(path, photo.width, photo.height, *nothing) for path, photo in photos]


def new_detector(recipe: Recipe, dataset: DataSet) -> Detector:
    torch.manual_seed(recipe.train.seed)
    return registry.build(recipe.model.name, len(dataset.classes), recipe.model.options)


def require_weights(recipe: Recipe) -> None:
    if recipe.train.needs_weights and not recipe.train.weights:
        raise PestError(
            f"This recipe starts from COCO weights. Download the official file (such as yolox_s.pth) from "
            f"{_OFFICIAL_HOME} and pass --weights FILE, or start from scratch with --set train.needs_weights=false.",
            usage=True,
        )


def initialise(detector: Detector, weights: str | None) -> bool:
    """Load the starting weights, and say whether the backbone got any."""
    if weights is None:
        return detector.load_pretrained()
    path = find_model(weights)
    unused: list[str] = []
    if path.suffix in OFFICIAL_SUFFIXES:
        from pestctl.models.yolox.official import read_official

        offered, unused = read_official(path, detector)  # type: ignore[arg-type]
    else:
        offered = read_checkpoint(path).weights
    own = detector.state_dict()
    fitting = {name: tensor for name, tensor in offered.items() if name in own and own[name].shape == tensor.shape}
    if any(name.startswith("backbone.") and name not in fitting for name in own):
        raise PestError(f"{path}: its backbone is not this model's. Use the recipe or the model size that made it.")
    detector.load_state_dict(fitting, strict=False)
    say(f"Starting from {path}: {len(fitting)} of the model's {len(own)} tensors.")
    for label, names in [("Not used", [*unused, *offered.keys() - fitting]), ("New", own.keys() - fitting)]:
        if names:
            say(f"  {label}: {', '.join(sorted({'.'.join(name.split('.')[:-1][:3]) for name in names}))}")
    return True


def estimate_seconds(recipe: Recipe, dataset: DataSet, hardware: Hardware) -> float:
    """Roughly how long the recipe's steps will take, from timing one."""
    if recipe.train.minutes:
        return recipe.train.minutes * 60
    detector = new_detector(recipe, dataset)
    learner, loader = (
        Learner(detector, recipe.train, hardware),
        Loader(dataset.splits["train"], recipe, detector.stride),
    )
    phase = phase_at(recipe, 1)
    if hardware.device.type == "cpu":  # time per photo hardly depends on the batch there
        phase = phase._replace(batch_size=min(phase.batch_size, max(2, 2**19 // recipe.data.size**2)))
    batch = loader.batch(BatchSpec(0, phase))
    for number in range(2):  # the first warms up
        began = time.perf_counter()
        learner.step(batch, number, 0, frozen=False)
        learner.read_figures()  # waits for a GPU
    return (time.perf_counter() - began) / phase.batch_size * loader.epoch_size * recipe.train.epochs
