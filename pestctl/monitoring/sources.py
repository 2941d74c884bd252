"""What `monitor` finds under its sources: photos, with their paths from the farm's folder, and tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pestctl.errors import PestError
from pestctl.monitoring.report.spreadsheets import SEASON, WEEKS
from pestctl.monitoring.tables.entries import Entry, read_table
from pestctl.monitoring.tables.sheets import WORKBOOKS, NoCountsError, TableOptions
from pestctl.outputs.ledger import OWN_FOLDER
from pestctl.photo_files import is_image
from pestctl.predictions.inputs import Inputs, search

_TABLES = (".csv", ".tsv", *WORKBOOKS)


@dataclass
class Sources:
    farm: str
    photos: dict[Path, PurePosixPath] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    passed_over: dict[Path, str] = field(default_factory=dict)
    root: Path = Path()

    def place(self, path: Path) -> PurePosixPath:
        return PurePosixPath(Path(os.path.relpath(path, self.root)).as_posix())


def find_sources(paths: Sequence[Path], options: TableOptions) -> Sources:
    """Traps are named from the one folder, or from the folder that holds all of several."""
    if missing := next((path for path in paths if not (path.is_dir() or path.is_file())), None):
        raise PestError(f"{missing}: no such folder or table.")
    if photo := next((path for path in paths if path.is_file() and is_image(path)), None):
        raise PestError(f"{photo} is one photo. Give the folder that holds a folder for each trap.", usage=True)
    folders = [Path(os.path.abspath(path)) for path in paths if path.is_dir()]  # noqa: PTH100 (links keep their names)
    try:
        root = Path(os.path.commonpath(folders)) if folders else paths[0].absolute().with_suffix("")
    except ValueError as error:
        raise PestError("The folders lie on different drives. Put them under one folder.", usage=True) from error
    found = Sources(root.name or "farm", root=root)
    inputs = Inputs([], found.failed, {})
    for folder in filter(Path.is_dir, paths):
        search(folder, inputs)
    found.photos = {photo: found.place(photo) for photo in {photo.resolve(): photo for photo in inputs.photos}.values()}
    named = {path.resolve(): path for path in paths if path.is_file()}
    for table in named.values():
        found.entries += read_table(table, options)
    for path, reason in inputs.passed_over.items():
        if path.suffix.lower() not in _TABLES or not path.is_file():
            found.passed_over[path] = reason
        elif path.resolve() not in named and not (path.name in (SEASON, WEEKS) and path.with_name(OWN_FOLDER).is_dir()):
            _try_table(path, options, found)
    if not (found.photos or found.entries):
        reasons = "".join(
            f" {path}: {reason}." for path, reason in list((found.failed | found.passed_over).items())[:3]
        )
        raise PestError(f"No photos and no table of counts in {', '.join(map(str, paths))}.{reasons}")
    return found


def _try_table(path: Path, options: TableOptions, found: Sources) -> None:
    """A table that merely lies among the photos may be about anything."""
    try:
        entries = read_table(path, options)
    except PestError as error:
        reasons = found.passed_over if isinstance(error, NoCountsError) else found.failed
        reasons[path] = str(error).removeprefix(str(path)).strip(",:. ")
        return
    if {"per_week", "basis"} <= dict(entries[0].others).keys():  # it would stand in for the photos for ever
        found.passed_over[path] = f"a copy of an earlier {SEASON}"
    else:
        found.entries += entries
