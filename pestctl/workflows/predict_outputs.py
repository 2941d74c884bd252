"""What `predict` leaves in its folder: tables, pictures, crops and pre-labels, each written as results arrive."""

import csv
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pestctl.data.layout import UniqueNames
from pestctl.errors import PestError
from pestctl.files import is_taken, spreadsheet_text
from pestctl.images import read_image
from pestctl.inference.predictor import Result
from pestctl.structures import Array, DataSet, Sample
from pestctl.visuals.boxes import draw_boxes
from pestctl.visuals.raster import JPEG_SIDE_LIMIT, picture_bytes

LabelFormat = Literal["coco", "voc", "yolo"]
Writer = Callable[[Result], None]

PICTURES, CROPS, LABELS = "pictures", "crops", "labels"
MARKER = ".pestctl-output"  # in each of those folders: its photos are no input, and --overwrite may remove it
BACKGROUND_PIXELS = 25_000_000  # a larger photo is drawn before the next is run, to save memory
CROP_MARGIN = 0.1  # of the box's sides


def clear_folders(out: Path, needed: Sequence[str], photos: Sequence[Path]) -> None:
    """Remove the folders of an earlier prediction, so that nothing stale remains. The user's own are left alone."""
    earlier = [out / name for name in (PICTURES, CROPS, LABELS) if (out / name / MARKER).exists()]
    for folder in (out / name for name in needed):
        if folder not in earlier and is_taken(folder):
            raise PestError(f"{folder} was not written by `predict`, so it is not replaced. Choose another --out.")
    for folder in earlier:
        if any(photo.resolve().is_relative_to(folder.resolve()) for photo in photos):
            raise PestError(f"{folder} holds some of the photos to read, so it is not replaced. Choose another --out.")
    for folder in earlier:
        shutil.rmtree(folder)


def _mark(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text("Written by `pestctl predict`; --overwrite removes this folder.\n", encoding="utf-8")


@contextmanager
def _table(path: Path, headers: Sequence[str], notice: str | None) -> Iterator[Callable[..., Any]]:
    # Excel reads UTF-8 only after a byte-order mark.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        rows, note = csv.writer(file), [notice] if notice else []
        rows.writerow([*headers, *["notice"] * len(note)])
        yield lambda *cells: rows.writerow([*cells, *note])


@contextmanager
def table_writer(out: Path, classes: Sequence[str], notice: str | None) -> Iterator[Writer]:
    species = [spreadsheet_text(name) for name in classes]
    with (
        _table(out / "detections.csv", ["image", "species", "score", "x1", "y1", "x2", "y2"], notice) as add_detection,
        _table(out / "counts.csv", ["image", "taken", "species", "count"], notice) as add_count,
    ):

        def write(result: Result) -> None:
            path, photo, found = result
            image, taken = spreadsheet_text(str(path)), f"{photo.taken:%Y-%m-%d %H:%M:%S}" if photo.taken else ""
            for box, score, label in zip(found.boxes.tolist(), found.scores.tolist(), found.labels, strict=True):
                add_detection(image, species[label], f"{score:.4f}", *(f"{value:.1f}" for value in box))
            for name, number in zip(species, np.bincount(found.labels, minlength=len(species)), strict=True):
                add_count(image, taken, name, number)

        yield write


def _crop(pixels: Array, box: Array) -> Array:
    margin = (box[2:] - box[:2]) * CROP_MARGIN
    (x1, y1), (x2, y2) = np.floor(box[:2] - margin).clip(min=0).astype(int), np.ceil(box[2:] + margin).astype(int)
    return pixels[y1:y2, x1:x2]


@contextmanager
def picture_writer(out: Path, classes: Sequence[str], notice: str | None, whole: bool, crops: bool) -> Iterator[Writer]:
    """Draws and encodes in the background, one photo at a time, while the model works on the next."""
    photo_names, folders = UniqueNames(), list(map(UniqueNames().claim, classes))
    for name in [PICTURES] * whole + [CROPS] * crops:
        _mark(out / name)

    def save(pixels: Array, folder: Path, stem: str) -> None:
        path = folder / f"{stem}{'.jpg' if max(pixels.shape) <= JPEG_SIDE_LIMIT else '.png'}"
        folder.mkdir(exist_ok=True)
        path.write_bytes(picture_bytes(pixels, path, notice))

    def draw(result: Result) -> None:
        path, photo, found = result
        name = photo_names.claim(path.stem)
        if not whole and not len(found):
            return
        pixels = photo.pixels if photo.pixels.shape[:2] == (photo.height, photo.width) else read_image(path).pixels
        if whole:
            save(draw_boxes(pixels, found.boxes, found.labels, classes, found.scores, notice), out / PICTURES, name)
        for index in range(len(found) if crops else 0):
            save(_crop(pixels, found.boxes[index]), out / CROPS / folders[found.labels[index]], f"{name}_{index + 1}")

    with ThreadPoolExecutor(1) as background:
        pending: Future[None] = background.submit(lambda: None)

        def write(result: Result) -> None:
            nonlocal pending
            pending.result()
            if result.photo.width * result.photo.height > BACKGROUND_PIXELS:
                draw(result)
            else:
                pending = background.submit(draw, result)

        yield write
        pending.result()


@contextmanager
def label_writer(out: Path, classes: Sequence[str], format: LabelFormat) -> Iterator[Writer]:
    from pestctl.data.writing import write_data

    samples: list[Sample] = []

    def write(result: Result) -> None:
        path, photo, found = result
        boxes = found.boxes.astype(np.float64).round(1)
        samples.append(Sample(path, photo.width, photo.height, boxes, found.labels, np.zeros(len(found), bool)))

    yield write
    if samples:
        _mark(out / LABELS)
        write_data(DataSet(out, tuple(classes), {"train": samples}), out / LABELS, format)
