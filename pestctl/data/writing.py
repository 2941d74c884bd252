"""Write a data set as COCO, VOC or YOLO, with its own copy of every photo."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pestctl.data.formats import coco, voc, yolo
from pestctl.data.labels import SYNTHETIC_MARKER
from pestctl.data.layout import UniqueNames
from pestctl.data.photo_copies import photo_copy
from pestctl.data.prelabels import MARK
from pestctl.photo_files import is_image
from pestctl.structures import DataSet
from pestctl.terminal import track

Format = Literal["coco", "voc", "yolo"]
_FORMATS = {"coco": coco, "voc": voc, "yolo": yolo}


def _stem(photo: Path) -> str:
    # A split list could not tell the stem of leaf.jpg.png from the name of leaf.jpg.
    return photo.stem.replace(".", "_") if is_image(Path(photo.stem)) else photo.stem


def _copy(photo: Path, folder: Path, stem: str) -> Path:
    """A true copy, never a link, so that editing it cannot change the source."""
    content, suffix = photo_copy(photo)
    copy = folder / f"{stem}{suffix}"
    copy.write_bytes(content)
    return copy


def _mark_synthetic(dataset: DataSet) -> None:
    if dataset.synthetic:
        (dataset.root / SYNTHETIC_MARKER).write_text("Drawn by pestctl. These are not real pests.\n", encoding="utf-8")


def write_labels(dataset: DataSet, format: Format) -> None:
    """Write the labels of a data set whose photos already lie where `format` wants them."""
    _FORMATS[format].write(dataset)
    _mark_synthetic(dataset)


def _with_photos_copied(dataset: DataSet, out: Path, format: Format) -> DataSet:
    stems = UniqueNames()  # a label file is named after its photo's stem alone
    for taken in ("classes", MARK):  # YOLO keeps files of these names among the label files
        stems.claim(taken)
    splits, by_model = {}, set()
    for split, samples in dataset.splits.items():
        folder = out / _FORMATS[format].PHOTO_FOLDER.format(split=split)
        folder.mkdir(parents=True, exist_ok=True)
        splits[split] = [
            replace(sample, path=_copy(sample.path, folder, stems.claim(_stem(sample.path))))
            for sample in track(samples, len(samples), f"Copying {split}")
        ]
        pairs = zip(samples, splits[split], strict=True)
        by_model |= {copy.path for sample, copy in pairs if sample.path in dataset.model_labelled}
    out.mkdir(parents=True, exist_ok=True)
    return replace(dataset, root=out, splits=splits, model_labelled=frozenset(by_model))


def write_data(dataset: DataSet, out: Path, format: Format) -> None:
    write_labels(_with_photos_copied(dataset, out, format), format)


def write_prelabels(dataset: DataSet, out: Path, format: Format) -> None:
    """As `write_data`, with every photo marked as model-labelled, and COCO's file named as CVAT's import needs it."""
    photos = frozenset(sample.path for samples in dataset.splits.values() for sample in samples)
    copied = _with_photos_copied(replace(dataset, model_labelled=photos), out, format)
    if format == "coco":
        coco.write(copied, prefix="instances_")
    else:
        _FORMATS[format].write(copied)
    _mark_synthetic(copied)
