"""Text as pixels, in whichever of the system's fonts has its letters. Needs neither torch nor matplotlib."""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pestctl.structures import Array
from pestctl.terminal import plain

Colour = tuple[int, int, int]

# By file name, which Pillow looks up in the system's font folders: Linux, Windows, then macOS.
_FONT_FILES = (
    *("DejaVuSans.ttf", "LiberationSans-Regular.ttf", "NotoSans-Regular.ttf"),
    *("NotoSansCJK-Regular.ttc", "NotoSansCJK-VF.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc"),
    *("segoeui.ttf", "msyh.ttc", "msjh.ttc", "YuGothR.ttc", "malgun.ttf", "LeelawUI.ttf", "Nirmala.ttf"),
    *("Helvetica.ttc", "Hiragino Sans GB.ttc", "Arial Unicode.ttf"),
)
_NO_GLYPH = "\U0010ffff"


@cache
def _installed(file: str) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(file, 16)
    except OSError:
        return None


def system_fonts() -> Iterator[ImageFont.FreeTypeFont]:
    """The known fonts that are installed, in order of preference."""
    return filter(None, map(_installed, _FONT_FILES))


@cache
def _has_letter(font: ImageFont.FreeTypeFont, letter: str) -> bool:
    return letter == " " or bytes(font.getmask(letter)) != bytes(font.getmask(_NO_GLYPH))


@lru_cache(256)
def _font(letters: frozenset[str], size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for font in system_fonts():
        if all(_has_letter(font, letter) for letter in letters):
            return font.font_variant(size=size)
    return ImageFont.load_default(size)


def one_line(text: str, longest: int = 60) -> str:
    """A user's text, fit to be a label."""
    text = plain(" ".join(text.split()))
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


@lru_cache(512)
def tag(text: str, size: int, fill: Colour) -> Array:
    """[h, w, 3] uint8: `text` in black or white on a patch of colour. The height depends on `size` alone."""
    font = _font(frozenset(letter for letter in text if not letter.isascii()), size)
    margin, height = max(2, size // 4), round(size * 1.3)
    patch = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, height), fill)
    ink = "black" if np.dot(fill, (0.299, 0.587, 0.114)) > 140 else "white"
    ImageDraw.Draw(patch).text((margin, size), text, ink, font, anchor="ls")
    return np.asarray(patch)


def wrapped(text: str, size: int, fill: Colour, width: int) -> list[Array]:
    """A tag for each line, no wider than `width`, broken at a space where there is one."""
    end = len(text)
    while end > 1 and (wide := tag(text[:end], size, fill).shape[1]) > width:
        fitting = max(1, min(end - 1, end * width // wide + 1))
        end = space if (space := text.rfind(" ", 0, fitting + 1)) > 0 else fitting
    rest = text[end:].lstrip()
    return [tag(text[:end], size, fill), *(wrapped(rest, size, fill, width) if rest else [])]
