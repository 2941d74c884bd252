import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pestctl
from pestctl.data.reading import read_data
from pestctl.data.species_folders import read_species_folders
from pestctl.structures import box_ious
from pestctl.teaching.foreground import MARGIN, fit_foreground, largest_blob, patch_rows
from pestctl.workflows import train as workflow
from tests.tiny import tiny_recipe, write_blank_page


def listed(dataset):
    return {split: sorted({dataset.classes[one.labels[0]] for one in part}) for split, part in dataset.splits.items()}


def test_folders_are_read_as_people_keep_them(folders):
    for name in (
        "train/Pucerón/june",
        "train/red/images",
        "valid/" + unicodedata.normalize("NFD", "pucerón"),
        "test/red",
    ):
        folders("set", name, colour=(9, 9, 9), count=1)
    Path("set/train/red/.DS_Store").touch()
    shutil.copy("set/test/red/0.png", "set/train/loose.png")
    dataset = read_species_folders(Path("set"))
    assert listed(dataset) == {"train": ["Pucerón", "red"], "val": ["Pucerón"], "test": ["red"]}
    assert [Path(problem.file).name for problem in dataset.problems] == ["loose.png"]


@pytest.mark.parametrize("folder", ["photos", "photos/images/train"])
def test_photos_with_no_species_are_refused(cli, folders, folder):
    folders(".", folder, colour=(9, 9, 9))
    assert "No labels in" in cli("train", "--data", "photos", status=1).err


@given(st.integers(0, 1000))
def test_an_insect_is_found_off_centre_when_most_are_central(seed):
    rng = np.random.default_rng(seed)
    corners = np.vstack([rng.integers(3, 6, (19, 2)), [[1, 10]]])
    tokens = rng.normal(0, 0.1, (20, 16, 16, 8)) + np.eye(8)[0]
    for photo, (left, top) in zip(tokens, corners, strict=True):
        photo[top : top + 6, left : left + 6] += np.eye(8)[1]
    rows = patch_rows(tokens)
    weights = fit_foreground(rows)
    expected = np.array([1 - MARGIN, 10 - MARGIN, 7 + MARGIN, 16]) / 16
    assert largest_blob(rows[-1] @ weights) == pytest.approx(expected, abs=0.02)
    assert largest_blob(rows[-1, :8, 8:] @ weights) is None


@pytest.fixture
def close_ups():
    """A square of the species' colour near the middle of a grey photo; and where it is."""
    rng, boxes = np.random.default_rng(0), {}
    for name, colour in {"aphid": (255, 0, 0), "moth": (0, 0, 255), "not an insect": None}.items():
        Path("sorted", name).mkdir(parents=True)
        for number in range(8):
            pixels, (left, top) = rng.integers(100, 130, (120, 160, 3), np.uint8), rng.integers(25, 45, 2)
            if colour:
                pixels[top : top + 60, left : left + 80] = colour
            Image.fromarray(pixels).save(f"sorted/{name}/{name}{number}.png")
            boxes[f"{name}{number}"] = [[left, top, left + 80, top + 60]]
    return boxes


def test_train_boxes_species_folders_and_its_run_can_say_unknown(cli, close_ups, monkeypatch):
    changes = {"data.size": 64, "train.epochs": 1, "train.validations": 1, "train.examples": True}
    Path("tiny.yaml").write_text(tiny_recipe("scout-accurate", **changes).to_yaml())
    monkeypatch.setattr(workflow, "write_page", write_blank_page)  # reports have their own tests
    assert "model-labelled" in cli("train", "tiny.yaml", "--data", "sorted", "--out", "run", "--json").err
    boxed = read_data("run/model-labelled")
    insects = [sample for sample in boxed.splits["train"] if len(sample.boxes)]
    assert (boxed.classes, len(boxed.splits["train"])) == (("aphid", "moth"), 24)
    assert boxed.model_labelled == {sample.path for sample in insects} and len(insects) == 16
    assert all(box_ious(sample.boxes, np.array(close_ups[sample.path.stem])) > 0.5 for sample in insects)
    assert pestctl.load("run").classes == ("aphid", "moth", "unknown")

    Path("run/summary.json").unlink()
    resumed = cli("train", "tiny.yaml", "--data", "sorted", "--out", "run", "--resume", "--json").json
    assert resumed["resumed_from"] == json.loads(Path("run/summary.json").read_text())["resumed_from"] > 0

    shutil.rmtree("sorted/moth")
    said = cli("train", "tiny.yaml", "--data", "sorted", "--weights", "run", "--json").err
    assert "will not know 1 species that run knows" in said and "of them: moth." in said and "pestctl teach" in said
