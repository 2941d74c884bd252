"""Studies that really train."""

import csv
import json
import re
import shlex
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest

from pestctl import registry
from pestctl.data.synthetic import draw_pest_set
from pestctl.inference.measuring import measure_file
from pestctl.studies import outputs, schedule, scoring
from pestctl.training.learner import Learner
from pestctl.training.loop import Training
from pestctl.workflows import train as train_workflow
from tests.tiny import save_tiny, tiny_options, tiny_recipe, write_blank_page

SMALL = {"data.size": 64, "train.epochs": 1, "train.batch_size": 4, "train.validations": 1, "train.workers": 0}


@pytest.fixture(autouse=True)
def _small_and_quick(monkeypatch, request):
    draw_pest_set(Path("my-photos"), 16, size=64)
    recipe = tiny_recipe("retinanet-ascbf", **SMALL, **{"data.path": "my-photos", "model.strides": [8, 16]})
    Path("recipe.yaml").write_text(recipe.to_yaml())
    monkeypatch.setattr(scoring, "measure_file", partial(measure_file, seconds=0.01))
    monkeypatch.setattr(scoring, "COST_PHOTOS", 1)
    monkeypatch.setattr(train_workflow, "write_page", write_blank_page)
    if "drawn" not in request.fixturenames:
        monkeypatch.setattr(outputs, "figure_bytes", lambda *_: b"")
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
    monkeypatch.setattr(registry, "PLUGINS", [])


@pytest.fixture
def drawn():
    """Asks for real figures, which take longer than the training."""


def write_study(variants):
    Path("study.yaml").write_text(json.dumps({"recipe": "recipe.yaml", "variants": variants}))


def states(result):
    return [run["state"] for run in result["runs"]]


def test_bare_ablate_studies_the_newest_run(cli, drawn):
    cli("train", "recipe.yaml")
    planned = cli("ablate", "--dry-run", "--json").json
    assert states(planned) == ["to train"] * 4
    assert planned["estimated_seconds"] > 0
    assert not Path(planned["out"]).exists()

    result = cli("ablate", "--json").json
    dense, *sparse = result["rows"]
    assert (result["study"], result["split"], dense["active_ratio"]) == ("ascbf-modules", "test", 100)
    assert all(row["params"] > dense["params"] and row["fps"] > 0 and row["ap_std"] is None for row in sparse)
    table = Path(result["files"]["markdown"]).read_text(encoding="utf-8")
    assert all(words in table for words in ("Paper's AP (other data)", "25.6", "noise unknown", "synthetic"))
    files = {kind: Path(file).read_bytes() for kind, file in result["files"].items()}
    for figure in "plot", "precision_recall", "cost", "training":
        assert files[f"{figure}_pdf"].startswith(b"%PDF") and b"<svg" in files[f"{figure}_svg"]
    assert b"+ AMMS + ATSM" in files["training_svg"] and b"seed0" not in files["training_svg"]
    assert b"\\label{tab:ascbf-modules}" in files["latex"] and b"--seeds" not in files["latex"]
    assert json.loads(files["json"])["environment"]["torch"].encode() in files["report"]
    cli("visualize", "curves", *(run["run"] for run in result["runs"]), "--out", "curves.svg")
    assert "seed0" not in Path("curves.svg").read_text(encoding="utf-8")


def test_a_study_resumes_shares_runs_and_outlives_a_failure(cli, monkeypatch):
    write_study({"a": {}, "broken": {"model.backbone": "nonesuch"}, "twin": {"train.epochs": 1}})
    fit, fitted = Training.fit, []

    def fit_until_interrupted(training):
        fitted.append(training.record.step)
        fit(training)
        if len(fitted) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Training, "fit", fit_until_interrupted)
    cli("ablate", "study.yaml", "--seeds", 2, status=130)
    result = cli("ablate", "study.yaml", "--seeds", 2, "--json", status=1).json
    assert states(result) == ["finished", *["to train"] * 3, *["shared with a"] * 2]
    assert [step > 0 for step in fitted] == [False, False, True]
    first, broken, twin = result["rows"]
    assert (len(first["ap_by_seed"]), twin["ap_change"], twin["within_noise"]) == (2, 0, True)
    assert broken["ap"] is None and "nonesuch" in broken["error"]

    write_study({"a": {}})
    assert "study-2.md" in cli("ablate", "study.yaml").out  # the fuller table stays
    assert len(fitted) == 3


def test_a_results_file_is_a_row(cli):
    cli("convert", "my-photos", "coco")
    truth = json.loads(Path("coco/annotations/test.json").read_bytes())["annotations"]
    Path("found.json").write_text(json.dumps([box | {"score": 0.9} for box in truth]))
    Path("study.yaml").write_text("recipe: recipe.yaml\nvariants: {ours: }\nquoted: {Theirs: {ap: 34.1}, SSD: {ap: 2}}")
    result = cli("ablate", "study.yaml", "--data", "coco", "--results", "Theirs=found.json", "--json").json
    with Path(result["files"]["csv"]).open(encoding="utf-8") as file:
        _, theirs, quoted = csv.DictReader(file)
    assert (float(theirs["ap"]), theirs["fps"], theirs["paper_ap_other_data"]) == (pytest.approx(100), "", "34.1")
    assert (quoted["name"], quoted["ap"]) == ("SSD", "")


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_the_paper_scale_stops_without_weights(cli, options):
    assert "yolox_s.pth" in cli("ablate", "clt-modules", "--scale=paper", "--data=my-photos", *options, status=2).err


