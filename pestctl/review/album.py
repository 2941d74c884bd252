"""The photos under review, with the labels that they came with. Nothing here writes."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pestctl.data.reading import NoLabelsError, read_data
from pestctl.images import ImageError, image_size
from pestctl.photo_files import is_image
from pestctl.predictions.inputs import Inputs, find_inputs
from pestctl.review.corrections import is_review
from pestctl.review.records import Mark, Record
from pestctl.structures import DataSet, Sample
from pestctl.terminal import plain


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def box_id(origin: str, box: list[float]) -> str:
    """The same for the same box in every process, so that an edit that arrives after a restart finds its mark."""
    return f"{origin[0]}{short_hash(repr(box).encode())}"


@dataclass(frozen=True, eq=False)
class Entry:
    id: str  # requests name a photo by this alone, never by a path
    name: str  # its path under the reviewed folder
    path: Path
    sample: Sample | None = None  # the boxes that it came with
    is_labelled: bool = False  # not so if those are a model's pre-labels
    split: str | None = None


def _labels_of(source: Path, classes: Path | None, encoding: str | None) -> DataSet | None:
    """None if there are none, or only those of a review that is saved among the photos."""
    if is_image(source) and source.is_file():
        return None
    try:
        dataset = read_data(source, classes, encoding)
    except NoLabelsError:
        return None
    folders = {sample.path.parent for samples in dataset.splits.values() for sample in samples}
    is_nested_review = all(any(is_review(at) for at in folder.parents if source in at.parents) for folder in folders)
    return None if is_nested_review else dataset


class Album:
    def __init__(self, source: Path, classes: Path | None = None, encoding: str | None = None) -> None:
        source = Path(os.path.abspath(source.expanduser()))  # noqa: PTH100 (resolve() would follow links)
        self.root = source if source.is_dir() else source.parent
        self.dataset = dataset = _labels_of(source, classes, encoding)
        self.classes = dataset.classes if dataset else ()
        photos, self.failed, _ = find_inputs([source]) if source.is_dir() or not dataset else Inputs([], {}, {})
        entries = {path: self._entry(path) for path in photos}
        if dataset:
            for split, samples in dataset.splits.items():
                own_split = split if set(dataset.splits) != {"train"} else None
                for sample in samples:
                    is_labelled = sample.path not in dataset.model_labelled
                    entries[sample.path] = self._entry(sample.path, sample, is_labelled, own_split)
        self.entries = {entry.id: entry for _, entry in sorted(entries.items())}
        self.title = plain(self.root.name or "photos")

    def _entry(self, path: Path, *labels: Any) -> Entry:
        base = self.root if path.is_relative_to(self.root) else os.path.commonpath([self.root, path])
        name = path.relative_to(base).as_posix()
        return Entry(short_hash(os.fsencode(name)), plain(name), path, *labels)

    def stamp(self, entry: Entry) -> str:
        try:
            file = entry.path.stat()
        except OSError as error:
            raise ImageError(entry.path, error.strerror or "cannot be read") from error
        return short_hash(ascii((file.st_size, file.st_mtime_ns, self._rows(entry))).encode())

    def _rows(self, entry: Entry) -> list[tuple[Any, str, bool]]:
        if (sample := entry.sample) is None:
            return []
        names = [self.classes[label] for label in sample.labels]
        return list(zip(sample.boxes.tolist(), names, sample.ignored.tolist(), strict=True))

    def first_record(self, entry: Entry) -> Record:
        """The photo as it is before any model or person has seen it."""
        origin: Literal["labels", "model"] = "labels" if entry.is_labelled else "model"
        marks = tuple(
            Mark(id=f"{box_id(origin, box)}-{row}", box=box, name=name, origin=origin, ignored=ignored)
            for row, (box, name, ignored) in enumerate(self._rows(entry))
        )
        width, height = image_size(entry.path)
        return Record(
            photo=entry.name,
            width=width,
            height=height,
            status="model-labelled",
            marks=marks,
            source=self.stamp(entry),
            split=entry.split,
        )
