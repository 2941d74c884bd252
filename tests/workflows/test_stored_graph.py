"""`train.export`: a run that keeps an ONNX graph predicts with it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pestctl
from pestctl import machine, runs
from pestctl.inference.loading import file_to_run
from pestctl.photo_files import find_images
from tests.tiny import save_tiny

CPU = ("--device", "cpu", "--precision", "fp32")
RUN = Path("runs/fast")


def finish_with_graph(cli, trained_run, run):
    shutil.copytree(trained_run, run)
    return cli("train", "--resume", "--out", run, "--set", "train.export=true", *CPU)


@pytest.fixture(scope="module")
def exported_run(cli, trained_run, tmp_path_factory):
    run = tmp_path_factory.mktemp("graph") / "run"
    finish_with_graph(cli, trained_run, run)
    return run


@pytest.fixture
def graph(exported_run):
    (graph,) = shutil.copytree(exported_run, RUN).glob("*.onnx")
    return graph


def test_the_run_scores_as_its_checkpoint_does(cli, graph):
    assert file_to_run(None) == graph
    by_graph, by_checkpoint = (cli("eval", "--model", model, "--json", *CPU).json for model in (RUN, RUN / runs.BEST))
    assert by_graph["ap"] == pytest.approx(by_checkpoint["ap"], abs=0.1)
    assert by_graph["ap"] > 0
    assert by_graph["model"] == by_checkpoint["model"]
    assert by_graph["cost"]["gmacs"] == pytest.approx(by_checkpoint["cost"]["gmacs"], rel=0.01)


def test_predicting_with_it_imports_no_torch(graph, pest_set):
    program = "import sys; sys.modules['torch'] = None; from pestctl.cli.app import main; main(sys.argv[1:])"
    command = [sys.executable, "-c", program, "predict", find_images(pest_set)[0]]
    assert "knows no real pest" in subprocess.run(command, capture_output=True, text=True).stderr
    subprocess.run([*command, "--model", RUN], check=True)
    assert Path("predictions/counts.csv").is_file()


def test_the_checkpoint_serves_what_the_graph_cannot(graph, monkeypatch):
    checkpoint = RUN / runs.BEST
    assert file_to_run(checkpoint) == file_to_run(RUN, "cuda") == file_to_run(RUN, precision="bf16") == checkpoint
    monkeypatch.setattr(machine, "find_spec", lambda _: None)
    assert file_to_run(RUN) == checkpoint


def test_other_weights_never_meet_the_old_graph(graph):
    save_tiny(RUN / runs.BEST, "fsaf")
    assert pestctl.load(RUN).card.recipe.model.name == "fsaf"


def test_a_run_finishes_without_its_graph_under_a_torch_that_lacks_the_exporter(cli, trained_run, monkeypatch):
    monkeypatch.setattr("torch.onnx.export", lambda model, example, file: None)
    assert "cannot be exported" in finish_with_graph(cli, trained_run, RUN).err
    assert file_to_run(RUN) == RUN / runs.BEST
