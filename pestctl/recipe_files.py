"""Where recipes come from: the shipped files, a user's file, and `--set`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pestctl.errors import PestError, suggestion
from pestctl.recipe import Recipe, from_flat
from pestctl.schema import flatten
from pestctl.yaml_io import parse_yaml, read_yaml

_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"  # wheel, checkout
STUDIES = SHIPPED / "studies"
TASK_RECIPES = {"scout-accurate": "photos", "scout-fast": "photos-fast", "scout-traps": "traps"}


def parse_overrides(settings: Iterable[str]) -> dict[str, Any]:
    """["train.lr=1e-2"] -> {"train.lr": 0.01}."""
    overrides = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise PestError(f'--set "{setting}" has no value. Write KEY=VALUE, as in train.epochs=20.', usage=True)
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def shipped_names() -> list[str]:
    paths = (path for path in SHIPPED.rglob("*.yaml") if path.parent != STUDIES)
    return sorted(path.relative_to(SHIPPED).with_suffix("").as_posix() for path in paths)


def recipe_path(source: str) -> Path:
    """The user's file, or else the shipped recipe of that name."""
    if Path(source).is_file():
        return Path(source)
    if source not in shipped_names():
        raise PestError(f'No recipe file or name "{source}". {suggestion(source, shipped_names())}', usage=True)
    return SHIPPED / f"{source}.yaml"


def load_recipe(source: str) -> Recipe:
    values = read_yaml(recipe_path(source))
    if not isinstance(values, dict):
        raise PestError(f"{source}: not a recipe. `pestctl recipes photos` prints one to start from.", usage=True)
    return from_flat(flatten(values), source)
