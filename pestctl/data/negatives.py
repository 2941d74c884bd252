"""A folder of pest-free photos, for training and for measuring false alarms."""

from pathlib import Path

from pestctl.errors import PestError
from pestctl.photo_files import find_images


def pest_free_photos(folder: Path) -> list[Path]:
    if photos := find_images(folder):
        return photos
    raise PestError(f"{folder}: no photos here. --negatives takes a folder of pest-free photos.")
