"""Label Studio's JSON and JSON-MIN exports: a list of tasks, with regions in percent of the upright photo."""

import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import parse_qs, unquote

from pestctl.data.class_names import ClassLists
from pestctl.data.class_numbers import name_classes
from pestctl.data.formats.json_files import JsonFiles, Record, records
from pestctl.data.formats.label_studio_regions import read_regions, stated_size
from pestctl.data.labels import Entry, LabelError, Labels
from pestctl.data.layout import fold, path_parts, split_named
from pestctl.data.text import is_set
from pestctl.data.tree import Tree
from pestctl.photo_files import SUFFIXES

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")  # Label Studio's, on the name of an upload or a download
_TASK_KEYS = {"annotations", "completions", "result"}
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}


def _address(task: Record) -> str | None:
    """The path in the photo's address, such as /data/upload/3/NAME or /data/local-files/?d=PATH."""
    data = task["data"] if isinstance(task.get("data"), dict) else task
    for value in (data.get("image"), *data.values()):
        if isinstance(value, str):
            path, _, query = value.partition("?")
            path = parse_qs(query).get("d", [unquote(path)])[0]
            if path[path.rfind(".") :].lower() in SUFFIXES:
                return path
    return None


def _as_uploaded(name: str) -> str:
    """An upload's name has _ for each space, and loses other punctuation."""
    return re.sub(r"[^-\w.]", "", fold(_UPLOAD_PREFIX.sub("", name)).replace(" ", "_"))


def _flat_regions(task: Record) -> list[Record]:
    """JSON-MIN puts them in a list under the name of each of the project's controls."""
    return [region for own in task.values() if isinstance(own, list) for region in own if isinstance(region, dict)]


def _annotations(task: Record) -> list[list[Record]]:
    """The results of each annotation that counts: those marked as ground truth, or else all that were submitted."""
    if not isinstance(task.get("data"), dict):  # JSON-MIN: one annotation, whose regions have no wrapper
        results = [{**region, "value": region} for region in _flat_regions(task)]
        if not results and len(own := task.keys() - _BOOKKEEPING) > 1:  # more than the photo's address
            raise LabelError(f"it has no region, but {', '.join(sorted(own))}, so may not be pest-free", "left-out")
        return [results] if results or task.get("annotation_id") else []
    every = records(task.get("annotations", task.get("completions", [])), "annotations")
    submitted = [one for one in every if not (is_set(one.get("was_cancelled")) or is_set(one.get("skipped")))]
    chosen = [one for one in submitted if is_set(one.get("ground_truth"))] or submitted
    return [records(one.get("result"), "result") for one in chosen]


def _is_task(item: object) -> bool:
    if not isinstance(item, dict) or not _address(item):
        return False
    if isinstance(item.get("data"), dict):
        return not {"annotations", "completions", "predictions"}.isdisjoint(item)
    return "annotation_id" in item or any("original_width" in region for region in _flat_regions(item))


class _Photos:
    """Finds a task's photo as Label Studio holds it, or else as it was called before the upload."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._by_upload = tree, defaultdict(list)
        for photo in tree.photos:
            self._by_upload[_as_uploaded(photo.name)].append(photo)

    def at(self, address: str, file: Path, split: str | None) -> list[Path]:
        index, name = self._tree.index, path_parts(address)[-1]
        if photos := index.written(address, file, split):
            return photos
        alike = self._by_upload.get(_as_uploaded(name), [])
        is_upload = bool(_UPLOAD_PREFIX.match(name))
        return [photo for photo in alike if is_upload != bool(_UPLOAD_PREFIX.match(photo.name))]


def _read_task(tree: Tree, photos: _Photos, file: Path, task: Record, labels: Labels) -> None:
    address, split = _address(task) or "", split_named(file.stem) or tree.split_of(file)
    fitting = photos.at(address, file, split) if address else []
    if not (photo := labels.only(fitting, file, address or f"task {task.get('id')} names none")):
        return
    with labels.reading(photo, file):
        annotations = _annotations(task)
        if not annotations:
            labels.leave_out(photo, file, f"not labelled yet, or skipped: {photo.name}")
        for results in annotations:
            splits = tree.splits_of(photo, file, split)
            labels.entries.append(Entry(photo, file, read_regions(results), splits, stated_size(results), upright=True))


def read(tree: Tree, files: JsonFiles, classes: Path | None, encoding: str | None) -> Labels | None:
    labels, photos = Labels("Label Studio"), None
    candidates = files.documents(
        might_be=lambda keys: keys & {"original_width", "annotation_id"} or ("data" in keys and keys & _TASK_KEYS),
        surely_is=lambda keys: "original_width" in keys,
    )
    for file, document in candidates:
        tasks = document if isinstance(document, list) else [document]
        if any(map(_is_task, tasks)):
            photos = photos or _Photos(tree)
            for task in tasks:
                _read_task(tree, photos, file, task if isinstance(task, dict) else {}, labels)
    if photos is None:
        return None
    name_classes(tree, ClassLists(tree, classes, encoding), labels, declared=[])
    return labels