def test_a_dry_run_fails_where_the_study_would(cli):
    save_tiny(Path("other.safetensors"), "yolox-s")
    write_study({"a": {}, "misfit": {"train.weights": "other.safetensors"}})
    result = cli("ablate", "study.yaml", "--dry-run", "--results", "lost=none.json", "--json", status=1).json
    assert result["failing"] == ["misfit", "lost"]
    assert "already exists" in cli("ablate", "study.yaml", "--dry-run", "--out", "recipe.yaml", status=1).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("last_step", [False, True])
def test_ctrl_c_or_sigterm_stops_the_study_and_starts_no_other_variant(cli, monkeypatch, number, last_step):
    write_study({"a": {"train.batch_size": 64 if last_step else 4}, "b": {"train.lr": 0.01}})
    step = Learner.step
    monkeypatch.setattr(schedule, "estimate_seconds", lambda *_: 1)
    monkeypatch.setattr(Learner, "step", lambda *given, **more: signal.raise_signal(number) or step(*given, **more))
    assert "The same command goes on" in cli("ablate", "study.yaml", "--out", "study", status=1).err
    (stopped,) = Path("study/variants").iterdir()
    assert (stopped / "last.safetensors").is_file()
    assert not list(Path("study").glob("*.md"))


def test_finished_runs_are_rows_and_a_finished_study_opens_where_it_was_moved(cli, trained_run, pest_set, monkeypatch):
    shutil.copytree(trained_run, "work/run")
    before = {path: path.read_bytes() for path in Path("work/run").rglob("*") if path.is_file()}
    write_study({"given": {"runs": ["work/run"]}, "new": {"data.path": str(pest_set)}})
    first = cli("ablate", "study.yaml", "--out", "work/study", "--json").json
    given, new = first["rows"]
    assert given["ap"] == cli("eval", "--model", "work/run", "--no-report", "--json").json["ap"]
    assert new["ap_change_low"] < new["ap_change"] < new["ap_change_high"] < 0
    assert before == {path: path.read_bytes() for path in Path("work/run").rglob("*") if path.is_file()}

    Path("work").rename("moved")
    monkeypatch.setattr(Training, "fit", None)
    monkeypatch.setattr(scoring, "evaluate_model", None)  # the scores were kept
    again = cli("ablate", "moved/study/study.json", "--columns", "ap,ap50_change", "--json").json
    assert "no effect" in cli("ablate", "moved/study/study.json", "--seeds", 3, status=2).err
    assert again["rows"][1]["ap_change_low"] == new["ap_change_low"]
    assert r"| Variant | AP | AP50 change \[95% CI\] |" in Path("moved/study/study.md").read_text(encoding="utf-8")


def test_a_study_of_0_2_0_opens_and_keeps_its_files(cli):
    run = Path("old/variants/retinanet-ascbf-seed0-0123456789")
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1", run)
    (run / "summary.json").write_text("{}")
    rows = [{"name": name, "baseline": "theirs", "paper": {"ap": 26.2}} for name in ("theirs", "ours")]
    listed = [{"variant": "ours", "seed": 0, "run": f"runs\\studies\\pests-cpu\\variants\\{run.name}"}]
    text = json.dumps({"study": "s", "title": "T", "scale": "cpu", "runs": listed, "rows": rows, "quoted": {}})
    Path("old/s.json").write_text(text)
    result = cli("ablate", "old/s.json", "--data", "my-photos", "--json").json
    (row,) = result["rows"]
    assert (row["name"], row["error"], row["paper"], states(result)) == ("ours", None, {"ap": 26.2}, ["finished"])
    assert (Path("old/s.json").read_text(), Path(result["files"]["latex"]).name) == (text, "s-2.tex")


def test_a_studys_files_name_no_folder_of_this_machine(cli):
    here = Path.cwd()
    Path("bad.safetensors").write_text("no weights")
    write_study({"a": {}, "<b>": {"train.weights": str(here / "bad.safetensors")}})
    places = "--data", here / "my-photos", "--out", here / "study", "--results", f"lost={here / 'none.json'}"
    cli("ablate", here / "study.yaml", *places, status=1)
    files = [path for path in Path("study").rglob("*.*") if path.is_file() and "variants" not in path.parts]
    assert [path for path in files if here.name.encode() in path.read_bytes()] == []
    assert "&lt;b&gt; failed: bad.safetensors" in Path("study/study.html").read_text(encoding="utf-8")


def test_the_page_on_extending_works_also_in_other_processes(cli):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.S))
    Path("my_neck.py").write_text(blocks["python"])
    Path("my-neck.yaml").write_text(blocks["yaml"])
    small = SMALL | {f"model.{key}": value for key, value in tiny_options("retinanet").items()}
    small["model.strides"] = [8, 16]
    command = [*shlex.split(blocks["sh"])[1:], "--seeds", 1, "--json", *(f"--set={k}={v}" for k, v in small.items())]

    plain, custom = cli(*command, "--jobs", 2).json["rows"]
    assert custom["params"] - plain["params"] == 32 * 32 * 9 + 32
    assert all(Path.cwd().name not in log.read_text(encoding="utf-8") for log in Path().rglob("*.log"))
    Path("my_neck.py").write_text(blocks["python"] + "# A remark.")
    assert states(cli(*command, "--dry-run").json) == ["finished", "finished"]
    Path("my_neck.py").write_text(blocks["python"].replace("level + step", "level - step"))
    assert states(cli(*command, "--dry-run").json) == ["finished", "to train"]
