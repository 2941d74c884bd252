import shutil
from pathlib import Path

import numpy as np
import pytest

from pestctl.images import read_image
from pestctl.training.loader import preview_batches
from pestctl.training.setup import plan_data
from tests.tiny import tiny_recipe


def test_data_gives_three_figures_and_keeps_earlier_ones(cli, pest_set):
    figures = cli("visualize", "data", pest_set, "--samples", 4, "--json").json["figures"]
    assert [Path(figure).name for figure in figures] == ["samples.png", "classes.png", "sizes.png"]
    assert all(read_image(Path(figure)).pixels.std() > 10 for figure in figures)
    assert "already exists" in cli("visualize", "data", "--data", pest_set, "--out", "figures/data", status=1).err


def test_augment_shows_the_pixels_that_the_model_gets(cli, pest_set):
    recipe = tiny_recipe(
        "retinanet", data={"path": str(pest_set)}, augment={"mosaic": 1, "mixup": 1}, train={"batch_size": 2}
    )
    Path("recipe.yaml").write_text(recipe.to_yaml())
    result = cli("visualize", "augment", "recipe.yaml", "--batches", 2, "--json").json
    first = preview_batches(*plan_data(recipe), 1)[0].images[0].numpy()
    shown = read_image(Path(result["out"])).pixels[:128, :128]
    assert result["images"] == 4
    assert 0.3 < np.mean((shown == first).all(2)) < 1  # all but the boxes and their labels
    assert "limit" in cli("visualize", "augment", "recipe.yaml", "--batches", 999, status=2).err


def test_each_defaults_to_the_newest_run(cli, trained_run):
    shutil.copytree(trained_run, "runs/tiny")
    for command in "data", "augment", "curves":
        outcome = cli("visualize", command, "--json")
        assert "tiny" in outcome.err and Path(outcome.json["figures"][0]).is_file()


def test_curves_of_several_runs(cli):
    for run in "first", "cost $1 or $2":
        Path(run).mkdir()
        Path(run, "metrics.csv").write_text("epoch,loss,lr\n1,2.0,0.01\n2,1.0,0.001\n")
    cli("visualize", "curves", "first", "cost $1 or $2", "--out", "curves.svg")
    assert "cost $1 or $2" in Path("curves.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["data", "augment", "curves"])
def test_with_no_run_it_says_what_to_name(cli, command):
    assert "No finished run under ./runs. Name a" in cli("visualize", command, status=1).err
