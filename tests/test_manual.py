"""The manual's commands: those for a user's own photos are run at a tiny scale, and all are checked for their names."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import pestctl
from pestctl.cli.app import app
from pestctl.data.reading import read_data
from pestctl.data.writing import write_data
from pestctl.recipe import Recipe
from pestctl.structures import DataSet
from pestctl.workflows import evaluate
from pestctl.workflows import train as workflow
from tests.tiny import tiny_options, write_blank_page
from tests.tiny_teaching import sort_crops, use_tiny_embedder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.strip().startswith("pestctl ")]


@pytest.fixture
def workspace(pest_set, trained_run, monkeypatch):
    """The folders and files that the pages name, and training cut down to one epoch of a tiny model."""
    train = workflow.train

    def train_briefly(recipe, *rest, **options):
        model = {} if recipe.train.weights else tiny_options(recipe.model.name)
        changes = {"model": model, "data.size": 64, "train.minutes": None, "train.epochs": 1, "train.validations": 1}
        return train(recipe.changed(changes), *rest, **options)

    monkeypatch.setattr(workflow, "train", train_briefly)
    monkeypatch.setattr(evaluate, "write_page", lambda *_: {})  # reports have their own tests
    monkeypatch.setattr(workflow, "write_page", write_blank_page)
    dataset = read_data(pest_set)
    samples = dataset.splits["train"]
    for name, part in {"my-photos": samples[:20], "my-traps": samples[:8], "labelled/first": samples[:20]}.items():
        write_data(DataSet(pest_set, dataset.classes, {"train": part}), Path(name), "voc")
    shutil.rmtree("labelled/first/ImageSets")  # a labelling tool writes none
    for folder in ("new-photos", "unlabelled", "clean-leaves", "more-clean-leaves", "week-23", "week-24"):
        Path(folder).mkdir()
        for sample in dataset.splits["test"][:3]:
            shutil.copy(sample.path, folder)
    for photo in ("leaf.jpg", "trap.jpg"):
        shutil.copy(samples[0].path, photo)
    shutil.copytree(trained_run, "runs/rice")


def run_page(cli, name):
    page = ROOT / "docs" / name
    assert commands(page)
    for words in commands(page):
        if ">" in words:
            Path(words[-1]).write_text(cli(*words[:-2]).out)
        else:
            cli(*words)
    for code in blocks(page, "python"):
        exec(code, {})


def test_training_on_your_own_photos(cli, workspace, pest_set, monkeypatch):
    use_tiny_embedder(monkeypatch)
    for folder in ("cards", "new-cards"):
        shutil.copytree("week-23", folder)
    dataset = read_data(pest_set)
    for folder, species in {"sorted": [0, 1], "species": [0, 1], "new-species": [2]}.items():
        sort_crops(dataset, species, Path(folder))
    run_page(cli, "photos.md")
    assert pestctl.load("runs/greenhouse").classes == (*sorted(dataset.classes[:2]), "unknown")
    assert set(pestctl.load("runs/more-species").classes) == {*dataset.classes[:3], "unknown"}
    first, second = (json.loads(Path(f"runs/round-{n}/summary.json").read_text()) for n in (1, 2))
    assert first["model"] == second["model"] == "scout-accurate"
    assert len(read_data(Path("labelled")).splits["train"]) == 20 + 3


@pytest.mark.parametrize(
    "page, output",
    [("traps.md", "counts/counts.csv"), ("predicting.md", "round-2/labels"), ("data.md", "data/mine/data.yaml")],
)
def test_a_page_runs(cli, workspace, page, output):
    run_page(cli, page)
    assert Path(output).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_exists(page):
    inline = [text.split()[1:] for text in re.findall(r"`(pestctl [a-z][^`]*)`", page.read_text(encoding="utf-8"))]
    for words in commands(page) + inline:
        command = typer.main.get_command(app)
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_recipe_key_is_documented():
    page = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    keys = Recipe(model={"name": "retinanet"}).resolved().flat()
    assert [key for key in keys if f"`{key.partition('.')[2]}`" not in page] == []
