"""The `eval` command."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option, Typer

from pestctl.cli.common import (
    Classes,
    Data,
    Device,
    Encoding,
    Json,
    Model,
    Negatives,
    Overwrite,
    Plugins,
    Precision,
    emit,
)

commands = Typer()

MOST_CLASSES = 30
_SIZES = ("small", "medium", "large")
_AP_COLUMNS = {"AP": "ap", "AP50": "ap50", "AP75": "ap75"} | {size.title(): f"ap_{size}" for size in _SIZES}
_POINT_COLUMNS = {
    "Labelled": "objects",
    "Reported": "found",
    "Precision": "precision",
    "Recall": "recall",
    "Count error": "count_error",
}


@commands.command("eval")
def evaluate(
    model: Model = None,
    results: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="Score another tool's COCO results file instead.")
    ] = None,
    data: Data = None,
    split: Annotated[Literal["train", "val", "test"] | None, Option(help="Default: test if there is one.")] = None,
    negatives: Negatives = None,
    threshold: Annotated[float | None, Option(help="For precision, recall and counts. Default: the model's.")] = None,
    out: Annotated[Path | None, Option(help="A folder or an .html file for the report. Default: runs/eval.")] = None,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
    classes: Classes = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Precision = "auto",
    plugin: Plugins = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a model: AP, precision, recall, counts and a report.

    \b
    Examples:
      pestctl eval
      pestctl eval --model runs/rice --negatives clean-leaves
      pestctl eval --results other-tool.json --data data/rice
    """
    from pestctl.terminal import say
    from pestctl.workflows.evaluate import evaluate

    result = evaluate(
        model, results, data, split, negatives, device, precision, report, threshold, out, overwrite, classes, encoding
    )
    emit(result, as_json, _show)
    for failure in result.get("failed", []):
        say(f"Left out {failure['path']}: {failure['error']}")
    if result["report"]:
        say(f"The report is in {result['report']}")
    if result.get("failed"):
        raise Exit(1)


def _show(result: dict[str, Any]) -> None:
    from pestctl.terminal import plain

    print(plain(f"{result['name']} on {result['data']}: {result['images']:,} photos, {result['objects']:,} objects\n"))
    _show_ap(result)
    _show_classes(result)
    lines = []
    if result["ap_rare"] is not None:
        lines.append(
            f"AP is {result['ap_frequent']:.1f} on frequent classes and {result['ap_rare']:.1f} on rare ones "
            f"(under {result['rare_below']:,} training boxes)."
        )
    if result["detection_rate"] is not None:
        lines.append(f"Something is reported on {result['detection_rate']:.1f}% of the photos with a pest.")
    if result.get("false_alarm_rate") is not None:
        lines.append(f"False alarms on {result['false_alarm_rate']:.1f}% of {result['negatives']:,} pest-free photos.")
    lines += result["notes"] + ([f"{result['notice']}."] if result["notice"] else [])
    print(plain("\n".join(lines)))


def _show_ap(result: dict[str, Any]) -> None:
    from pestctl.terminal import table

    parts = {result["split_label"]: result, "without leaked photos": result["without_leaks"]}
    rows = [[name, *(part[key] for key in _AP_COLUMNS.values())] for name, part in parts.items() if part]
    rows.append(["objects", "", "", "", *(result[f"objects_{size}"] for size in _SIZES)])
    table(["", *_AP_COLUMNS], rows, f"Average precision, with up to {result['max_detections']:,} detections")


def _show_classes(result: dict[str, Any]) -> None:
    from pestctl.terminal import table

    columns = {"AP": "ap"} | _POINT_COLUMNS
    present = [(name, row) for name, row in result["per_class"].items() if row["objects"] or row["found"]]
    common = sorted(present, key=lambda item: -item[1]["objects"])[:MOST_CLASSES] if len(present) > 1 else []
    rows = [[name, *(row[key] for key in columns.values())] for name, row in [("(all)", result), *common]]
    if len(present) > MOST_CLASSES:
        rows.append([f"({len(present) - MOST_CLASSES} more in --json)"])
    title = f"At threshold {result['threshold']:g} ({result['threshold_source']}), on {result['split_label']}"
    table(["Class", *columns], rows, title)
