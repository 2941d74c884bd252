"""Which files are photos, by their names."""

from pathlib import Path

from pestctl.folders import walk
from pestctl.terminal import say

_HEIF_SUFFIXES = (".heic", ".heif", ".hif")
_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
SUFFIXES = frozenset({*_JPEG_SUFFIXES, *_HEIF_SUFFIXES, ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"})
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".orf", ".rw2", ".raf", ".pef", ".srw"})
RAW_ADVICE = "a camera's raw file; export it as JPEG or TIFF"


def is_image(path: Path) -> bool:
    """Whether the name is that of a photo, and not of a hidden companion such as `._leaf.jpg`."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_images(folder: Path) -> list[Path]:
    """Every photo in `folder` and below, sorted. Hidden folders, bins and thumbnail stores are left out."""
    listing = walk(folder)
    for path, reason in listing.unreadable.items() if folder.is_dir() else ():
        say(f"Passed over {path}: {reason}.")
    return list(filter(is_image, listing.files))
