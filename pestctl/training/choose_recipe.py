"""Which recipe `train` follows, from what the user did and did not say."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pestctl import runs
from pestctl.card import read_card
from pestctl.data.object_size import SMALL_OBJECT, median_object_share
from pestctl.data.reading import NoLabelsError, read_data
from pestctl.errors import PestError
from pestctl.origin import run_recipe, trained_recipe
from pestctl.recipe import SOURCE_KEYS, DataSettings, Recipe
from pestctl.recipe_files import TASK_RECIPES, load_recipe
from pestctl.terminal import say
from pestctl.training.setup import OFFICIAL_SUFFIXES


def run_to_resume(out: Path | None) -> Path:
    """`out`, or else the unfinished run under ./runs that was written to last."""
    if out:
        return out
    folders = {run: runs.training_folder(run) for run in runs.RUNS.glob("*/")}
    unfinished = [
        run for run, own in folders.items() if (own / runs.RECIPE).exists() and not (own / runs.SUMMARY).exists()
    ]
    if not unfinished:
        raise PestError("No unfinished run under ./runs. Name the one to resume with --out.")
    return max(unfinished, key=lambda run: folders[run].stat().st_mtime_ns)


def choose_recipe(source: str | None, overrides: Mapping[str, Any], resumed: Path | None) -> Recipe:
    if source:
        return load_recipe(source).changed(overrides)
    if resumed and (runs.training_folder(resumed) / runs.RECIPE).is_file():
        return run_recipe(runs.training_folder(resumed)).changed(overrides)
    data = Recipe.model_validate({"model": {"name": ""}}).changed(overrides).data
    if data.path is None:
        raise PestError("Say what to train on: `pestctl train --data DIR`, or name a recipe.", usage=True)
    weights = overrides.get("train.weights")
    return (_recipe_of(str(weights)) if weights else _recipe_for(data)).changed(overrides)


def _recipe_of(weights: str) -> Recipe:
    """The recipe that suits earlier weights: their model, at their scale, on new data."""
    path = runs.find_model(weights)
    if path.suffix in OFFICIAL_SUFFIXES:
        raise PestError(f"Name the recipe that {path} is for, such as paper/yolox-s or paper/clt-yolox.", usage=True)
    earlier = trained_recipe(read_card(path))
    say(f"Training {earlier.model.name}, the model of {weights}.")
    if earlier.model.name in TASK_RECIPES:
        sizes = {
            "data.size": earlier.data.size,
            "data.fit": earlier.data.fit,
            "data.object_size": earlier.data.object_size,
        }
        return load_recipe(TASK_RECIPES[earlier.model.name]).model_copy(update={"model": earlier.model}).changed(sizes)
    of_earlier_data = (*SOURCE_KEYS, "all_classes", "negatives")
    return earlier.changed({f"data.{key}": DataSettings.model_fields[key].default for key in of_earlier_data})


def _recipe_for(data: DataSettings) -> Recipe:
    try:
        dataset = read_data(Path(data.path or ""), Path(data.classes) if data.classes else None, data.encoding)
    except NoLabelsError:  # species folders, or else training says what is wrong
        return load_recipe("photos")
    median = median_object_share(dataset)
    name, kind = ("traps", "small insects in large photos") if median < SMALL_OBJECT else ("photos", "close-ups")
    say(f'Using the "{name}" recipe, for {kind}: the median object spans {median:.1%} of its photo.')
    return load_recipe(name)
