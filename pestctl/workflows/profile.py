"""`profile`: parameters, arithmetic and speed of models, trained or not."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pestctl import registry
from pestctl.backends import CHECKPOINT, Model, open_model
from pestctl.card import Card
from pestctl.errors import PestError, suggestion
from pestctl.inference.loading import file_to_run
from pestctl.inference.measuring import SECONDS, measure
from pestctl.inference.probes import own_photos
from pestctl.photo_files import find_images
from pestctl.recipe import InputSettings, Recipe
from pestctl.recipe_files import TASK_RECIPES, load_recipe, shipped_names
from pestctl.runs import bundled_names, newest_run
from pestctl.schema import validate
from pestctl.terminal import progress, say

PAPERS_MODELS = (
    *(f"{base}{head}" for base in ("retinanet", "faster-rcnn", "fsaf", "centernet") for head in ("", "-ascbf")),
    *("querydet", "retinanet-mobilenetv4", "yolox-s", "yolox-s-cbam-c2f", "clt-yolox"),
)
PAPERS_CLASSES = 102
ASSUMED_PERCENT = 10.0
OWN_PHOTOS = 8  # taken from a trained model's data when none are given


def profile(
    models: Sequence[str] = (),
    *,
    size: int | None = None,
    classes: int = PAPERS_CLASSES,
    images: Path | None = None,
    photos: Sequence[Path] = (),
    ratio: float = ASSUMED_PERCENT,
    seconds: float = SECONDS,
    device: str = "auto",
    precision: str = "auto",
) -> dict[str, Any]:
    """Measure each model on `photos` or those under `images`, timing it for about `seconds`.

    A registry name has random weights and `classes` classes, and its masks are set to `ratio` percent.
    """
    if images is not None:
        photos = [images] if images.is_file() else find_images(images)
        if not photos:
            raise PestError(f"No photos in {images}. Give --images a folder of photos.")
    if not models and (run := newest_run()):
        say(f"Starting with the newest run, {run}")
        models = [str(run), *PAPERS_MODELS]
    sources = [(str(model), _locate(str(model), device, precision)) for model in models or PAPERS_MODELS]
    rows = []
    with progress("Profiling") as update:
        for done, (name, path) in enumerate(sources):
            update(done / len(sources), name)
            model = open_model(path) if path else untrained(name, classes)
            paths = photos or own_photos(model.card, OWN_PHOTOS)
            model.card = _resized(model.card, size, has_photos=bool(paths))
            # Masks mean something only with trained weights and a photo to react to.
            masks = "learnt" if path and paths else "assumed" if model.assume_ratio(ratio / 100) else "idle"
            rows.append(
                {"name": name, "trained": bool(path)} | measure(model, device, precision, paths, seconds, masks)
            )
    return {"models": rows}


def _locate(model: str, device: str, precision: str) -> Path | None:
    """The model's file, or None for a registry name."""
    if model in registry.MODELS:
        return None
    if not Path(model).exists() and Path(model).name == model and model not in bundled_names():
        hint = suggestion(model, [*registry.MODELS, *bundled_names()])
        raise PestError(f'"{model}" is neither a file, a run nor a model\'s name. {hint}', usage=True)
    return file_to_run(model, device, precision)


def untrained(name: str, classes: int) -> Model:
    """A registry model with seeded random weights, as its paper/ or task recipe sets it up if it has one."""
    CHECKPOINT.require(name)
    import torch

    from pestctl.backends.torch.model import TorchModel

    own = TASK_RECIPES.get(name, f"paper/{name}")
    recipe = load_recipe(own) if own in shipped_names() else Recipe.model_validate({"model": {"name": name}})
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        detector = registry.build(name, classes, recipe.model.options).eval()
    names = tuple(map(str, range(classes)))
    return TorchModel(detector, Card(recipe=recipe.for_inference(), classes=names, stride=detector.stride))


def _resized(card: Card, size: int | None, has_photos: bool) -> Card:
    data = card.recipe.data.model_dump() | ({} if size is None else {"size": size})
    if not has_photos:
        data["fit"] = "letterbox"  # the square of noise goes in as it is
    recipe = card.recipe.model_copy(update={"data": validate(InputSettings, data, "--size", "data.")})
    return card.model_copy(update={"recipe": recipe})
