"""The files that a study leaves in its folder."""

import json
from itertools import count
from pathlib import Path
from typing import Any

from pestctl.files import safe_name, write_text
from pestctl.visuals.report import write_study_report
from pestctl.visuals.study_plot import plot_study
from pestctl.visuals.study_table import study_table, to_csv, to_latex, to_markdown
from pestctl.visuals.style import save_figure
from pestctl.workflows.studies.plan import Run

_SUFFIXES = {"markdown": "md", "csv": "csv", "latex": "tex", "plot": "png", "report": "html", "json": "json"}


def write_outputs(result: dict[str, Any], out: Path, baseline: Run, overwrite: bool) -> dict[str, Any]:
    """Write STUDY.md and its kin, or STUDY-2.md if those hold other results. Returns `result` with their paths."""
    name = safe_name(result["study"])
    stems = (f"{name}-{number}" if number > 1 else name for number in count(1))
    choices = ({kind: out / f"{stem}.{suffix}" for kind, suffix in _SUFFIXES.items()} for stem in stems)
    files = next(files for files in choices if overwrite or _may_replace(files, result))
    result = result | {"files": {kind: str(path) for kind, path in files.items()}}
    table, figure = study_table(result), plot_study(result)
    write_text(files["json"], json.dumps(result, indent=2))
    write_text(files["markdown"], to_markdown(table))
    write_text(files["csv"], to_csv(result))
    write_text(files["latex"], to_latex(table))
    save_figure(figure, files["plot"])
    write_study_report(files["report"], *table[:3], [figure], table.notes, baseline.recipe, baseline.data.fingerprint)
    return result


def _may_replace(files: dict[str, Path], result: dict[str, Any]) -> bool:
    """Only an earlier table whose runs and rows are all in the new one."""
    if not any(path.exists() for path in files.values()):
        return True
    try:
        return _contents(json.loads(files["json"].read_bytes())) <= _contents(result)
    except (OSError, ValueError, KeyError, TypeError):  # not a study's files
        return False


def _contents(result: dict[str, Any]) -> set[str]:
    return {Path(entry["run"]).name for entry in result["runs"]} | {row["name"] for row in result["rows"]}
