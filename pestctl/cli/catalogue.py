"""The `models` and `recipes` commands."""

from typing import Annotated

from typer import Argument, Typer

from pestctl.cli.common import Json, Plugins, emit

commands = Typer()


@commands.command()
def models(plugin: Plugins = None, as_json: Json = False) -> None:
    """List the models.

    \b
    Example:
      pestctl models --plugin my_neck.py
    """
    from pestctl.registry import MODELS
    from pestctl.runs import bundled_names
    from pestctl.terminal import plain

    lines = [f"{name:<24}{entry.summary}" for name, entry in MODELS.items()]
    lines.append(f"\nBundled weights, ready for --model: {', '.join(bundled_names())}")
    emit({"names": list(MODELS), "bundled": bundled_names()}, as_json, lambda _: print(plain("\n".join(lines))))


@commands.command()
def recipes(
    name: Annotated[str | None, Argument(help="The recipe to print.")] = None,
    as_json: Json = False,
) -> None:
    """List the shipped recipes, or print one to copy and edit.

    \b
    Example:
      pestctl recipes photos > recipe.yaml
    """
    from pestctl.recipe_files import recipe_path, shipped_names

    if name is None:
        emit({"names": shipped_names()}, as_json, lambda result: print("\n".join(result["names"])))
    else:
        text = recipe_path(name).read_text(encoding="utf-8")
        emit({"names": [name], "text": text}, as_json, lambda _: print(text, end=""))
