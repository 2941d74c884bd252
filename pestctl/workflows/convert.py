"""Copy a data set into another format, with its own splits or new ones."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pestctl.data.checks import all_samples, check_photos
from pestctl.data.reading import read_data
from pestctl.data.splits import Splitter
from pestctl.data.summary import summarise
from pestctl.data.writing import TOP_LEVEL_NAMES, Format, write_data
from pestctl.errors import PestError
from pestctl.files import choose_output
from pestctl.structures import DataSet, Problem


def _refuse_overlap(source: Path, dataset: DataSet, out: Path) -> None:
    """Neither may lie inside the other: the copy would replace source files, or later be read as part of them."""
    folders = {dataset.root, source, *(sample.path.parent for sample in all_samples(dataset))}
    if out.resolve().is_relative_to(source.resolve()) or any(
        f.resolve().is_relative_to(out.resolve()) for f in folders
    ):
        raise PestError(f"{out} overlaps the source, which is never written to. Choose a folder outside {source}.")


def _write_whole(dataset: DataSet, out: Path, to: Format) -> None:
    """An earlier data set in `out` goes only once the new one is complete. Other files there stay."""
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        write_data(dataset, Path(scratch), to)
        for earlier in (out / name for name in TOP_LEVEL_NAMES):
            if earlier.is_dir() and not earlier.is_symlink():
                shutil.rmtree(earlier)
            else:
                earlier.unlink(missing_ok=True)
        for written in list(Path(scratch).iterdir()):
            written.rename(out / written.name)


def convert(
    source: Path,
    out: Path,
    split: str = "official",
    seed: int = 0,
    to: Format = "coco",
    classes: Path | None = None,
    encoding: str | None = None,
    stratify: bool = True,
    overwrite: bool = False,
) -> dict[str, Any]:
    choose_output(out, out, overwrite)
    dataset = read_data(source, classes, encoding)
    _refuse_overlap(source, dataset, out)
    if split != "official":
        dataset, twins = check_photos(dataset)
        dataset = replace(dataset, splits=Splitter(twins, seed, stratify).split(all_samples(dataset), split))
    if to == "yolo":
        lost = "YOLO cannot mark a box as difficult or a crowd", "written as an ordinary box"
        dataset.problems.extend(Problem(str(one.path), *lost) for one in all_samples(dataset) if one.ignored.any())
    _write_whole(dataset, out, to)
    return {"out": str(out), "format": to, **summarise(dataset)}
