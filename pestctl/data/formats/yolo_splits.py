"""The splits of a YOLO set: the folders, list files and photos that its data.yaml names, or darknet's own lists."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pestctl.data.formats.yolo_config import Config
from pestctl.data.labels import Entry, Labels
from pestctl.data.layout import split_named
from pestctl.data.text import read_lines
from pestctl.data.tree import Tree
from pestctl.photo_files import is_image


def is_voc_list(file: Path) -> bool:
    return "imagesets" in map(str.lower, file.parts[-3:-1])


def _places(configs: Sequence[Config], labels: Labels) -> list[tuple[str, Path, Path]]:
    """The split, the place and the file that names it. One data.yaml speaks for those in the folders below it."""
    homes, places = {config.file.parent for config in configs}, []
    for config in configs:
        found = config.places() if homes.isdisjoint(config.file.parent.parents) else []
        trained = {place for split, _, place in found if split == "train"}
        for split, written, place in found:
            if place is None:
                labels.report(config.file, f"split not found: {split}: {written}", "passed over")
            elif split != "val" or place not in trained:  # Ultralytics' way to say that there is no val split
                places.append((split, place, config.file))
    return places


class SplitLists:
    def __init__(
        self, tree: Tree, configs: Sequence[Config], unpaired: Sequence[Path], encoding: str | None, labels: Labels
    ) -> None:
        places = _places(configs, labels)
        if not (places or any(config.names for config in configs)):  # darknet's train.txt and valid.txt
            places = [
                (split, file, file) for file in unpaired if file.stem.isalpha() and (split := split_named(file.stem))
            ]
        self.of: dict[Path, set[str]] = defaultdict(set)
        self._listed: dict[Path, list[Path]] = defaultdict(list)  # the photos that each file names one by one
        folders = defaultdict(set)
        for split, place, config_file in places:
            if place.is_dir():
                folders[place.parts].add(split)
                continue
            file, lines = (config_file, [str(place)]) if is_image(place) else (place, read_lines(place, encoding))
            for photo in filter(
                None, (labels.only(tree.index.written(line, file, None), file, line) for line in lines)
            ):
                self.of[photo].add(split)
                self._listed[file].append(photo)
        lengths = {len(parts) for parts in folders}
        for photo in tree.photos if folders else ():
            for length in lengths:
                if splits := folders.get(photo.parts[:length]):
                    self.of[photo] |= splits
        self.files = set(self._listed) | {place for _, place, _ in places}
        self.is_complete = any("train" in splits for splits in self.of.values())

    def add_pest_free(self, strays: Sequence[Path], labels: Labels) -> None:
        """A listed photo without a label file is pest-free, as CVAT and darknet have it.

        Not so in a list that has no labelled photo, in VOC's lists, or where `strays`, label files that found no
        photo, may be its own.
        """
        labelled = {entry.photo for entry in labels.entries}
        known = labelled | labels.accounted
        for file, photos in self._listed.items():
            if strays or labelled.isdisjoint(photos) or is_voc_list(file):
                continue
            for photo in photos:
                if photo not in known:
                    known.add(photo)
                    labels.entries.append(Entry(photo, file, [], sorted(self.of[photo])))
                    labels.implied += 1
                    labels.report(photo, "in a split list, with no label file", "taken as pest-free")
