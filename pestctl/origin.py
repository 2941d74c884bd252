"""The recipe that a model was trained with, and where its data lies. Only a run folder knows the paths."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pestctl import runs
from pestctl.card import Card, read_card
from pestctl.errors import PestError
from pestctl.recipe import PLACE_KEYS, Recipe
from pestctl.recipe_files import load_recipe
from pestctl.schema import flatten, validate
from pestctl.upgrade import upgrade_recipe
from pestctl.yaml_io import read_yaml


def run_recipe(folder: Path) -> Recipe:
    """The recipe in a run folder, with the values that its version trained with for keys that came later."""
    file = folder / runs.RECIPE
    recipe, stored = load_recipe(str(file)), read_yaml(file)
    sections = {name: values for name, values in stored.items() if isinstance(values, dict)}
    added = flatten(upgrade_recipe({"model": {}} | sections)).items()
    return recipe.changed({key: value for key, value in added if key not in flatten(stored)}, str(file))


def trained_recipe(card: Card) -> Recipe:
    """The whole recipe. Its data's places are unset if neither the card nor a run at hand knows them."""
    stored = upgrade_recipe(card.recipe.model_dump(mode="json") | card.training.recipe)
    recipe = validate(Recipe, _known_keys(stored), f"The training record in {card.file}")
    if recipe.data.path is None and (run := _run_of(card)):
        with suppress(PestError):  # the model is whole without it
            places = run_recipe(run).data.model_dump(include=set(PLACE_KEYS))
            return recipe.changed({"data": places})
    return recipe


def _known_keys(stored: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A later version may have trained with keys that this one lacks."""
    blank = Recipe.model_validate({"model": {"name": ""}}).model_dump()
    return {
        section: {key: value for key, value in stored.get(section, {}).items() if key in keys or section == "model"}
        for section, keys in blank.items()
    }


def _run_of(card: Card) -> Path | None:
    """The run that holds the model's file, or else one, beside it or under ./runs, that learnt from the same data."""
    if card.file is None:
        return None
    folder = card.file.parent
    if card.file.name in (runs.BEST, runs.LAST) and (folder / runs.RECIPE).is_file():
        return folder
    nearby = [folder, *sorted(folder.glob("*/")), *runs.finished_runs()] if card.training.fingerprint else []
    for run in nearby:
        with suppress(PestError, OSError, ImportError):  # the small install cannot read checkpoints
            if (run / runs.RECIPE).is_file() and _fingerprint(run) == card.training.fingerprint:
                return run
    return None


def _fingerprint(run: Path) -> dict[str, str]:
    return read_card(run / runs.BEST).training.fingerprint
