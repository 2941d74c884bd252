"""The `heatmap` and `visualize` commands."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from pestctl.cli.common import Classes, Data, Encoding, Json, Overrides, Overwrite, Plugins, emit, runs_a_model

commands, visualize = Typer(), Typer(no_args_is_help=True)
commands.add_typer(visualize, name="visualize")


@visualize.callback()
def _visualize() -> None:
    """Draw heat maps, a data set, training batches or training curves.

    \b
    Examples:
      pestctl visualize data my-photos
      pestctl visualize curves runs/retinanet runs/retinanet-ascbf
    """


@commands.command()
@visualize.command()
@runs_a_model
def heatmap(
    image: Annotated[Path, Argument(help="The photo.")],
    model: Annotated[
        list[str] | None, Option(help="A run, a checkpoint or bundled weights; twice to compare. Default: the newest.")
    ] = None,
    kind: Annotated[Literal["confidence", "features", "gradcam", "mask"], Option(help="What to show.")] = "confidence",
    out: Annotated[Path | None, Option(help="The picture. Default: heatmaps/<photo>-<kind>.png.")] = None,
    level: Annotated[str | None, Option(help="One level, such as P3 (stride 8), or all for a panel each.")] = None,
    layer: Annotated[str | None, Option(help="For features: a module's name, such as neck.")] = None,
    class_name: Annotated[str | None, Option("--class", help="For confidence and gradcam: one class.")] = None,
    detection: Annotated[int | None, Option(min=1, help="For gradcam: which detection; 1 is the best.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **hardware: Any,
) -> None:
    """Show what a model sees in a photo.

    \b
    Examples:
      pestctl heatmap leaf.jpg
      pestctl heatmap leaf.jpg --kind mask
      pestctl heatmap leaf.jpg --kind gradcam --detection 2
      pestctl heatmap leaf.jpg --model runs/yolox-s --model runs/clt-yolox
    """
    from pestctl.terminal import plain, say
    from pestctl.workflows.heatmap import heatmap as run

    result = run(
        image,
        model,
        kind=kind,
        out=out,
        level=level,
        layer=layer,
        class_name=class_name,
        detection=detection,
        overwrite=overwrite,
        **hardware,
    )
    if result["notice"]:
        say(f"{result['notice']}.")
    emit(result, as_json, lambda _: print(plain(f"Wrote {result['heatmap']}")))


@visualize.command()
def data(
    source: Annotated[Path | None, Argument(metavar="[DATA]", help="Default: the newest run's data.")] = None,
    data: Data = None,
    out: Annotated[Path | None, Option(file_okay=False, help="The folder. Default: figures/data.")] = None,
    samples: Annotated[int | None, Option(min=1, help="Photos on the sheet. Default: 16, or 4 crowded ones.")] = None,
    seed: Annotated[int, Option(min=0, help="Another seed shows other photos.")] = 0,
    classes: Classes = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw labelled samples, the class distribution and the object sizes.

    \b
    Example:
      pestctl visualize data my-photos --samples 36
    """
    from pestctl.errors import PestError
    from pestctl.workflows.visualize import visualize_data

    if source and data:
        raise PestError(f"Name one data set, not both {source} and {data}.", usage=True)
    emit(visualize_data(source or data, out, samples, seed, classes, encoding, overwrite), as_json, _show)


@visualize.command()
def augment(
    recipe: Annotated[str | None, Argument(help="As for train, or a run. Default: the newest run's.")] = None,
    data: Data = None,
    overrides: Overrides = None,
    batches: Annotated[int, Option(min=1, help="How many batches.")] = 1,
    out: Annotated[Path | None, Option(help="The picture. Default: figures/augment.png.")] = None,
    plugin: Plugins = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw training batches exactly as the model gets them.

    \b
    Example:
      pestctl visualize augment paper/clt-yolox --data my-photos --set augment.mixup=1
    """
    from pestctl.recipe_files import parse_overrides
    from pestctl.workflows.visualize import visualize_augment

    changes = parse_overrides(overrides or []) | ({"data.path": str(data)} if data else {})
    emit(visualize_augment(recipe, changes, out, batches, overwrite), as_json, _show)


@visualize.command()
def curves(
    runs: Annotated[list[Path] | None, Argument(metavar="[RUN]...", help="Default: the newest run.")] = None,
    out: Annotated[Path | None, Option(help="A PNG, PDF or SVG file. Default: figures/curves.png.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Plot loss, AP, learning rate and mask ratio, for one run or several.

    \b
    Example:
      pestctl visualize curves runs/yolox-s runs/clt-yolox --out curves.pdf
    """
    from pestctl.workflows.visualize import visualize_curves

    emit(visualize_curves(runs, out, overwrite), as_json, _show)


def _show(result: dict[str, Any]) -> None:
    from pestctl.terminal import plain

    print(plain(f"Wrote {', '.join(result['figures'])}"))
