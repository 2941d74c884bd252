"""What a data set holds and what is wrong with it, in figures and in a few lines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pestctl.data.labels import UNREADABLE
from pestctl.structures import DataSet, Problem


def summarise(dataset: DataSet) -> dict[str, Any]:
    """The keys that `convert --json` and `check --json` share."""
    splits = {}
    for name, samples in dataset.splits.items():
        counts = np.bincount(np.concatenate([sample.labels for sample in samples]), minlength=len(dataset.classes))
        splits[name] = {
            "images": len(samples),
            "boxes": int(counts.sum()),
            "pest_free": sum(not len(sample.boxes) for sample in samples),
            "per_class": dict(zip(dataset.classes, counts.tolist(), strict=True)),
        }
    return {
        "root": str(dataset.root),
        "classes": list(dataset.classes),
        "splits": splits,
        "problems": [asdict(problem) for problem in dataset.problems],
        "unreadable": sum(problem.action == UNREADABLE for problem in dataset.problems),
        "synthetic": dataset.synthetic,
    }


def first_few(names: Sequence[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def describe_problems(problems: Sequence[Problem], root: Path, files: int = 5) -> list[str]:
    """A line for each kind of problem, which is the text before its colon, which names up to `files` files."""
    kinds = defaultdict(list)
    for problem in problems:
        kinds[problem.problem.partition(":")[0]].append(problem)
    lines = []
    for kind, alike in kinds.items():
        first, names = alike[0], list(dict.fromkeys(Path(problem.file).name for problem in alike))
        if len(alike) == 1:
            file = Path(first.file)
            place = file.relative_to(root) if root in file.parents else file
            lines.append(f"{place}: {first.problem} ({first.action})")
        else:
            # When one file has them all, its name says less than the details do.
            details = [problem.problem.partition(": ")[2] for problem in alike]
            limit = files if len(names) <= files else 2
            shown = f"{names[0]}: {first_few(details, 3)}" if len(names) == 1 else first_few(names, limit)
            lines.append(f"{len(alike):,} x {kind} ({first.action}): {shown}")
    return lines
