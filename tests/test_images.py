import base64
import io
import os
import pickle
import struct
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from pestctl.data.reading import read_data
from pestctl.data.writing import write_data
from pestctl.images import ImageError, image_size, read_image, resize
from pestctl.photo_files import find_images
from tests.folders import photo, voc_text, write

# 96x64, black with a red top left quarter, to be shown turned a quarter clockwise.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9jAAAA"
    "AERAAAIAAQAAAAABxQABAAAAAAAAADMAAgAAAAAB+AABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZl"
    "AgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH/"
    "/wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoDCBBZbqSSmubgIaDAgAAAMAyAAAAwAIQGIAAQAHRAHBcrAiQAAAABNj"
    "b2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABgAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEFgQIDBIUA"
    "AAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAF9tZGF0AAAALygBrxmA93yFN//4oYf+a1r/r+C7T//xCSdwtp/lmyAMOf/3wcMcHxX8ssxN9YTA"
    "AAAABkV4aWYAAE1NACoAAAAIAAEBEgADAAAAAQAGAAAAAAAA"
)


def oriented(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_made_upright(suffix, orientation):
    path = photo(f"a{suffix}", (30, 20), exif=oriented(orientation))
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    found = read_image(path)
    assert image_size(path) == (found.width, found.height) == ((20, 30) if orientation > 4 else (30, 20))
    assert np.array_equal(found.pixels, expected)


def test_an_odd_tag_beside_the_orientation_does_no_harm():
    exif = oriented(6)
    exif[ExifTags.Base.Make] = "cam"
    text_as_resolution = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")
    assert read_image(photo("a.jpg", (30, 20), exif=text_as_resolution)).pixels.shape == (30, 20, 3)


def test_heic_is_turned_once_and_converted_for_labelling_tools():
    path = write("set/phone.HEIC", HEIC)
    write("set/phone.xml", voc_text())
    write_data(read_data("set"), Path("out"), "voc")
    for file in (path, Path("out/JPEGImages/phone.jpg")):
        red = read_image(file).pixels[..., 0]
        assert image_size(file) == (64, 96)
        assert red[10, 54] > 200 > 50 > red[10, 10]


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        (Image.new("L", (8, 8), 90), "grey.jpg", (90, 90, 90)),
        (Image.new("1", (8, 8), 1), "bits.png", (255, 255, 255)),
        (Image.new("I;16", (8, 8), 90 * 257), "deep.png", (90, 90, 90)),
        (Image.new("I;16", (8, 8), 90 * 257), "deep.tif", (90, 90, 90)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "print.jpg", (255, 0, 0)),
        (Image.new("RGB", (8, 8), (0, 0, 255)).quantize(), "palette.png", (0, 0, 255)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "clear.png", (255, 255, 255)),
        (Image.new("LA", (8, 8), (90, 255)), "opaque.png", (90, 90, 90)),
        (Image.new("RGB", (8, 8), (0, 200, 0)), "稻飞虱 é.webp", (0, 200, 0)),
    ],
)
def test_every_mode_becomes_rgb(image, name, colour):
    image.save(name)
    pixels = read_image(Path(name)).pixels
    assert (pixels.shape, pixels.dtype) == ((8, 8, 3), np.uint8)
    assert pixels[4, 4].tolist() == pytest.approx(colour, abs=3)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("colour", [(190,), (190, 120, 30)])
def test_a_sensors_bits_in_a_deep_file(suffix, bits, colour):
    cv2.imwrite(f"a{suffix}", np.full((8, 6, len(colour)), colour[::-1], np.uint16) << (bits - 8))
    assert read_image(Path(f"a{suffix}")).pixels[4, 4].tolist() == list(colour * 3)[:3]


@pytest.mark.parametrize("white", [1, 255, 65535])
def test_floats_in_a_tiff(white):
    Image.new("F", (8, 8), 0.75 * white).save("a.tif")
    assert read_image(Path("a.tif")).pixels[4, 4].tolist() == pytest.approx([191] * 3, abs=1)


@pytest.mark.parametrize("mode", ["L", "P", "CMYK", "RGBA"])
def test_an_uncompressed_tiff_is_turned(mode):
    image = Image.open(photo("plain.png", (30, 20))).convert(mode)
    image.save("a.tif", exif=oriented(6))
    assert np.array_equal(read_image(Path("a.tif")).pixels, np.rot90(np.asarray(image.convert("RGB")), -1))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(progressive):
    whole = photo("a.jpg", progressive=progressive).read_bytes()
    assert np.array_equal(read_image(write("open.jpg", whole[:-2])).pixels, read_image(Path("a.jpg")).pixels)
    with pytest.raises(ImageError, match="damaged"):
        read_image(write("cut.jpg", whole[:-40]))


def test_what_is_not_one_photo_is_named():
    page = Image.new("L", (8, 8))
    page.save("pages.tif", save_all=True, append_images=[page])
    page.save("raw.dng", "TIFF")
    os.mkfifo("pipe.jpg")
    for name, reason in {"pages.tif": "several pages", "raw.dng": "raw file", "pipe.jpg": "regular file"}.items():
        with pytest.raises(ImageError, match=reason):
            read_image(Path(name))


def test_the_content_decides_the_format():
    assert read_image(photo("a.jpg", format="PNG")).pixels.shape == (80, 100, 3)


@given(st.integers(1, 300), st.integers(1, 300), st.booleans(), st.sampled_from([b"", b"\xff\xc0" * 9, b"x" * 5000]))
def test_the_header_gives_a_jpegs_size(width, height, progressive, comment):
    assert image_size(photo("a.jpg", (width, height), progressive=progressive, comment=comment)) == (width, height)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_cut_file_is_named(suffix, share):
    whole = photo(f"a{suffix}").read_bytes()
    with pytest.raises(ImageError, match=f"cut{suffix}: ") as raised:
        read_image(write(f"cut{suffix}", whole[: int(len(whole) * share)]), lambda width, height: 0.1)
    assert pickle.loads(pickle.dumps(raised.value)).reason == raised.value.reason


@pytest.mark.parametrize("side", [16_000, 60_000])
@pytest.mark.parametrize("read", [image_size, read_image])
def test_too_many_pixels_are_refused_from_the_header(side, read, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    small = io.BytesIO()
    Image.new("RGB", (77, 55)).save(small, "JPEG")
    path = write("huge.jpg", small.getvalue().replace(struct.pack(">HH", 55, 77), struct.pack(">HH", side, side)))
    with pytest.raises(ImageError, match="250 megapixels"):
        read(path)


def test_a_reduced_decode_keeps_the_full_size_and_the_time():
    exif = oriented(6)
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:06:01 08:30:00"
    found = read_image(photo("a.jpg", (800, 400), exif=exif), lambda width, height: 0.25)
    assert (found.pixels.shape, found.width, found.height) == ((200, 100, 3), 400, 800)
    assert found.taken == datetime(2024, 6, 1, 8, 30)


def test_stray_files_are_no_photos():
    for name in ("a.JPG", "b/c.jpeg", "._a.JPG", ".DS_Store", "desktop.ini", ".cache/d.png"):
        write(f"set/{name}")
    assert find_images(Path("set")) == [Path("set/a.JPG"), Path("set/b/c.jpeg")]


def test_resizing_averages_fine_stripes():
    stripes = np.tile(np.array([0, 255], np.uint8)[None, :, None], (90, 45, 3))
    assert np.abs(resize(stripes, 30, 30).astype(int) - 128).max() <= 1
