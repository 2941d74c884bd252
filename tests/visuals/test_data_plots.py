from pathlib import Path

import numpy as np

from pestctl.structures import DataSet, Sample
from pestctl.visuals.boxes import class_colour
from pestctl.visuals.data_plots import class_distribution, object_sizes, sample_sheet
from pestctl.visuals.style import figure_bytes
from tests.spots import save_photo


def sample(*labels, side=20):
    boxes = np.tile([100.0, 100, 100 + side, 100 + side], (len(labels), 1))
    return Sample(Path("a.png"), 512, 256, boxes, np.array(labels, int), np.zeros(len(labels), bool))


def test_class_bars_are_the_counts_and_names_stay_text():
    splits = {"train": [sample(0, 2, 2), sample()], "val": [sample(2)]}
    figure = class_distribution(DataSet(Path(), ("$\\oops$", "unused", "moth"), splits))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["moth", "$\\oops$"]
    assert [bar.get_width() for bar in figure.axes[0].patches] == [2, 1, 1, 0]
    assert figure_bytes(figure).startswith(b"\x89PNG")


def test_sizes_give_medians_and_coco_shares():
    samples = [sample(0, 0, 0), sample(0, side=100)]
    axes = object_sizes(DataSet(Path(), ("moth",), {"train": samples})).axes
    assert [part.get_title("left") for part in axes] == ["Median 20 px", "Median 0.305%", "Median 2"]
    assert "75% small, 0% medium, 25% large" in axes[0].get_xlabel()


def test_the_sample_sheet_shows_a_rare_class():
    save_photo("a.png")
    sheet = sample_sheet(DataSet(Path(), ("common", "rare"), {"train": [sample(0)] * 50 + [sample(1)]}), 2)
    assert (sheet == class_colour(1)).all(2).any()
