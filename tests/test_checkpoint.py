import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import pestctl
from pestctl import runs
from pestctl.backends import open_model
from pestctl.card import FORMAT_VERSION, Card, read_card
from pestctl.checkpoint import checkpoint_bytes, read_checkpoint
from pestctl.origin import trained_recipe
from pestctl.recipe import without_paths
from pestctl.workflows.export import export
from tests.stored import STORED
from tests.tiny import CLASSES, save_tiny, tiny_model, tiny_recipe


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("trace"),)


def test_loading_runs_no_code():
    Path("model.pt").write_bytes(pickle.dumps(LeavesATrace()))
    with pytest.raises(pestctl.PestError, match="not a pestctl checkpoint"):
        pestctl.load("model.pt")
    assert not Path("trace").exists()


def test_a_backbone_is_a_name_and_never_a_place():
    recipe = tiny_recipe("retinanet").changed({"model.backbone": "local-dir:."})
    with pytest.raises(pestctl.PestError, match="Unknown backbone"):
        pestctl.load(save_tiny(Path("model.safetensors"), "retinanet", recipe=recipe))


def test_a_cut_file_and_a_newer_format_are_refused():
    path = save_tiny(Path("model.safetensors"), "fsaf", format=FORMAT_VERSION + 1)
    with pytest.raises(pestctl.PestError, match="Upgrade pestctl"):
        pestctl.load(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(pestctl.PestError, match="cut short"):
        pestctl.load(path)


def test_with_no_run_the_error_says_what_to_do():
    with pytest.raises(pestctl.PestError, match="pestctl train"):
        pestctl.load()


@pytest.fixture(params=[1, 2], ids="format {}".format)
def model(request):
    if request.param == 1:
        return shutil.copyfile(STORED / "format-1/model.safetensors", Path("model.safetensors"))
    return save_tiny(Path("model.safetensors"), "fsaf")


def edit(path, key, change):
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    change(values := json.loads(metadata[key]))
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, metadata | {key: json.dumps(values)})


@pytest.mark.parametrize("fill", [b"\x00", b"\xff"], ids=["zeros", "NaN"])
def test_weights_that_were_overwritten_are_refused(model, fill):
    content = model.read_bytes()
    model.write_bytes(content[: len(content) // 2].ljust(len(content), fill))
    with pytest.raises(pestctl.PestError, match="safetensors is damaged"):
        pestctl.load(model)


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_weights_that_were_saved_with_nan_are_refused(value):
    detector = tiny_model("fsaf")
    next(detector.parameters()).data.view(-1)[0] = float(value)
    with pytest.raises(pestctl.PestError, match="NaN or infinity"):
        pestctl.load(save_tiny(Path("model.safetensors"), "fsaf", detector))


@pytest.mark.parametrize(
    "change",
    [
        lambda card: card["classes"].pop(),
        lambda card: card.update(stride=3),
        lambda card: card.update(recipe=[]),
        lambda card: card.update(format="2"),
        lambda card: card["recipe"]["model"].update(width=24),
        lambda card: card["recipe"]["data"].update(rotation=90),
    ],
)
def test_an_edited_card_is_a_clear_error(model, change):
    edit(model, "pestctl", change)
    with pytest.raises(pestctl.PestError, match=r"model\.safetensors"):
        pestctl.load(model)


def test_a_new_training_key_is_no_new_format():
    def train_otherwise(record):
        record["recipe"]["train"]["noise"] = 3
        record["recipe"]["distil"] = {"teacher": "large"}
        record["carbon"] = 0.1

    edit(path := save_tiny(Path("model.safetensors"), "fsaf"), "pestctl.training", train_otherwise)
    assert trained_recipe(pestctl.load(path).card) == tiny_recipe("fsaf")


def test_tied_weights_are_saved():
    tied = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    tied[1].weight = tied[0].weight
    Path("tied").write_bytes(checkpoint_bytes(Card(recipe=tiny_recipe("fsaf"), classes=CLASSES), tied.state_dict()))
    weights = read_checkpoint(Path("tied")).weights
    assert weights["0.weight"].equal(tied[0].weight) and weights["1.weight"].equal(tied[0].weight)


def test_a_second_stage_travels_into_an_export_under_its_checksum():
    detector, examples = tiny_model("fsaf"), np.arange(6, dtype=np.float16).reshape(2, 3)
    card = Card(recipe=tiny_recipe("fsaf"), classes=CLASSES, stride=detector.stride)
    checkpoint = Path("two.safetensors")
    checkpoint.write_bytes(checkpoint_bytes(card, detector.state_dict() | {"examples/vectors": examples}))
    graph = Path(export(checkpoint)["out"])
    for path in (checkpoint, graph):
        np.testing.assert_array_equal(open_model(path).extras["examples/vectors"], examples, strict=True)
    largest = max(onnx.load(graph).graph.initializer, key=lambda tensor: len(tensor.raw_data)).raw_data
    graph.write_bytes(graph.read_bytes().replace(largest, bytes(len(largest))))
    with pytest.raises(pestctl.PestError, match="is damaged"):
        pestctl.load(graph)


def test_no_model_file_names_a_folder_and_each_finds_its_data_through_the_run(trained_run, pest_set):
    run = shutil.copytree(trained_run, Path("runs/moved"))
    graph, copy = Path(export(run)["out"]), shutil.copyfile(run / runs.BEST, Path("copy.safetensors"))
    files = [run / runs.BEST, run / runs.LAST, graph, copy]
    for path in files:
        for folder in (pest_set.parent, Path(pestctl.__file__).parent, Path.cwd()):
            assert folder.as_posix().encode() not in path.read_bytes()
        assert trained_recipe(open_model(path).card).data.path == str(pest_set)
    save_tiny(run / runs.BEST, "fsaf")  # now a run on other data
    assert trained_recipe(read_card(copy)).data.path is None


def test_paths_of_any_system_lose_their_folders():
    recipe = {
        "model": {"pretrained": "../home/ada/vit.safetensors", "table": r"C:\Users\ada\t.npy", "backbone": "a.b_c"},
        "data": {"path": "rice", "negatives": r"\\nas\ada\clean"},
        "train": {"weights": "/home/ada/yolox_s.pth", "epochs": 2},
    }
    assert without_paths(recipe) == {
        "model": {"pretrained": "vit.safetensors", "table": "t.npy", "backbone": "a.b_c"},
        "data": {"path": None, "negatives": None},
        "train": {"weights": "yolox_s.pth", "epochs": 2},
    }


def test_loading_and_predicting_leave_the_host_program_alone():
    program = f"""
import ctypes, numpy, random, torch, PIL.Image
def state():
    generators = torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate()
    return generators, torch.get_num_threads(), torch.is_grad_enabled(), PIL.Image.MAX_IMAGE_PIXELS
before, asked, look_up = state(), [], ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: asked.append(name) or look_up(library, name)
import pestctl
pestctl.load({str(STORED / "format-1/model.safetensors")!r})(numpy.zeros((64, 64, 3), "uint8"))
assert state() == before and "mallopt" not in asked
"""
    subprocess.run([sys.executable, "-c", program], check=True)
