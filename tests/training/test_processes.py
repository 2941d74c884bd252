import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tiny import NAMES, SAME_AS_YOLOX_S, tiny_recipe

ROOT = Path(__file__).parents[2]


def torchrun(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *launcher, *arguments], capture_output=True, text=True, env=environment, timeout=600
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_two_processes_take_the_step_of_one():
    names = [name for name in NAMES if name not in SAME_AS_YOLOX_S]
    errors = dict(line.split() for line in torchrun("-m", "tests.training.two_processes", *names).splitlines())
    assert list(errors) == names
    # Faster R-CNN samples its anchors and proposals at random, so its processes agree only with each other.
    assert {name: error for name, error in errors.items() if float(error) > 1e-3 and "faster" not in name} == {}


def test_validation_counts_each_photo_once(pest_set, trained_run):
    changes = {"model.strides": [8, 16], "train.epochs": 1, "train.frozen": 0.5, "train.validations": 1}
    Path("recipe.yaml").write_text(tiny_recipe("retinanet-ascbf", **changes).to_yaml())
    options = ["--data", pest_set, "--weights", trained_run, "--out", "run", "--device", "cpu", "--precision", "fp32"]
    result = json.loads(torchrun("-m", "pestctl", "train", "recipe.yaml", *options, "--json"))
    header, *_, last = (line.split(",") for line in Path("run/metrics.csv").read_text().splitlines())
    # The loop's figure is gathered from both processes; the result's is one process's, on all of val.
    assert float(last[header.index("val_ap")]) == pytest.approx(result["val"]["ap"], abs=0.01)
    assert result["val"]["ap"] > 5
