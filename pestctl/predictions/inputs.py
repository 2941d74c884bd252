"""What `predict` finds under its sources: every photo once, and a reason for all that it does not count."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pestctl.errors import PestError
from pestctl.folders import walk
from pestctl.inference.video import is_video
from pestctl.outputs.ledger import OWN_FOLDER
from pestctl.photo_files import RAW_ADVICE, RAW_SUFFIXES, is_image

MARKER = ".pestctl-output"  # in a folder of pictures, crops or pre-labels: its photos are not counted again
_MOST_NAMED = 3


class Inputs(NamedTuple):
    photos: list[Path]
    failed: dict[Path, str]
    passed_over: dict[Path, str]


def find_inputs(sources: Sequence[Path], videos: bool = False) -> Inputs:
    """In the order given, any `videos` among the photos. A file that is named is tried whatever its suffix."""
    found = Inputs([], {}, {})
    for source in sources:
        before = len(found.photos)
        if source.is_dir():
            search(source, found, videos)
        elif source.exists():
            found.photos.append(source)
        if len(found.photos) == before:
            found.failed.setdefault(source, "no photos in this folder" if source.is_dir() else "no such file")
    if not found.photos:
        reasons = [f"{path}: {reason}" for path, reason in found.failed.items()]
        raise PestError(f"{'; '.join(reasons[:_MOST_NAMED])}. Give photos, or folders of them.")
    once: dict[str, Path] = {}
    for path in found.photos:
        if once.setdefault(os.path.realpath(path), path) != path:
            found.passed_over[path] = "a photo that is counted under another name"
    return found._replace(photos=list(once.values()))


def search(source: Path, found: Inputs, videos: bool = False) -> None:
    @cache
    def earlier_output(folder: Path) -> Path | None:
        if folder == source:
            return None
        return earlier_output(folder.parent) or (folder if os.path.lexists(folder / MARKER) else None)

    listing = walk(source)
    found.failed.update(listing.unreadable)
    found.passed_over.update({path: why for path, why in listing.passed_over.items() if path.name != OWN_FOLDER})
    developed = {(path.parent, path.stem) for path in listing.files if is_image(path)}
    for path in listing.files:
        if folder := earlier_output(path.parent):
            found.passed_over[folder] = "an earlier prediction"
        elif is_image(path):
            found.photos.append(path)
        elif videos and is_video(path) and (path.parent, path.stem) in developed:
            found.passed_over[path] = "the moving part of a live photo that is counted"
        elif videos and is_video(path):
            found.photos.append(path)
        elif path.suffix.lower() in RAW_SUFFIXES and (path.parent, path.stem) in developed:
            found.passed_over[path] = "the raw file of a photo that is counted"
        elif path.suffix.lower() in RAW_SUFFIXES:
            found.failed[path] = RAW_ADVICE
        elif not os.path.exists(path):  # noqa: PTH110 (false for a loop of links)
            found.failed[path] = "a link that leads nowhere"
        else:
            found.passed_over[path] = f"not a photo by its suffix ({path.suffix.lower() or 'none'})"


def describe_passed_over(entries: Sequence[dict[str, str]]) -> list[str]:
    """A line for each reason."""
    counts, first = Counter(entry["reason"] for entry in entries), {e["reason"]: e["path"] for e in reversed(entries)}
    return [
        f"Passed over {first[reason]}{f' and {count - 1:,} more' * (count > 1)}: {reason}."
        for reason, count in counts.items()
    ]
