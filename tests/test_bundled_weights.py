import cv2
import numpy as np

import pestctl
from pestctl.runs import find_model


def drawn_trap(places):
    """Dark flies with legs and wings, on yellow."""
    pixels = np.full((512, 640, 3), (228, 205, 20), np.uint8)
    for x, y in places:
        for angle in np.linspace(0.4, 5.9, 6):
            cv2.line(pixels, (x, y), (round(x + 17 * np.cos(angle)), round(y + 17 * np.sin(angle))), (60, 45, 10), 1)
        cv2.ellipse(pixels, (x + 8, y - 7), (11, 4), -40, 0, 360, (140, 115, 20), -1)
        cv2.ellipse(pixels, (x, y), (11, 5), 20, 0, 360, (25, 18, 8), -1)
    return cv2.GaussianBlur(pixels, (3, 3), 0)


def test_the_bundled_weights_count_flies():
    places = [(80, 90), (300, 120), (520, 400), (150, 380)]
    detector = pestctl.load("traps", "cpu")
    centres = detector(drawn_trap(places)).boxes.reshape(-1, 2, 2).mean(1)
    assert len(centres) == len(places)
    assert np.abs(centres[:, None] - places).max(2).min(0).max() < 8
    assert len(detector(drawn_trap([]))) == 0


def test_they_are_small_and_name_no_folder():
    assert find_model("traps").stat().st_size < 5_000_000
    assert "/" not in pestctl.load("traps", "cpu").card.model_dump_json()


def test_they_find_the_insects_on_real_traps(cli, real_data):
    result = cli("eval", "--model", "traps", "--data", real_data / "sticky-traps", "--no-report", "--json").json
    assert (result["split"], result["images"]) == ("test", 40)
    assert result["ap50"] > 80
