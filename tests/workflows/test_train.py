import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from pestctl.checkpoint import read_checkpoint
from pestctl.models.retinanet import RetinaNet
from pestctl.recipe_files import load_recipe
from pestctl.training import bank, loop, pace
from pestctl.training.choose_recipe import choose_recipe
from pestctl.training.learner import Learner
from pestctl.training.validation import Validation
from pestctl.workflows import train as workflow
from tests.tiny import save_tiny, tiny_recipe, write_blank_page

SHORT = {"data.size": 64, "train.epochs": 2, "train.validations": 2}
PHASES = {"train.frozen": 0.3, "train.frozen_batch_size": 12, "augment.mosaic": 0.7, "augment.mixup": 0.5}


@pytest.fixture(autouse=True)
def _without_report(monkeypatch):
    monkeypatch.setattr(workflow, "write_page", write_blank_page)


@pytest.fixture
def write_recipe(pest_set):
    def write(name="retinanet-ascbf", **changes):
        if "train.frozen" in changes or "train.views" in changes:  # only a trained backbone is frozen
            changes["train.weights"] = str(save_tiny(Path("start.safetensors"), name))
        Path("recipe.yaml").write_text(tiny_recipe(name, **{"data.path": str(pest_set)} | SHORT | changes).to_yaml())

    return write


def at_step(monkeypatch, number, action):
    """Call `action` once, before that training step."""
    step, pending = Learner.step, [action]

    def watched(self, batch, current, *rest):
        if current == number and pending:
            pending.pop()()
        return step(self, batch, current, *rest)

    monkeypatch.setattr(Learner, "step", watched)


def assert_same_run(first, second):
    for name in ("model.safetensors", "last.safetensors"):
        ours, theirs = (read_checkpoint(Path(run) / name) for run in (first, second))
        assert ours.card == theirs.card.model_copy(update={"file": ours.card.file})
        torch.testing.assert_close(ours.weights, theirs.weights, rtol=0, atol=0)
        torch.testing.assert_close(ours.trainer_tensors, theirs.trainer_tensors, rtol=0, atol=0)


def test_a_run_learns_and_leaves_its_files(trained_run):
    assert {"recipe.yaml", "model.safetensors", "last.safetensors", "metrics.csv", "report.html"} <= {
        path.name for path in trained_run.iterdir()
    }
    summary = json.loads((trained_run / "summary.json").read_text())
    assert summary["val"]["ap50"] > 50
    assert summary["resumed_from"] == 0


@pytest.mark.parametrize(
    "name, changes, stops",
    [
        ("retinanet-ascbf", PHASES, [1, 4, 7]),  # while frozen, after the thaw, and after Mosaic
        ("clt-yolox", PHASES | {"train.optimizer": "nesterov"}, [4]),
        ("scout-accurate", {"train.views": 1}, [7]),
    ],
)
def test_resuming_ends_with_the_same_bits(cli, write_recipe, monkeypatch, name, changes, stops):
    monkeypatch.setattr(bank, "REPLAYS", 2)
    write_recipe(name, **changes)
    cli("train", "recipe.yaml", "--out", "whole")
    for stop, number in zip(stops, [signal.SIGINT, signal.SIGTERM, signal.SIGINT], strict=False):
        at_step(monkeypatch, stop, lambda number=number: signal.raise_signal(number))
        assert "--resume" in cli("train", "recipe.yaml", "--out", "runs/broken", "--resume", status=1).err
    assert cli("train", "--resume", "--json").json["resumed_from"] == stops[-1] + 1
    assert_same_run("whole", "runs/broken")


def test_resuming_after_a_kill(cli, write_recipe):
    write_recipe(**{"train.epochs": 4})
    program = "from pestctl.training import loop; loop.SECONDS_BETWEEN_SAVES = 0; import pestctl.cli.app as a; a.main()"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(
        [sys.executable, "-c", program, "train", "recipe.yaml", "--out", "killed", "--precision", "fp32"],
        env=environment,
    ) as child:
        while not Path("killed/last.safetensors").exists() and child.poll() is None:
            time.sleep(0.01)
        time.sleep(0.15)
        child.kill()
    assert 0 < cli("train", "--out", "killed", "--resume", "--json").json["resumed_from"] < 21
    cli("train", "recipe.yaml", "--out", "whole")
    assert_same_run("whole", "killed")


