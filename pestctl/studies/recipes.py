"""From a study to the recipe of each of its variants."""

from collections.abc import Iterable, Sequence
from typing import Any

from pestctl import registry
from pestctl.errors import PestError
from pestctl.recipe import Recipe
from pestctl.recipe_files import load_recipe, shipped_names
from pestctl.studies.study import Overrides, Scale, Study

CLOSE_UPS = "cpu/close-ups"  # the recipes of the models whose cpu/ recipe is for traps


def variant_recipes(
    study: Study, scale: Scale, overrides: Overrides, base: Recipe | None = None, *, close_ups: bool = False
) -> dict[str, Recipe]:
    """Resolved. Later wins: `base` or the study's recipe, the study's `set`, `overrides`, the variant's own keys."""
    shared = study.shared | overrides
    base = base or (load_recipe(study.recipe) if study.recipe else None)
    trained = {name: variant.overrides for name, variant in study.variants.items() if variant.is_trained}
    folders = [CLOSE_UPS] * close_ups + [scale]
    starts: dict[str, Recipe] = {}
    for name, own in trained.items():
        model = (shared | own).get("model.name", base and base.model.name)
        if model is None:
            raise PestError(f'{study.name}: "{name}" has no model. Give it model.name, or the study a recipe.', True)
        starts[name] = _with_model(base, str(model)) if base else _own_recipe(str(model), folders, starts.values())

    # A shared option is for the models that have it. One that none has stays, to be refused by name.
    options = {name: {f"model.{key}" for key in _pristine(start.model.name)} for name, start in starts.items()}
    recipes = {}
    for name, start in starts.items():
        foreign = set().union(*options.values()) - options[name]
        changes = {key: value for key, value in shared.items() if key not in foreign} | trained[name]
        changes["train.export"] = False  # every row is scored and timed by the same back end
        recipes[name] = start.changed(changes, f'{study.name}, variant "{name}"').resolved()
    return recipes


def without_method(recipe: Recipe, study: Study) -> Recipe:
    """A run's recipe as the study's baseline: with its size, but no option that tells the study's models apart."""
    models = [variant.overrides["model.name"] for variant in study.variants.values()]
    first, *others = map(_pristine, models)
    neutral = {key for key in first if all(other[key] == first[key] for other in others)}
    return _named(recipe, models[0], {key: value for key, value in recipe.model.options.items() if key in neutral})


def _pristine(model: str) -> dict[str, Any]:
    """The options that the name stands for."""
    return registry.resolve_options(model, {}).model_dump(mode="json")


def _named(recipe: Recipe, model: str, options: dict[str, Any]) -> Recipe:
    return Recipe.model_validate(recipe.model_dump() | {"model": {"name": model, **options}})


def _with_model(recipe: Recipe, model: str) -> Recipe:
    """The recipe for another model, less the options that would make it the old one again."""
    old, new = _pristine(recipe.model.name), _pristine(model)
    presets = {*registry.lookup(recipe.model.name).presets, *registry.lookup(model).presets}
    dropped = (old.keys() - new.keys()) | {key for key in presets if old.get(key) != new.get(key)}
    return _named(recipe, model, {key: value for key, value in recipe.model.options.items() if key not in dropped})


def _own_recipe(model: str, folders: Sequence[str], earlier: Iterable[Recipe]) -> Recipe:
    """The model's shipped recipe, with the first row's data settings and epochs, so that the rows can be compared."""
    registry.lookup(model)
    first = next(iter(earlier), None)
    if shipped := [name for folder in folders if (name := f"{folder}/{model}") in shipped_names()]:
        recipe = load_recipe(shipped[0])
    elif first:
        recipe = _with_model(first, model)
    else:
        raise PestError(
            f'There is no recipe {folders[-1]}/{model}. Give the study a "recipe" to start from.', usage=True
        )
    first = first or recipe
    return recipe.changed({"data": first.data.model_dump(), "train.epochs": first.train.epochs})
