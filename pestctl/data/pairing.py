"""Which photo a label means. Each look-up costs the same, however many folders hold a photo of that name."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from pestctl.data.layout import ROLE_FOLDERS, fold, path_parts, split_named
from pestctl.photo_files import SUFFIXES

Place = tuple[str, ...]  # a file's folders, less those that only say what kind of file they hold
Trait = Callable[..., Iterable[Hashable]]  # the values that a photo has
_FEW = 8


@lru_cache(maxsize=1024)
def _without_roles(folders: Place) -> Place:
    return tuple([folder for folder in folders if folder.lower() not in ROLE_FOLDERS])


def _folded_name(photo: Path) -> tuple[str]:
    return (fold(photo.name),)


def _spellings(photo: Path) -> tuple[str, str]:
    return photo.name, photo.stem


def _folder_above(photo: Path, height: int) -> Iterable[str]:
    return map(fold, photo.parts[-2 - height : -1 - height])


class PhotoIndex:
    def __init__(
        self, photos: Sequence[Path], folders: Callable[[Path], Place], split_of: Callable[[Path], str | None]
    ) -> None:
        self._photos, self._folders, self._split_of = photos, folders, split_of
        self._stems = [photo.stem for photo in photos]
        self._groups: dict[Hashable, tuple[list[Path], dict[Hashable, list[Path]]]] = {}

    def _having(self, photos: list[Path], value: Hashable, trait: Trait, *arguments: Hashable) -> list[Path]:
        """Those of `photos` whose trait has `value`. A long list is grouped once, and so is each of its groups."""
        if len(photos) < _FEW:
            return [photo for photo in photos if value in trait(photo, *arguments)]
        if (key := (id(photos), trait, arguments)) not in self._groups:
            self._groups[key] = photos, defaultdict(list)  # holding the list keeps its id its own
            for photo in photos:
                for own in set(trait(photo, *arguments)):
                    self._groups[key][1][own].append(photo)
        return self._groups[key][1].get(value, [])

    def _place(self, path: Path) -> Place:
        return _without_roles(self._folders(path))

    def _splits(self, photo: Path) -> tuple[str | None]:
        return (self._split_of(photo),)

    def _folder_at(self, photo: Path, depth: int) -> Iterable[str]:
        return map(fold, self._folders(photo)[depth : depth + 1])

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for photo, stem in zip(self._photos, self._stems, strict=True):
            index[fold(stem)].append(photo)
        return index

    @cached_property
    def _by_place(self) -> dict[Place, list[Path]]:
        index = defaultdict(list)
        for photo, stem in zip(self._photos, self._stems, strict=True):
            index[*self._place(photo), stem].append(photo)
        return index

    @cached_property
    def _one_of_each_folder(self) -> list[Path]:
        return list({self._folders(photo): photo for photo in self._photos}.values())

    @cached_property
    def _places(self) -> set[Place]:
        return set(map(self._place, self._one_of_each_folder))

    @cached_property
    def _folder_names(self) -> set[str]:
        return {name for photo in self._one_of_each_folder for name in self._folders(photo)}

    @cached_property
    def _splits_with_folders(self) -> set[str | None]:
        return set(map(self._split_of, self._one_of_each_folder))

    def _named(self, name: str, split: str | None) -> list[Path]:
        """Photos called `name`, with or without its suffix. When val/1.jpg is missing, train/1.jpg is no stand-in."""
        name = fold(name)
        stem, dot, suffix = name.rpartition(".")
        photos = self._by_stem.get(name, [])
        if dot + suffix in SUFFIXES:
            alike = self._by_stem.get(stem, [])
            photos = self._having(alike, name, _folded_name) or photos or alike
        if split is None or split not in self._splits_with_folders:
            return photos
        return self._having(photos, split, self._splits) or self._having(photos, None, self._splits)

    def _along(self, photos: list[Path], folders: Iterable[str], trait: Trait) -> list[Path]:
        """Those that share the longest run of `folders`."""
        for step, folder in enumerate(folders):
            if not (nearer := self._having(photos, fold(folder), trait, step)):
                break
            photos = nearer
        return photos

    def _best(self, photos: list[Path], source: Path, written: Sequence[str], split: str | None) -> list[Path]:
        """By split, the folders in the written path, those that the label file lies in or is named after, and case."""
        if len(photos) < 2:
            return photos
        photos = (self._having(photos, split, self._splits) if split else None) or photos
        photos = self._along(photos, reversed(written[:-1]), _folder_above)
        photos = self._along(photos, self._folders(source), self._folder_at)
        stem = source.stem  # train2017 for instances_train2017
        for length in range(len(stem), 0, -1) if len(photos) > 1 else ():
            words = (stem[start : start + length] for start in range(len(stem) - length + 1))
            groups = (self._having(photos, word, self._folders) for word in words if word in self._folder_names)
            if named_after := next((group for group in groups if 0 < len(group) < len(photos)), None):
                photos = named_after
                break
        return self._having(photos, written[-1], _spellings) or photos

    def _is_elsewhere(self, photo: Path, place: Place, source: Path) -> bool:
        """When june/1.jpg is missing, july/1.jpg is no stand-in."""
        if place:
            folder = place[-1]
            return folder in self._folder_names and not split_named(folder) and folder not in self._folders(photo)
        home = self._place(source)
        return bool(home) and home in self._places and self._place(photo)[: len(home)] != home

    def written(self, path: str, source: Path, split: str | None) -> list[Path]:
        """The photos that best fit a path written in `source`, perhaps on another machine. One, if all is well."""
        parts = path_parts(path)
        if not parts:
            return []
        if place := _without_roles(tuple(parts[:-1])):
            key = (*place, Path(parts[-1]).stem)
            if photos := self._by_place.get((*self._place(source), *key)) or self._by_place.get(key):
                return self._best(photos, source, parts, split)
        photos = self._best(self._named(parts[-1], split), source, parts, split)
        return [] if photos and len(self._places) > 1 and self._is_elsewhere(photos[0], place, source) else photos

    def pair(self, label_files: Sequence[Path]) -> dict[Path, list[Path]]:
        """For each label file, the photos that best fit its own name. One, if all is well."""
        pairs = {file: self._by_place.get((*self._place(file), file.stem), []) for file in label_files}
        unsure = [file for file, photos in pairs.items() if len(photos) != 1]
        served = {self._place(file) for file, photos in pairs.items() if photos} if unsure else set()

        def takers(photo: Path) -> list[Place | None]:
            """A folder that has label files of its own lends no photo to those of another. None stands for any."""
            return [place] if (place := self._place(photo)) in served else [place, None]

        for file in unsure:
            split = self._split_of(file)
            named = self._named(file.stem, split)
            photos = pairs[file] or self._having(named, self._place(file), takers) or self._having(named, None, takers)
            pairs[file] = self._best(photos, file, (*self._folders(file), file.stem), split)
        return pairs
