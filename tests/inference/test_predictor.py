from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pestctl import Detections, PestError
from pestctl.card import Card
from pestctl.images import ImageError
from pestctl.inference import framing
from pestctl.inference.nms import one_per_insect, suppress, vote
from pestctl.inference.predictor import Lanes, Predictor
from pestctl.recipe import Recipe


class WhiteSpots:
    """A back end that finds white patches, and the cut parts of them, as a real model would."""

    precision, batch_pixels = "fp32", 2**18

    def __call__(self, images, floor):
        assert images.shape[1] % 32 == images.shape[2] % 32 == 0
        spots = [cv2.connectedComponentsWithStats(np.uint8(image[..., 0] > 127))[2][1:, :4] for image in images]
        boxes = np.concatenate(spots).astype(np.float32)
        boxes[:, 2:] += boxes[:, :2]
        owners = np.repeat(np.arange(len(images)), list(map(len, spots)))
        return boxes, np.full(len(boxes), 0.9, np.float32), np.zeros(len(boxes), np.int64), owners


def predictor(lanes=None, **data):
    return Predictor(WhiteSpots(), Card(recipe=Recipe(model={"name": "spots"}, data=data), classes=("spot",)), lanes)


def photo_with(boxes, width, height):
    pixels = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 255
    return pixels


def detections(*rows):
    table = np.array(rows, np.float32)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))


@pytest.mark.parametrize("fit", ["letterbox", "stretch", "crops"])
def test_boxes_come_back_in_the_upright_photo(fit):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(photo_with([(900, 200, 1300, 520)], 1500, 900))).save("turned.jpg", exif=exif)
    found = predictor(size=256, fit=fit, scale=0.25)("turned.jpg")
    assert found.boxes.tolist() == [pytest.approx([900, 200, 1300, 520], abs=5)]


@given(st.integers(300, 900), st.integers(300, 900), st.integers(0, 49), st.integers(4, 40))
def test_tiles_count_each_insect_once(width, height, shift, side):
    boxes = [
        (x, y, x + side, y + side) for x in range(shift, width - side, 50) for y in range(shift, height - side, 50)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(framing, "TILE_PIXELS", 224**2)
        found = predictor(size=64, fit="crops")(photo_with(boxes, width, height))
    assert sorted(map(tuple, found.boxes.tolist())) == boxes


@pytest.mark.parametrize("lanes", [None, Lanes(3, WhiteSpots)])
def test_a_stream_keeps_its_order_and_goes_on_after_a_bad_file(lanes):
    paths = [Path(f"{number}.png") for number in range(30)]
    for number, path in enumerate(paths):
        Image.fromarray(photo_with([(number, 5, number + 20, 30)], 128, 64 + 32 * (number % 3))).save(path)
    paths[0].write_bytes(b"")
    paths[7].unlink()
    results = list(predictor(lanes, size=128).stream(paths, 0.5))
    assert [result.path for result in results] == paths
    lefts = [None if isinstance(result, ImageError) else result.found.boxes[0, 0] for result in results]
    assert lefts == [None if number in (0, 7) else number for number in range(30)]


@pytest.mark.parametrize(("photos", "size", "in_lanes"), [(4, 64, 0), (9, 64, 5), (9, 1024, 0)])
def test_only_many_small_photos_run_side_by_side(photos, size, in_lanes):
    calls = []

    class Counted(WhiteSpots):
        def __call__(self, images, floor):
            calls.append(len(images))
            return super().__call__(images, floor)

    Image.fromarray(photo_with([(5, 5, 30, 30)], 64, 64)).save("spot.png")
    results = predictor(Lanes(2, Counted), size=size).stream([Path("spot.png")] * photos, 0.5)
    assert [len(result.found) for result in results] == [1] * photos
    assert calls == [1] * in_lanes


def test_one_insect_of_two_species_counts_once():
    found = suppress(
        detections([0, 0, 9, 9, 0.8, 0], [0, 0, 9, 10, 0.9, 1], [0, 0, 9, 10, 0.7, 0]), 0.5, per_class=True
    )
    assert found.labels.tolist() == [1, 0]
    assert one_per_insect(found, 0.5).labels.tolist() == [1]


def test_only_strong_agreeing_boxes_of_the_class_vote():
    weak, other_class, apart = [0, 0, 11, 11, 0.1, 0], [0, 0, 11, 11, 0.8, 1], [8, 8, 20, 20, 0.8, 0]
    found = detections([0, 0, 10, 10, 0.8, 0], [0, 0, 12, 10, 0.8, 0], weak, other_class, apart)
    assert vote(found[:1], found).boxes.tolist() == [pytest.approx([0, 0, 11, 10])]


def test_a_wrong_array_is_explained():
    with pytest.raises(PestError, match="RGB uint8"):
        predictor()(np.zeros((3, 64, 64), np.float32))
