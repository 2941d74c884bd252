"""The files of a data set's folder, listed once."""

import os
from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path

from pestctl.data.layout import SPLIT_WORDS, split_named
from pestctl.data.pairing import PhotoIndex
from pestctl.folders import is_system_folder
from pestctl.outputs.ledger import OWN_FOLDER
from pestctl.photo_files import SUFFIXES

_MASK_FOLDERS = ("segmentationclass", "segmentationobject")
_DRAWN_FOLDERS = ("pictures", "crops")  # of `predict`, whose pre-labels lie beside them
_REVIEWS, _REVIEW_MARKER = "reviews", "review.json"  # `review .` puts copies of the photos there


@lru_cache(maxsize=1024)
def _innermost_split(folders: tuple[str, ...]) -> str | None:
    return next(filter(None, map(split_named, reversed(folders))), None)


class Tree:
    """The visible files under `root`. With `focus`, only that file or folder holds labels."""

    def __init__(self, root: Path, focus: Path | None = None) -> None:
        self.root, self.focus = root, focus
        self.photos: list[Path] = []
        self.files: dict[str, list[Path]] = defaultdict(list)  # all others, by suffix
        self.unreadable: dict[Path, str] = {}  # folders, each with the reason
        self._depth = len(root.parts)
        self._list(root, frozenset())

    def _list(self, folder: Path, above: frozenset[Path]) -> None:
        """Unlike `folders.walk`, this lists a linked folder under each name, since a name gives its split."""
        if (real := folder.resolve()) in above:  # a link back to a folder that holds it
            return
        try:
            with os.scandir(folder) as listing:
                is_folder = {item.name: os.path.isdir(item) if item.is_symlink() else item.is_dir() for item in listing}  # noqa: PTH112
        except OSError as error:
            self.unreadable[folder] = str(error.strerror)
            return
        if _REVIEW_MARKER in is_folder and folder.parent.name == _REVIEWS and len(above) > 1:
            return
        skipped = _MASK_FOLDERS + _DRAWN_FOLDERS * (OWN_FOLDER in is_folder)
        for name in sorted(name for name in is_folder if not name.startswith(".")):
            if not is_folder[name]:
                suffix = name[name.rfind(".") :].lower()
                (self.photos if suffix in SUFFIXES else self.files[suffix]).append(folder / name)
            elif name.lower() not in skipped and not is_system_folder(name):
                self._list(folder / name, above | {real})

    def label_files(self, suffix: str) -> list[Path]:
        start = self.focus.parts if self.focus else ()
        return [file for file in self.files[suffix] if not start or file.parts[: len(start)] == start]

    @cached_property
    def index(self) -> PhotoIndex:
        return PhotoIndex(self.photos, self.folders, self.split_of)

    def folders(self, path: Path) -> tuple[str, ...]:
        return path.parts[self._depth : -1]

    def split_of(self, path: Path) -> str | None:
        """The split named by the innermost folder that names one."""
        return _innermost_split(self.folders(path))

    def splits_of(self, photo: Path, file: Path, stated: str | None = None) -> list[str]:
        """The split that a label file states, or else that its photo or itself lies in. Empty if there is none."""
        split = stated or self.split_of(photo) or self.split_of(file)
        return [split] if split else []

    def own_split(self) -> str | None:
        """The split that the whole tree is, when it is one folder of a larger set, such as Roboflow's `valid`."""
        return SPLIT_WORDS.get(self.root.name.lower()) if (self.root.parent / "train").is_dir() else None
