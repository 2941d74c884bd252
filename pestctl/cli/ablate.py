"""The `ablate` command."""

from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from pestctl.cli.common import Data, Json, Overrides, Overwrite, emit, runs_a_model

commands = Typer()

_COLUMNS_AT_ONCE = 5  # to fit a terminal


@commands.command()
@runs_a_model
def ablate(
    study: Annotated[
        str | None, Argument(help="A study's name or file, or a finished one's .json. Default: the newest run's.")
    ] = None,
    data: Data = None,
    out: Annotated[Path | None, Option("--out", help="The study's folder. Default: under runs/studies.")] = None,
    scale: Annotated[
        Literal["cpu", "paper"], Option("--scale", help="cpu: minutes a run on two cores. paper: as published.")
    ] = "cpu",
    seeds: Annotated[int, Option("--seeds", min=1, max=100, help="Runs of each variant.")] = 1,
    settings: Overrides = None,
    weights: Annotated[Path | None, Option("--weights", help="A run or an official YOLOX file to start from.")] = None,
    results: Annotated[
        list[str] | None,
        Option("--results", metavar="NAME=FILE", help="Add another tool's COCO results as a row. May be repeated."),
    ] = None,
    columns: Annotated[
        list[str] | None, Option("--columns", metavar="KEYS", help="The tables' columns, as in ap,ap_change,gflops.")
    ] = None,
    jobs: Annotated[int, Option("--jobs", min=1, max=64, help="Runs to train side by side.")] = 1,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the runs and the time they need, and stop.")] = False,
    listing: Annotated[bool, Option("--list", help="List the shipped studies.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **hardware: Any,
) -> None:
    """Train, score and time the variants of a study, and write its tables and figures.

    Run it again to go on where it stopped: finished runs are reused.

    \b
    Examples:
      pestctl ablate
      pestctl ablate ascbf-modules --data IP102 --seeds 3 --dry-run
      pestctl ablate clt-modules --data IP102 --scale paper --weights yolox_s.pth
      pestctl ablate my-study.yaml --data my-photos --plugin my_neck.py
      pestctl ablate runs/studies/IP102-cpu/ascbf-modules.json --columns ap,ap_change,fps
    """
    from pestctl.recipe_files import parse_overrides
    from pestctl.runs import newest_run
    from pestctl.studies.study import parse_results, shipped_studies

    if listing or not (study or newest_run()):
        titles = shipped_studies()
        emit({"names": list(titles), "titles": titles, "rows": []}, as_json, _show_studies)
        return

    from pestctl.workflows.ablate import ablate

    paths = {"data.path": data, "train.weights": weights}
    overrides = parse_overrides(settings or []) | {key: str(path) for key, path in paths.items() if path}
    result = ablate(
        study,
        out,
        scale=scale,
        seeds=seeds,
        overrides=overrides,
        results=parse_results(results or []),
        columns=columns or (),
        jobs=jobs,
        dry_run=dry_run,
        overwrite=overwrite,
        **hardware,
    )
    emit(result, as_json, _show_plan if dry_run else _show_table)
    if result.get("failing") or any(row["error"] for row in result["rows"]):
        raise Exit(1)


def _show_studies(result: dict[str, Any]) -> None:
    print("\n".join(f"{name:<20}{title}" for name, title in result["titles"].items()))
    print("\nRun one with `pestctl ablate NAME --data DIR`.")


def _show_plan(result: dict[str, Any]) -> None:
    from pestctl.terminal import plain

    print(plain(f"Nothing was trained. Without --dry-run, the study goes to {result['out']}"))


def _show_table(result: dict[str, Any]) -> None:
    from pestctl.terminal import plain, table
    from pestctl.visuals.study_table import study_table

    title, headers, rows, caption, notes = study_table(result)
    step = ceil((len(headers) - 1) / ceil((len(headers) - 1) / _COLUMNS_AT_ONCE))
    for start in range(1, len(headers), step):
        part = slice(start, start + step)
        table([headers[0], *headers[part]], [[row[0], *row[part]] for row in rows], title if start == 1 else None)
    files = [f"  {result['files'][kind]}" for kind in ("report", "markdown", "latex", "plot_pdf")]
    more = f"and {len(result['files']) - len(files)} more tables and figures beside them."
    print(plain("\n".join([caption, *notes, *result["advice"], "", "Wrote:", *files, more])))
