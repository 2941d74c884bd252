"""The one image reader: any photo becomes upright 8-bit RGB, or an error that names the file."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pestctl.errors import PestError
from pestctl.structures import Array

MAX_PIXELS = 250_000_000
PAD_GREY = 114
SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif"})
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "BMP", "GIF", "TIFF")  # by content, whatever the suffix says
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below, with the limit named


class ImageError(PestError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        return ImageError, (self.path, self.reason)


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: Array  # [h, w, 3] uint8; smaller than width x height after a reduced-size decode
    width: int
    height: int
    taken: datetime | None = None


def is_image(path: Path) -> bool:
    """Whether the name is that of a photo, and not of a hidden companion such as `._leaf.jpg`."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_images(folder: Path) -> list[Path]:
    """Every photo in `folder` and below, sorted, hidden folders left out."""
    visible = (path for path in folder.rglob("*") if not any(p.startswith(".") for p in path.relative_to(folder).parts))
    return sorted(path for path in visible if is_image(path) and not path.is_dir())


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise ImageError(path, f"past the limit of {MAX_PIXELS // 10**6} megapixels; cut it into parts") from error
    except UnidentifiedImageError as error:
        raise ImageError(path, "not an image" if path.stat().st_size else "the file is empty") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # decoders raise all of these
        raise ImageError(path, getattr(error, "strerror", None) or f"damaged image ({error})") from error


def _upright_size(image: Image.Image) -> tuple[int, int]:
    if image.format == "TIFF":  # Pillow reports a TIFF's size already turned
        return image.size
    # PNG's own getexif decodes every pixel; the base method reads the header alone.
    turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in _QUARTER_TURNS
    return (image.height, image.width) if turned else image.size


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with _opened(path) as image:
        return _upright_size(image)


def _capture_time(image: Image.Image) -> datetime | None:
    stamp = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.fromisoformat(str(stamp).strip("\0 ").replace(":", "-", 2))
    except ValueError:  # absent, or the zeros of a camera whose clock was never set
        return None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def read_image(path: Path, scale_for: Callable[[int, int], float] | None = None) -> Photo:
    """Decode a photo. `scale_for(width, height)` is the least scale needed; a JPEG may then be decoded smaller."""
    with _opened(path) as image:
        width, height = _upright_size(image)
        if scale_for and (scale := scale_for(width, height)) <= 0.5:
            image.draft(None, (ceil(image.width * scale), ceil(image.height * scale)))
        taken = _capture_time(image)
        ImageOps.exif_transpose(image, in_place=True)
        return Photo(np.asarray(_to_rgb(image)), width, height, taken)


def resize(pixels: Array, width: int, height: int) -> Array:
    """Resize without aliasing. Halving first is several times quicker than area averaging at an arbitrary ratio."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return pixels if pixels.shape[:2] == (height, width) else cv2.resize(pixels, (width, height))