def test_changes_are_refused_with_the_difference(cli, write_recipe, pest_set, monkeypatch):
    data = shutil.copytree(pest_set, Path("data"))
    write_recipe(**{"data.path": "data"})
    at_step(monkeypatch, 1, lambda: signal.raise_signal(signal.SIGINT))
    cli("train", "recipe.yaml", status=1)
    assert "train.lr: 0.001 -> 0.01" in cli("train", "--resume", "--set", "train.lr=1e-2", status=1).err
    assert "already exists" in cli("train", "recipe.yaml", "--out", "runs/retinanet-ascbf", status=1).err
    (data / "Annotations" / "synthetic-0000.xml").unlink()
    assert "train: 42 photos" in cli("train", "--resume", status=1).err


@pytest.mark.parametrize(
    "fault, message", [("disk", "No space left"), ("nan", "box loss"), ("memory", "train.batch_size")]
)
def test_a_fault_keeps_the_last_good_checkpoint(cli, write_recipe, monkeypatch, fault, message):
    def fill_disk(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    loss = RetinaNet.loss
    faults = {
        "disk": (Path, "write_bytes", fill_disk),
        "nan": (RetinaNet, "loss", lambda *given: loss(*given) | {"box": torch.tensor(torch.nan)}),
        "memory": (RetinaNet, "loss", lambda *_: torch.empty(2**60, dtype=torch.uint8)),
    }
    write_recipe()
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    at_step(monkeypatch, 2, lambda: monkeypatch.setattr(*faults[fault]))
    assert message in cli("train", "recipe.yaml", "--out", "run", status=1).err
    assert json.loads(read_checkpoint(Path("run/last.safetensors")).metadata["record"])["step"] == 2
    assert not list(Path("run").rglob("*.partial"))


def test_a_run_is_replaced_only_by_one_that_has_trained(cli, write_recipe, monkeypatch):
    write_recipe(**{"train.epochs": 1})
    cli("train", "recipe.yaml", "--out", "runs/a")
    before = {path: path.read_bytes() for path in Path("runs/a").glob("[!.]*")}
    at_step(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGINT))
    cli("train", "recipe.yaml", "--weights", "runs/a", "--out", "runs/a", "--overwrite", status=1)
    assert before == {path: path.read_bytes() for path in Path("runs/a").glob("[!.]*")}
    assert cli("train", "--resume", "--json").json["resumed_from"] == 3
    assert Path("runs/a/model.safetensors").read_bytes() != before[Path("runs/a/model.safetensors")]
    assert "recipe.yaml is in the way" in cli("train", "recipe.yaml", "--out", ".", "--overwrite", status=1).err


def test_a_table_that_cannot_be_written_does_not_end_the_training(cli, write_recipe, monkeypatch):
    write_recipe(**{"train.epochs": 1})
    at_step(monkeypatch, 1, lambda: Path("run/metrics.csv").write_text("mine"))
    assert "metrics.csv is not kept up to date" in cli("train", "recipe.yaml", "--out", "run").err
    assert (Path("run/metrics.csv").read_text(), Path("run/summary.json").exists()) == ("mine", True)


def test_a_run_that_is_training_cannot_be_resumed(cli, write_recipe, monkeypatch):
    write_recipe(**{"train.epochs": 1})
    errors = []
    at_step(monkeypatch, 1, lambda: errors.append(cli("train", "--resume", "--out", "run", status=1).err))
    cli("train", "recipe.yaml", "--out", "run")
    assert "Another pestctl is writing" in errors[0]


def test_a_timed_run_follows_the_clock(cli, write_recipe, monkeypatch):
    write_recipe()
    ticks = itertools.count(step=2.0)
    monkeypatch.setattr(loop.Training, "clock", lambda _: next(ticks))
    result = cli("train", "recipe.yaml", "--minutes", 1.5, "--out", "run", "--json").json
    assert 75 <= result["seconds"] <= 90
    header, *rows = (line.split(",") for line in Path("run/metrics.csv").read_text().splitlines())
    assert float(rows[-1][header.index("lr")]) < 0.05 * max(float(row[header.index("lr")]) for row in rows)


