import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import onnx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import pestctl
from pestctl import machine
from pestctl.backends.onnx import quantising
from pestctl.images import read_image
from pestctl.photo_files import find_images
from pestctl.workflows.export import export
from tests.tiny import save_tiny

MANUAL = Path(__file__).parents[2] / "docs" / "deploying.md"
CPU = ("--device", "cpu", "--precision", "fp32")
# Runs pestctl as if the top-level modules in its first argument were not installed.
WITHOUT = """
import json, sys
sys.modules.update({name: None for name in json.loads(sys.argv[1]) if name not in sys.modules})
from pestctl.cli.app import main
main(sys.argv[2:])
"""


@pytest.fixture(scope="module")
def file(trained_run, tmp_path_factory):
    return Path(export(trained_run, tmp_path_factory.mktemp("exported") / "tiny ü.onnx")["out"])


def modules_missing_in_the_field():
    """All that is installed here, but for the manual's short list and what that depends on."""
    waiting, present = re.search(r"pip install (onnxruntime .*)", MANUAL.read_text("utf-8"))[1].split(), {"pestctl"}
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in present:
            present.add(name)
            needs = map(Requirement, requires(name) or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    owners = packages_distributions()
    return [module for module in owners if not present & set(map(canonicalize_name, owners[module]))]


def run_in_the_field(*arguments):
    missing = modules_missing_in_the_field()
    assert {"torch", "onnx", "safetensors"} <= set(missing)
    command = [sys.executable, "-c", WITHOUT, json.dumps(missing), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def test_the_file_carries_its_card_and_finds_what_the_checkpoint_finds(file, trained_run, pest_set):
    graph, checkpoint = pestctl.load(file), pestctl.load(trained_run, "cpu", "fp32")
    assert graph.card.model_dump() == checkpoint.card.model_dump()
    pixels = read_image(find_images(pest_set)[3]).pixels[:100]
    found, expected = graph(pixels, 0.05), checkpoint(pixels, 0.05)
    assert len(found)
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.01)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    assert found.labels.tolist() == expected.labels.tolist()


def test_predict_eval_and_profile_work_in_the_field_install(cli, file, trained_run, pest_set):
    photo = find_images(pest_set)[0]
    assert run_in_the_field("predict", photo, "--model", file, "--threshold", 0.05)["images"][0]["detections"]

    ap = cli("eval", "--model", trained_run, "--no-report", "--json", *CPU).json["ap"]
    assert ap > 0
    assert run_in_the_field("eval", "--model", file, "--no-report", "--data", pest_set)["ap"] == pytest.approx(
        ap, abs=0.1
    )

    (row,) = run_in_the_field("profile", file, "--images", photo, "--seconds", 0)["models"]
    (expected,) = cli("profile", trained_run, "--images", photo, "--seconds", 0, "--json", *CPU).json["models"]
    for key in ("params", "gmacs", "gflops_thop", "active_ratio", "active_by_stride"):
        assert row[key] == pytest.approx(expected[key], rel=0.01)

    assert "needs PyTorch" in run_in_the_field("predict", photo, "--model", trained_run)["error"]


def test_int8_reports_both_scores_and_runs(cli, trained_run):
    run = shutil.copytree(trained_run, "runs/tiny")  # where the exported file will look for its data
    result = cli("export", "--model", run, "--int8", "--max-loss", 100, "--json").json
    assert result["out"] == "tiny-int8.onnx"
    assert result["ap_after"] > result["ap_before"] / 2 > 0
    weights = onnx.load(result["out"]).graph.initializer
    assert sum(weight.data_type == onnx.TensorProto.INT8 and len(weight.dims) == 4 for weight in weights) > 10
    scored = cli("eval", "--model", result["out"], "--split", "val", "--no-report", "--json").json
    assert (scored["ap"], scored["hardware"]) == (result["ap_after"], "cpu, int8")


def test_int8_that_loses_accuracy_is_refused(cli, trained_run, monkeypatch):
    quantise = quantising._quantise

    def spoiled(*arguments):
        model = quantise(*arguments)
        for weight in model.graph.initializer:
            if weight.data_type == onnx.TensorProto.INT8 and len(weight.dims) == 4:
                weight.raw_data = bytes(len(weight.raw_data))
        return model

    monkeypatch.setattr(quantising, "_quantise", spoiled)
    cli("export", "--model", trained_run, "--out", "old.onnx")
    before = Path("old.onnx").read_bytes()
    refused = cli("export", "--model", trained_run, "--int8", "--out", "old.onnx", "--overwrite", status=1)
    assert "--max-loss" in refused.err
    assert Path("old.onnx").read_bytes() == before


def test_export_names_each_mistake_and_overwrites_nothing(cli, file, monkeypatch):
    model = save_tiny(Path("leaf.safetensors"), "fsaf")
    Path("leaf.onnx").write_text("precious")
    assert "Wrote leaf-2.onnx" in cli("export", "--model", model).out
    assert "--overwrite" in cli("export", "--model", model, "--out", "leaf.onnx", status=1).err
    assert Path("leaf.onnx").read_text() == "precious"
    assert "ends in .onnx" in cli("export", "--model", model, "--out", model, "--overwrite", status=2).err
    assert "already exported" in cli("export", "--model", file, status=2).err
    assert "--data" in cli("export", "--model", model, "--int8", status=2).err
    monkeypatch.setattr(machine, "find_spec", lambda _: None)
    assert "pip install torch onnx" in cli("export", "--model", model, status=1).err
    assert "pip install onnxruntime" in cli("profile", file, status=1).err


def test_a_file_that_cannot_run_is_a_clear_error(file):
    Path("cut.onnx").write_bytes(file.read_bytes()[:1000])
    foreign = onnx.load(file)
    del foreign.metadata_props[:]
    onnx.save(foreign, "foreign.onnx")
    for arguments, message in [
        (["cut.onnx"], "cut short"),
        (["foreign.onnx"], "not a pestctl model"),
        ([file, "cuda"], "CPU only"),
        ([file, "cpu", "bf16"], "cannot run as bf16"),
    ]:
        with pytest.raises(pestctl.PestError, match=message):
            pestctl.load(*arguments)
