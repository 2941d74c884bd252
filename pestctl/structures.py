"""The plain NumPy values that pass between layers. Boxes are x1, y1, x2, y2 in pixels of the upright photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# unreadable: left out because a file is broken. left-out: a photo or a box is lost for another reason.
ProblemKind = Literal["unreadable", "left-out", "mended", "duplicate", "note"]


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """A labelled photo. No boxes means that it is known to be pest-free."""

    path: Path
    width: int
    height: int
    boxes: Array  # [N, 4] float64
    labels: Array  # [N] int64, positions in DataSet.classes
    ignored: Array  # [N] bool; difficult or crowd: neither a miss nor a false alarm
    coco_id: int | str | None = None  # the image's id in the COCO file it came from
    coco_categories: dict[str, str] = field(default_factory=dict)  # that file's ids, or convert's -> class names


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with an input file, and what was done about it."""

    file: str
    problem: str
    action: str
    kind: ProblemKind = "note"
    advice: str = ""  # what the user can do about it


@dataclass(frozen=True, eq=False)
class DataSet:
    root: Path
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]  # those of "train", "val" and "test" that exist
    problems: list[Problem] = field(default_factory=list)
    synthetic: bool = False  # drawn by the demo
    leaked: frozenset[Path] = frozenset()  # val and test photos with a near-duplicate in an earlier split
    model_labelled: frozenset[Path] = frozenset()  # photos whose boxes are a model's, and uncorrected
    label_files: tuple[Path, ...] = ()  # those that the boxes were read from
    class_files: tuple[Path, ...] = ()  # those that named the classes; none where each label file spells them out


@dataclass(frozen=True, eq=False, slots=True)
class Detections:
    """What was found in one photo."""

    boxes: Array  # [N, 4] float32
    scores: Array  # [N] float32, 0 to 1
    labels: Array  # [N] int64
    name_probabilities: Array | None = None  # [N] float32, that the label is right; None from a model of one class
    runners_up: Array | None = None  # [N] int64, the next likeliest species; -1 where there is none

    def __post_init__(self) -> None:
        if self.boxes.shape != (len(self.scores), 4) or self.labels.shape != self.scores.shape:
            raise ValueError(f"Shapes disagree: {self.boxes.shape}, {self.scores.shape}, {self.labels.shape}")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Detections":
        chosen = np.arange(len(self))[rows]  # `take` is several times as fast on [N, 4] as indexing is
        names = (None if part is None else part[chosen] for part in (self.name_probabilities, self.runners_up))
        return Detections(self.boxes.take(chosen, 0), self.scores[chosen], self.labels[chosen], *names)

    @property
    def shown_scores(self) -> Array:
        """The figure beside each name in a picture: how likely the name is right, if there is more than one."""
        return self.scores if self.name_probabilities is None else self.name_probabilities

    @staticmethod
    def empty() -> "Detections":
        return Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))

    @staticmethod
    def join(parts: Sequence["Detections"]) -> "Detections":
        every = [Detections.empty(), *parts]
        names: list[Any] = [[part.name_probabilities for part in parts], [part.runners_up for part in parts]]
        return Detections(
            np.concatenate([part.boxes for part in every]),
            np.concatenate([part.scores for part in every]),
            np.concatenate([part.labels for part in every]),
            *(np.concatenate(own) if own and all(one is not None for one in own) else None for own in names),
        )


def box_centres(boxes: Array) -> Array:
    """[N, 4] -> [N, 2]."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def box_areas(boxes: Array) -> Array:
    """[..., 4] -> [...]."""
    return np.maximum(boxes[..., 2] - boxes[..., 0], 0) * np.maximum(boxes[..., 3] - boxes[..., 1], 0)


def box_overlaps(first: Array, second: Array) -> Array:
    """Area shared by each pair: [N, 4], [M, 4] -> [N, M]."""
    width = np.minimum(first[:, 2:3], second[:, 2]) - np.maximum(first[:, 0:1], second[:, 0])
    height = np.minimum(first[:, 3:4], second[:, 3]) - np.maximum(first[:, 1:2], second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def box_ious(first: Array, second: Array) -> Array:
    """[N, 4], [M, 4] -> [N, M]."""
    shared = box_overlaps(first, second)
    return shared / np.maximum(box_areas(first)[:, None] + box_areas(second) - shared, 1e-9)
