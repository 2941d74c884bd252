from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pestctl.metrics.scores import score
from pestctl.visuals.boxes import class_colour
from pestctl.visuals.gallery import Mistake, draw_mistake, worst_false_alarms, worst_misses
from tests.metrics.reference import found, sample

A, B = (0, 0, 50, 50), (100, 0, 150, 50)


def test_the_worst_mistakes_come_first_and_one_from_each_photo():
    photos = [sample((*A, 0), name=name) for name in ("nearly", "confused", "right")]
    results = [found((*A, 0, 0.4), (*B, 0, 0.6)), found((*A, 1, 0.9), (*B, 1, 0.8)), found((*A, 0, 0.9))]
    scores = score(photos, results, ["aphid", "moth"], 0.5)
    assert [(one.path.name, one.title, one.detail) for one in (*worst_misses(scores), *worst_false_alarms(scores))] == [
        ("confused", "aphid", "best guess: moth, 90%"),
        ("nearly", "aphid", "best guess: aphid, 40%"),
        ("confused", "moth, 90%", "labelled: aphid, IoU 1.00"),
        ("nearly", "aphid, 60%", "nothing labelled here"),
    ]


@pytest.mark.parametrize("box", [(1500, 100, 1530, 140), (400, 300, 1200, 800), (20, 960, 50, 990)])
def test_the_outline_lies_round_the_object(box):
    photo = Image.new("RGB", (2000, 1000))
    photo.paste((0, 255, 0), box)
    photo.save("photo.jpg")
    tile = draw_mistake(Mistake(Path("photo.jpg"), "", "", labelled=np.array(box, float)))
    rows, columns = np.nonzero((tile[..., 1] > 200) & (tile[..., 2] < 90))
    assert max(tile.shape) == 360
    assert np.ptp(columns) > 60
    row = tile[int(rows.mean())]
    outline = np.flatnonzero((row == class_colour(0)).all(1))
    assert (outline.min(), outline.max()) == pytest.approx((columns.min(), columns.max()), abs=5)
