"""The `train` and `demo` commands."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from pestctl.cli.common import (
    Classes,
    Data,
    Encoding,
    Json,
    Negatives,
    Overrides,
    Overwrite,
    emit,
    runs_a_model,
)
from pestctl.terminal import duration, plain

commands = Typer()


@commands.command()
@runs_a_model
def demo(
    out: Annotated[Path | None, Option(help="Where to work. Default: runs/demo.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **hardware: Any,
) -> None:
    """Try everything on a synthetic pest set, with no download.

    \b
    Example:
      pestctl demo
    """
    from pestctl.workflows.demo import demo

    emit(demo(out, overwrite=overwrite, **hardware), as_json, _show_demo)


def _show_demo(result: dict[str, Any]) -> None:
    print(
        plain(f"""
{result["notice"]}.
  AP50         {result["ap50"]:.1f} on the synthetic test split
  Speed        {result["latency_ms"]:.1f} ms a photo, computing {result["active_ratio"]:.0f}% of the head's positions
  Report       {result["report"]}
  Predictions  {result["predictions"]}
  Heat map     {result["heatmap"]}
  Trap season  {result["season"]}

Next, on the same data:
  pestctl train {result["recipe"]}
  pestctl ablate
  pestctl profile
  pestctl heatmap {result["photo"]}

On your own photos:
  pestctl predict trap.jpg --model traps   # count insects on a sticky trap, with no training
  pestctl monitor farm --model traps       # a folder for each trap: the new catch, week by week
  pestctl check my-photos                  # VOC, COCO or YOLO labels
  pestctl train --data my-photos
  pestctl predict new-photos""")
    )


@commands.command()
@runs_a_model
def train(
    recipe: Annotated[
        str | None, Argument(help="A YAML file or a shipped name. Default: photos or traps, by the objects' size.")
    ] = None,
    data: Data = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/<model>.")] = None,
    overrides: Overrides = None,
    weights: Annotated[str | None, Option(help="Start from a run, bundled weights or an official YOLOX file.")] = None,
    minutes: Annotated[float | None, Option(help="Fit the whole schedule, validation included, to this time.")] = None,
    negatives: Negatives = None,
    resume: Annotated[bool, Option("--resume", help="Carry on the run in --out, or the newest unfinished.")] = False,
    classes: Classes = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **hardware: Any,
) -> None:
    """Train a detector.

    \b
    Examples:
      pestctl train --data my-photos --minutes 10
      pestctl train cpu/retinanet-ascbf --data data/rice --set train.seed=1
      pestctl train --data species-folders
      pestctl train --resume
    """
    started = time.monotonic()
    from pestctl.recipe_files import parse_overrides
    from pestctl.training.choose_recipe import choose_recipe, run_to_resume
    from pestctl.workflows.train import train

    texts = {"data.path": data, "data.negatives": negatives, "data.classes": classes, "data.encoding": encoding}
    given = texts | {"train.weights": weights, "train.minutes": minutes}
    changes = parse_overrides(overrides or []) | {key: str(value) for key, value in given.items() if value is not None}
    out = run_to_resume(out) if resume else out
    chosen = choose_recipe(recipe, changes, out if resume else None)
    if result := train(chosen, out, resume=resume, overwrite=overwrite, started=started, **hardware):
        emit(result, as_json, _show_run)


def _show_run(result: dict[str, Any]) -> None:
    val, rate = result["val"], result["images_per_second"]
    lines = [
        f"Trained {result['epochs']:g} epochs in {duration(result['seconds'])}, {rate:.0f} images a second.",
        f"AP {val['ap'] or 0:.1f}, AP50 {val['ap50'] or 0:.1f} on val: the data that chose this checkpoint and "
        f"its threshold of {val['threshold']:.2f}.",
        *([val["notice"]] if val.get("notice") else []),
        f"The run and its report.html are in {result['run']}. Next: `pestctl eval`, `pestctl predict PHOTOS`.",
    ]
    print(plain("\n".join(lines)))
