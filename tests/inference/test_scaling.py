from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pytest

from pestctl.card import Card
from pestctl.images import ImageError
from pestctl.inference.predictor import Predictor
from pestctl.inference.video import VideoFrame
from pestctl.predictions.videos import Tracks
from pestctl.recipe import InferenceRecipe, InputSettings
from pestctl.structures import box_ious

LEARNT = {"size": 128, "fit": "crops", "scale": 1, "photo_pixels": (160_000, 160_000), "insect_sizes": (18, 45)}


class Squares:
    """A back end that, like a network, sees only the dark squares of the sizes that it has learnt."""

    device, precision, batch_pixels, threads = "cpu", "fp32", 1, 1

    def __init__(self):
        self.pixels = 0

    def __call__(self, images, floor):
        self.pixels += images.size // 3
        stats = cv2.connectedComponentsWithStats((images[0, ..., 0] < 100).astype(np.uint8))[2][1:, :4]
        stats = stats[((stats[:, 2:] >= 8) & (stats[:, 2:] <= 90)).all(1)]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]]).astype(np.float32)
        return boxes, np.full(len(boxes), 0.9, np.float32), np.zeros(len(boxes), int), np.zeros(len(boxes), int)


def predictor(**changes):
    recipe = InferenceRecipe(model={"name": "squares"}, data=InputSettings(**LEARNT | changes))
    return Predictor(Squares(), Card(recipe=recipe, classes=("square",)))


def card_with(side, sizes):
    """The pixels, and a box for each of `sizes`, in rows."""
    pixels, columns = np.full((side, side, 3), 200, np.uint8), int(np.ceil(len(sizes) ** 0.5))
    corners = (
        np.array([divmod(n, columns) for n in range(len(sizes))], int).reshape(-1, 2) * side // max(columns, 1) + 9
    )
    boxes = np.hstack([corners, corners + np.array(sizes, int)[:, None]])
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 0
    return pixels, boxes


def assert_finds(found, boxes):
    assert len(found) == len(boxes) and box_ious(boxes, found.boxes).max(1).min() > 0.5


@pytest.mark.parametrize(
    ("side", "sizes"),
    [
        (400, [28] * 9),
        (1600, [112] * 9),  # the same card, with more pixels
        (1200, [6] * 9),  # unseen at first
        (400, [5, 6, 7, 11] * 25),  # only the largest are seen at first
        (700, [300] * 4),
        (700, [200] * 9),
        (600, [40, 40, 40, 230]),  # a moth among flies
    ],
)
def test_insects_of_any_size_are_found(side, sizes):
    pixels, boxes = card_with(side, sizes)
    assert_finds(predictor()(pixels), boxes)


def test_a_jpeg_that_was_decoded_small_is_decoded_again(tmp_path):
    pixels, boxes = card_with(1600, [8] * 9)
    cv2.imwrite(str(tmp_path / "card.jpg"), pixels)
    (result,) = predictor().stream([tmp_path / "card.jpg"])
    assert_finds(result.found, boxes)
    assert result.scale > 1 and result.photo.pixels.shape == pixels.shape


@pytest.mark.parametrize("sizes", [[112] * 9, []])
def test_an_ordinary_or_a_clean_card_costs_little_more_than_one_look(sizes):
    model = predictor()
    assert model.result(card_with(1600, sizes)[0]).scale == 0.25
    assert model.backend.pixels < 1.1 * 416**2


def test_the_threshold_does_not_change_the_scale():
    pixels, _ = card_with(700, [200] * 9)
    strict, lenient = (predictor().result(pixels, threshold) for threshold in (0.95, 0.1))
    assert strict.scale == lenient.scale < 0.2 and len(strict.found) == len(strict.per_class) == 0


def test_a_model_that_learnt_no_sizes_keeps_its_scale():
    result = predictor(photo_pixels=None, insect_sizes=None).result(card_with(1200, [6] * 9)[0])
    assert (result.scale, len(result.found)) == (1, 0)


def test_a_scale_that_would_exhaust_memory_is_refused():
    with pytest.raises(ImageError, match="lower --scale"):
        predictor(photo_pixels=None, insect_sizes=None, scale=8)(np.zeros((3100, 3100, 3), np.uint8))


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2)])
def test_a_sliver_of_a_photo_holds_nothing(shape):
    assert len(predictor().result(np.full((*shape, 3), 200, np.uint8)).found) == 0


class Clip(list):
    """Frames at ten a second, in place of a video file."""

    path, every, rate, stated_length = Path("clip.mp4"), None, 10, 0

    def __init__(self, pictures):
        super().__init__(VideoFrame(number, number / 10, pixels) for number, pixels in enumerate(pictures))


@pytest.mark.parametrize(("side", "sizes", "saves"), [(700, [200] * 9, True), (600, [40, 40, 40, 230], False)])
def test_a_video_keeps_a_scale_for_a_second_unless_its_insects_need_two(side, sizes, saves):
    (pixels, _), one_photo, model = card_with(side, sizes), predictor(), predictor()
    one_photo(pixels)
    tracks = Tracks(Clip([pixels] * 20), model, None, BytesIO())
    assert [len(sightings) for sightings in tracks] == [len(sizes)] * 20
    assert (model.backend.pixels < 10 * one_photo.backend.pixels) == saves


def test_a_video_finds_another_scale_within_a_second():
    pictures = [card_with(1200, [])[0]] * 5 + [card_with(1200, [6] * 9)[0]] * 10
    tracks = Tracks(Clip(pictures), predictor(), None, BytesIO())
    assert [(sightings[0][0], len(sightings)) for sightings in tracks] == [(number, 9) for number in range(10, 15)]
