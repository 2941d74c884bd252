"""A study's recipes on the user's data: where that lies, and which of a model's recipes suits it."""

from pathlib import Path

from pestctl import runs
from pestctl.card import read_card
from pestctl.data.object_size import SMALL_OBJECT, median_object_share
from pestctl.data.reading import read_data
from pestctl.errors import PestError
from pestctl.origin import run_recipe
from pestctl.recipe import SOURCE_KEYS, Recipe
from pestctl.recipe_files import shipped_names
from pestctl.studies.recipes import CLOSE_UPS, variant_recipes
from pestctl.studies.study import Overrides, Scale, Study
from pestctl.terminal import say
from pestctl.training.setup import OFFICIAL_SUFFIXES


def suited_recipes(
    study: Study, scale: Scale, overrides: Overrides, base: Recipe | None, beside: Recipe | None
) -> dict[str, Recipe]:
    """Recipes that name no data get that of a run `beside` them in the study, or else the newest run's."""
    if fixed := sorted(overrides.keys() & {key for variant in study.variants.values() for key in variant.overrides}):
        say(f"Variants that set {', '.join(fixed)} themselves keep their own value.")
    if base and "data.path" in overrides:  # the run's scale and class file were for its own photos
        base = base.changed({"data.scale": None, "data.classes": None, "data.encoding": None})
    recipes = variant_recipes(study, scale, overrides, base)
    data = {} if all(recipe.data.path for recipe in recipes.values()) else _data_of(beside)

    def placed(recipe: Recipe) -> Recipe:
        return recipe if recipe.data.path else recipe.changed(data)

    has_choice = [recipe for recipe in recipes.values() if f"{CLOSE_UPS}/{recipe.model.name}" in shipped_names()]
    if scale == "cpu" and has_choice and not (base or study.recipe) and _wants_close_ups(placed(has_choice[0])):
        recipes = variant_recipes(study, scale, overrides, close_ups=True)
    return {name: placed(recipe) for name, recipe in recipes.items()}


def _data_of(recipe: Recipe | None) -> Overrides:
    if recipe is None:
        if (run := runs.newest_run()) is None:
            raise PestError("Say what to run the study on: pass --data DIR.", usage=True)
        recipe = run_recipe(run)
        say(f"Using the data of the newest run, {run}: {recipe.data.path}")
    return {f"data.{key}": value for key in SOURCE_KEYS if (value := getattr(recipe.data, key))}


def _wants_close_ups(recipe: Recipe) -> bool:
    """Starting weights fit one backbone only, so they decide. Without them, the size of the insects does."""
    if recipe.train.weights:
        weights = runs.find_model(recipe.train.weights)
        return weights.suffix not in OFFICIAL_SUFFIXES and bool(read_card(weights).recipe.model.options.get("backbone"))
    data = recipe.data
    share = median_object_share(read_data(Path(data.path or ""), data.classes, data.encoding))
    kind = "close-ups" if share >= SMALL_OBJECT else "small insects in large photos"
    say(f"Using the recipes for {kind}: the median object spans {share:.1%} of its photo.")
    return share >= SMALL_OBJECT
