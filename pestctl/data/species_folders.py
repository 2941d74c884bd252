"""Photos sorted into a folder for each species, with no label files."""

import os
import unicodedata
from pathlib import Path

import numpy as np

from pestctl.data.layout import ROLE_FOLDERS, SPLITS, split_named
from pestctl.errors import PestError
from pestctl.images import ImageError, image_size
from pestctl.names import NOT_AN_INSECT, UNKNOWN, name_key
from pestctl.photo_files import find_images
from pestctl.structures import DataSet, Problem, Sample


def read_species_folders(root: Path, may_be_one: bool = False) -> DataSet:
    """Each photo gets one box, round all of it.

    `root` holds the species' folders, or train, val and test folders that do. Or it `may_be_one` species' own folder.
    """
    root = Path(os.path.abspath(root.expanduser()))  # noqa: PTH100 (resolve() would follow links)
    if (root / "detections.csv").is_file():  # written by `predict`: its pictures/ is no species
        root /= "crops"
    places = {
        photo: [folder for folder in photo.relative_to(root).parts[:-1] if folder.lower() not in ROLE_FOLDERS]
        for photo in (find_images(root) if root.is_dir() else [])
    }
    is_split = any(places.values()) and all(split_named(folders[0]) for folders in places.values() if folders)
    if may_be_one and not any(places.values()):
        places = {photo: [root.name] for photo in places}
    classes: dict[str, str] = {}
    splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    problems = []
    for photo, folders in places.items():
        names = folders[is_split:]
        if not names or (key := name_key(names[0])) == UNKNOWN:
            problems.append(Problem(str(photo), "not in a species' folder", "left out", "left-out"))
            continue
        try:
            width, height = image_size(photo)
        except ImageError as error:
            problems.append(Problem(str(photo), f"unreadable photo: {error.reason}", "left out", "unreadable"))
            continue
        classes.setdefault(key, key if key == NOT_AN_INSECT else unicodedata.normalize("NFC", names[0]).strip())
        box, label = np.array([[0.0, 0, width, height]]), np.array([list(classes).index(key)])
        split = split_named(folders[0]) if is_split else None
        splits[split or "train"].append(Sample(photo, width, height, box, label, np.zeros(1, bool)))
    if not splits["train"]:
        causes = "".join(f"\n  {problem.file}: {problem.problem}" for problem in problems[:3])
        raise PestError(
            f"No labels in {root}, and no folder for each species. Expected photos with Pascal VOC .xml, COCO .json or "
            f"YOLO .txt labels, or close-ups or crops sorted into folders that are named after their species.{causes}"
        )
    return DataSet(root, tuple(classes.values()), {name: part for name, part in splits.items() if part}, problems)
