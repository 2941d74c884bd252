"""The one image reader: any photo becomes upright 8-bit RGB, or an error that names the file."""

import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pestctl.colour import is_deep_colour, read_deep_colour, to_rgb
from pestctl.errors import PestError
from pestctl.photo_files import RAW_ADVICE, RAW_SUFFIXES
from pestctl.structures import Array

ScaleFor = Callable[[int, int], float]

MAX_PIXELS = 250_000_000
PAD_GREY = 114
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")  # by content, whatever the suffix says
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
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
_JPEG_END = b"\xff\xd9"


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


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    """Pillow is given the open file: given its name, it maps an uncompressed TIFF and then turns it wrongly."""
    if path.suffix.lower() in RAW_SUFFIXES:  # Pillow would read the thumbnail
        raise ImageError(path, RAW_ADVICE)
    with _explained(path):
        if not stat.S_ISREG(path.stat().st_mode):  # a pipe would never end
            raise ImageError(path, "not a regular file")
        with path.open("rb") as file:
            yield file


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:  # decoders raise them all
        raise ImageError(path, getattr(error, "strerror", None) or f"damaged image ({error})") from error


def _heif_format(path: Path) -> str:
    if not find_spec("pillow_heif"):
        raise ImageError(path, 'HEIC photos need an extra: pip install "pestctl[heic]"')
    import_module("pillow_heif").register_heif_opener()
    return "HEIF"


@contextmanager
def _opened(file: BinaryIO, path: Path) -> Iterator[Image.Image]:
    file.seek(0)
    start = file.read(12)
    try:
        with Image.open(file, formats=[_heif_format(path)] if start[8:] in _HEIF_BRANDS else _FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        limit = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS))  # Pillow's own is the host program's to set
        raise ImageError(path, f"past the limit of {limit // 10**6} megapixels; cut it into parts") from error
    except UnidentifiedImageError as error:
        raise ImageError(path, "not an image of a kind that is read" if start else "the file is empty") from error


def _orientation(image: Image.Image) -> int | None:
    """The EXIF orientation that is still to be applied."""
    if image.format == "TIFF":  # Pillow turns these itself
        return None
    # PNG's own getexif decodes every pixel; the base method reads the header alone.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if _orientation(image) in _QUARTER_TURNS else image.size


def _plain_jpeg_size(header: bytes) -> tuple[int, int] | None:
    """The size of a JPEG with no metadata that could turn it. Pillow takes five times as long, parsing every table."""
    with suppress(struct.error):
        at = 2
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
    with _reading(path) as file:
        if size := _plain_jpeg_size(file.read(4096)):
            return size
        with _opened(file, path) as image:
            return _upright_size(image)


def exif_orientation(path: Path) -> int:
    """1 to 8: how the stored pixels are turned to make the upright photo."""
    with _reading(path) as file, _opened(file, path) as image:
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return orientation if orientation in _TURNS else 1


def _capture_time(image: Image.Image) -> datetime | None:
    stamp = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.fromisoformat(str(stamp).strip("\0 ").replace(":", "-", 2))
    except ValueError:  # absent, or the zeros of a camera whose clock was never set
        return None


def _has_second_page(image: Image.Image) -> bool:
    """A thumbnail or a reduced copy is none."""
    if image.format != "TIFF" or not getattr(image, "is_animated", False):
        return False
    first = image.size
    image.seek(1)
    second = image.size
    image.seek(0)
    return first == second


def _decode(file: BinaryIO, path: Path, scale_for: ScaleFor | None) -> Photo:
    with _opened(file, path) as image:
        if _has_second_page(image):
            raise ImageError(path, "holds several pages; save each as a file of its own")
        width, height = _upright_size(image)
        if scale_for and (scale := scale_for(width, height)) <= 0.5:
            image.draft(None, (ceil(image.width * scale), ceil(image.height * scale)))
        is_deep = is_deep_colour(image)
        # Not ImageOps.exif_transpose, which rewrites every tag and so fails on a camera's one odd tag.
        turn, taken = _TURNS.get(_orientation(image)), _capture_time(image)
        image = (read_deep_colour(file) or image) if is_deep else image
        return Photo(np.asarray(to_rgb(image if turn is None else image.transpose(turn))), width, height, taken)


def _decode_without_end(content: bytes, path: Path) -> Photo | None:
    """A JPEG that lacks only its end marker. Then, and only then, no pixel depends on what follows its last byte."""
    if not content.startswith(b"\xff\xd8"):
        return None
    with suppress(OSError):
        first, second = (_decode(BytesIO(content + fill * 64 + _JPEG_END), path, None) for fill in (b"\x00", b"\xb6"))
        return first if np.array_equal(first.pixels, second.pixels) else None
    return None


def decode_image(file: BinaryIO, path: Path, scale_for: ScaleFor | None = None) -> Photo:
    """`read_image` on an open file, which errors call `path`."""
    with _explained(path):
        try:
            return _decode(file, path, scale_for)
        except OSError:
            file.seek(0)
            if photo := _decode_without_end(file.read(), path):
                return photo
            raise


def read_image(path: Path, scale_for: ScaleFor | None = None) -> Photo:
    """Decode a photo. `scale_for(width, height)` is the least scale needed; a JPEG may then be decoded smaller."""
    with _reading(path) as file:
        return decode_image(file, path, scale_for)


def photo_of(image: Image.Image, name: Path) -> Photo:
    """Of an image that the caller has opened, and which is left as it is."""
    with _explained(name):
        image.load()
        turn = _TURNS.get(_orientation(image))
        upright = to_rgb(image if turn is None else image.transpose(turn))
        if not upright.width * upright.height:
            raise ImageError(name, "the image is empty")
        return Photo(np.asarray(upright), *upright.size, _capture_time(image))


def resize(pixels: Array, width: int, height: int) -> Array:
    """Resize without aliasing. Halving first is several times quicker than area averaging at an arbitrary ratio."""
    while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return pixels if pixels.shape[:2] == (height, width) else cv2.resize(pixels, (width, height))
