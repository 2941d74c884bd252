from pathlib import Path

import pytest

from pestctl import PestError, registry
from pestctl.recipe_files import TASK_RECIPES, load_recipe, parse_overrides, shipped_names


def recipe_from(content):
    Path("recipe.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe("recipe.yaml")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_recipe_resolves_and_round_trips(name):
    recipe = load_recipe(name).resolved()
    assert recipe_from(recipe.to_yaml()) == recipe
    assert "/" not in name or recipe.model.name == name.rpartition("/")[2]


def test_every_model_has_its_recipe():
    assert {TASK_RECIPES.get(name, f"paper/{name}") for name in registry.MODELS} <= set(shipped_names())


def test_the_twins_differ_in_the_head_alone():
    dense, sparse = (load_recipe(name).resolved().flat() for name in ("cpu/retinanet", "cpu/retinanet-ascbf"))
    assert {key for key in dense if dense[key] != sparse[key]} == {"model.name", "model.head"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_was_typed(encoding):
    text = "model: {name: fsaf}\r\ndata: {split: 4:1, path: 2024-06}\r\naugment:\r\ntrain: {lr: 1e-2, seed: 010}\r\n"
    recipe = recipe_from(text.encode(encoding))
    assert (recipe.data.split, recipe.data.path, recipe.train.lr, recipe.train.seed) == ("4:1", "2024-06", 0.01, 10)
    assert parse_overrides(["data.split=7:3", "augment.zoom=[0.5, 2]"]) == {
        "data.split": "7:3",
        "augment.zoom": [0.5, 2],
    }


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    "content, message",
    [
        ("model: {name: fsaf}\ntrain: {epoch: 3}", 'unknown key "train.epoch". Did you mean "train.epochs"'),
        ("model: {name: fsaf}\ntrain: {epochs: 0}", '"train.epochs" cannot be 0'),
        ("model: {name: fsaf}\ntrain: {lr: 1, lr: 2}", 'line 2: not valid YAML: the key "lr" appears twice'),
        ("model: fsaf", 'Set "model.name"'),
        ("train: {lr: 1}", '"model" is missing'),
        ("", "not a recipe"),
        ("model: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (b"model: {name: \xe9}", "UTF-8"),
        (BOMB, "past the limit"),
        ("a: &a [*a]", "past the limit"),
        ("[" * 500 + "]" * 500, "past the limit"),
        ("#" * 1_000_001, "past the limit"),
    ],
    ids=range(12),
)
def test_a_bad_recipe_is_explained(content, message):
    with pytest.raises(PestError, match=message):
        recipe_from(content)