@pytest.mark.parametrize(("patience", "ends_early"), [(4, True), (0, False)])
def test_a_timed_run_winds_down_once_val_has_stopped_improving(cli, write_recipe, monkeypatch, patience, ends_early):
    write_recipe(**{"train.patience": patience})
    ticks, aps = itertools.count(step=5.0), itertools.chain([10, 20], itertools.repeat(19))
    monkeypatch.setattr(loop.Training, "clock", lambda _: next(ticks))
    monkeypatch.setattr(loop, "validate", lambda *_: Validation(1, next(aps), 50, 0.5, None, {}))
    monkeypatch.setattr(pace, "GAP_IN_VALIDATIONS", 1)
    done = cli("train", "recipe.yaml", "--minutes", 20, "--out", "run", "--json")
    assert (done.json["seconds"] < 0.7 * 20 * 60) == ("stopped improving" in done.err) == ends_early
    header, *rows = (line.split(",") for line in Path("run/metrics.csv").read_text().splitlines())
    assert float(rows[-1][header.index("lr")]) < 0.3 * max(float(row[header.index("lr")]) for row in rows)


def test_only_a_trained_backbone_is_frozen(cli, write_recipe):
    def backbone(path):
        return {name: tensor for name, tensor in read_checkpoint(Path(path)).weights.items() if "backbone" in name}

    write_recipe("yolox-s", **{"train.frozen": 1, "train.epochs": 1})
    cli("train", "recipe.yaml", "--out", "frozen")
    torch.testing.assert_close(backbone("frozen/last.safetensors"), backbone("start.safetensors"), rtol=0, atol=0)
    assert "none of it is frozen" in cli("train", "recipe.yaml", "--set", "train.weights=null", "--out", "free").err
    moved = backbone("free/last.safetensors")
    assert not any(
        torch.equal(moved[name], old) for name, old in backbone("start.safetensors").items() if old.ndim == 4
    )


def test_weights_carry_over_to_other_classes(cli, pest_set, trained_run):
    data = shutil.copytree(pest_set, Path("data"))
    label = data / "Annotations" / "synthetic-0000.xml"
    label.write_text(label.read_text().replace("</name>", " larva</name>", 1))
    done = cli("train", "--data", data, "--weights", trained_run, "--set", "train.epochs=1", "--out", "run")
    assert "New: head.towers.0" in done.err
    assert len(read_checkpoint(Path("run/model.safetensors")).card.classes) == 4


def test_negatives_join_the_training_photos(cli, write_recipe, pest_set):
    Path("clean").mkdir()
    write_recipe(**{"train.epochs": 1})
    assert "no photos" in cli("train", "recipe.yaml", "--negatives", "clean", status=1).err
    shutil.copy(next(pest_set.rglob("*.jpg")), "clean")
    assert "43 train" in cli("train", "recipe.yaml", "--negatives", "clean").err


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["paper/clt-yolox"], 2, "--weights FILE"),
        (["photos", "--set", "train.epoch=1"], 2, 'Did you mean "train.epochs"'),
        (["photos", "--set", "model.widht=64"], 2, 'Did you mean "model.width"'),
        (["photos", "--set", "model.name=retinanet-asbcf"], 2, 'Did you mean "retinanet-ascbf"'),
        (["photos", "--minutes", "-1"], 2, "train.minutes"),
        (["cpu/retinanet", "--set", "model.backbone=test_resnet"], 1, "model.pretrained=FILE"),
        (["--resume"], 1, "No unfinished run"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(cli, pest_set, arguments, status, message):
    assert message in cli("train", *arguments, "--data", pest_set, status=status).err
    assert not Path("runs").exists()


def test_the_recipe_is_chosen_by_object_size(pest_set, monkeypatch):
    assert choose_recipe(None, {"data.path": str(pest_set)}, None).model == load_recipe("photos").model
    monkeypatch.setattr("pestctl.training.choose_recipe.SMALL_OBJECT", 0.5)
    assert choose_recipe(None, {"data.path": str(pest_set)}, None).model == load_recipe("traps").model


def test_asking_for_epochs_stops_the_clock():
    assert choose_recipe("photos", {"train.epochs": 3}, None).train.minutes is None


@pytest.mark.parametrize(
    "name, changes", [("scout-accurate", {"train.views": 1}), ("scout-traps", {"data.fit": "crops"})]
)
def test_mixed_precision_trains(cli, write_recipe, name, changes):
    write_recipe(name, **changes, **{"data.scale": 0.4, "train.epochs": 1, "train.validations": 1})
    assert (
        cli("train", "recipe.yaml", "--precision", "bf16", "--out", "run", "--json").json["hardware"].endswith("bf16")
    )
    assert all(tensor.isfinite().all() for tensor in read_checkpoint(Path("run/model.safetensors")).weights.values())
