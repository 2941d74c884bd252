"""The one image reader: any photo becomes upright 8-bit RGB, or an error that names the file."""

import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from pestctl.errors import PestError
from pestctl.structures import Array

MAX_PIXELS = 250_000_000
PAD_GREY = 114
SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif"})
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "BMP", "GIF", "TIFF")  # by content, whatever the suffix says
_TURNS: dict[int | None, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height
_JPEG_FRAMES = (0xFFC0, 0xFFC2)  # baseline, progressive
_JPEG_TABLES = (0xFFE0, 0xFFDB, 0xFFC4, 0xFFFE)  # JFIF, quantisation, Huffman, comment

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below, with the limit named
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # odd EXIF tags, which change no pixel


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
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:  # decoders raise them all
        raise ImageError(path, getattr(error, "strerror", None) or f"damaged image ({error})") from error


def _orientation(image: Image.Image) -> int | None:
    """The EXIF orientation that is still to be applied."""
    if image.format == "TIFF":  # Pillow turns these itself
        return None
    # PNG's own getexif decodes every pixel; the base method reads the header alone.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if _orientation(image) in _QUARTER_TURNS else image.size


def _plain_jpeg_size(path: Path) -> tuple[int, int] | None:
    """The size of a JPEG with no metadata that could turn it. Pillow takes five times as long, parsing every table."""
    with suppress(OSError, struct.error), path.open("rb", buffering=0) as file:
        header, at = file.read(4096), 2
        while header.startswith(b"\xff\xd8"):
            marker, length, _, height, width = struct.unpack_from(">HHBHH", header, at)
            if marker in _JPEG_FRAMES:
                return (width, height) if 0 < width * height <= MAX_PIXELS else None
            if marker not in _JPEG_TABLES:
                break
            at += 2 + length
    return None


def image_size(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    if size := _plain_jpeg_size(path):
        return size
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
        # Not ImageOps.exif_transpose, which rewrites every tag and so fails on a camera's one odd tag.
        turn, taken = _TURNS.get(_orientation(image)), _capture_time(image)
        return Photo(np.asarray(_to_rgb(image if turn is None else image.transpose(turn))), width, height, taken)


def resize(pixels: Array, width: int, height: int) -> Array:
    """Resize without aliasing. Halving first is several times quicker than area averaging at an arbitrary ratio."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return pixels if pixels.shape[:2] == (height, width) else cv2.resize(pixels, (width, height))
