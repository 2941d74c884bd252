import copy
import math
from pathlib import Path

import pytest
import torch
from timm.layers import convert_sync_batchnorm
from torch import nn

from pestctl.backends.torch.backend import TorchBackend
from pestctl.card import Card
from pestctl.checkpoint import TRAINER_PREFIX, checkpoint_bytes, read_checkpoint
from pestctl.errors import PestError
from pestctl.hardware import choose_hardware
from pestctl.models.detector import Batch, Detector
from pestctl.nn.losses import Losses
from pestctl.recipe import TrainSettings
from pestctl.training.learner import Learner
from tests.models.test_registry import BATCH
from tests.tiny import CLASSES, NAMES, SAME_AS_YOLOX_S, tiny_model, tiny_recipe

MAPS = Path("/proc/self/maps")


class Climber(Detector):
    """Has only what a plugin must have. Its loss falls as its one weight rises, and a buffer counts its steps."""

    def __init__(self, figures):
        super().__init__()
        self.backbone, self.weight, self.figures = nn.Identity(), nn.Parameter(torch.zeros(())), figures
        self.register_buffer("steps", torch.zeros(()))

    def loss(self, batch):
        self.steps += 1
        terms = {"height": -self.weight}
        return Losses(terms, {"steps": self.steps}) if self.figures else terms

    forward = inspect = None


def logged_step(learner, batch, number, lr):
    learner.step(batch, number, lr, frozen=False)
    (figures,) = learner.read_figures()
    return figures


def climb(steps, ema=0.9, figures=False):
    learner = Learner(Climber(figures), TrainSettings(optimizer="sgd", ema=ema), choose_hardware("cpu", "fp32"))
    for step in range(steps):
        yield learner, logged_step(learner, Batch(*torch.zeros(3, 1)), step, 1)


@pytest.mark.parametrize("ema", [0, 0.9])
def test_the_ema_follows_weights_and_buffers_with_a_decay_that_ramps_up(ema):
    expected = torch.zeros(2)
    for step, (learner, _) in enumerate(climb(12, ema), 1):
        decay = ema * (1 - math.exp(-step / 2))  # a fifth of its horizon of ten steps
        expected = decay * expected + (1 - decay) * torch.stack([learner.detector.weight, learner.detector.steps])
        torch.testing.assert_close(torch.stack([learner.ema.weight, learner.ema.steps]), expected)
    assert (learner.ema.weight < 0.7 * learner.detector.weight) == bool(ema)


@pytest.mark.parametrize(("figures", "more"), [(False, {}), (True, {"steps": 2})])
def test_figures_are_logged_and_not_minimised(figures, more):
    *_, (_, logged) = climb(2, figures=figures)
    assert logged == {"lr": 1, "loss": -1, "loss_height": -1} | more


@pytest.mark.parametrize("name", ["retinanet-ascbf", "clt-yolox", "scout-accurate"])
def test_a_model_learns_and_predicts_in_bf16_which_is_the_default_where_it_is_fast(name):
    hardware = choose_hardware("cpu", "bf16")
    learner = Learner(tiny_model(name), TrainSettings(ema=0), hardware)
    losses = [logged_step(learner, BATCH, step, 3e-3)["loss"] for step in range(20)]
    assert losses[-1] < 0.8 * losses[0]
    exact = learner.ema(BATCH.images, torch.tensor(0.0)).scores.max().item()
    assert TorchBackend(learner.ema, hardware)(BATCH.images.numpy(), 0.0)[1].max() == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SAME_AS_YOLOX_S])
def test_steps_that_follow_a_divergence_unread_end_in_its_message(name):
    learner = Learner(tiny_model(name), TrainSettings(), choose_hardware("cpu", "fp32"))
    for step, lr in enumerate([math.nan, 1e-3, 1e-3]):
        learner.step(BATCH, step, lr, frozen=False)
    with pytest.raises(PestError, match="loss became nan at step 1"):
        learner.read_figures()


def test_synchronised_norms_keep_their_names_their_results_and_their_freezing():
    plain = tiny_model("retinanet-ascbf")
    plain.backbone.requires_grad_(False)
    synchronised = convert_sync_batchnorm(copy.deepcopy(plain))
    assert list(synchronised.state_dict()) == list(plain.state_dict())
    floor = torch.tensor(0.0)
    torch.testing.assert_close(synchronised.eval()(BATCH.images, floor), plain.eval()(BATCH.images, floor))
    norms = [module for module in synchronised.train().modules() if isinstance(module, nn.SyncBatchNorm)]
    assert {(norm.training, norm.weight.requires_grad) for norm in norms} == {(False, False), (True, True)}


@pytest.mark.skipif(not MAPS.exists(), reason="only Linux lists a process's mapped files")
def test_a_restored_learner_keeps_no_file_mapped():
    """On Windows, the next checkpoint could not replace a file that is."""
    first, second = (Learner(tiny_model("fsaf"), TrainSettings(), choose_hardware("cpu", "fp32")) for _ in range(2))
    logged_step(first, BATCH, 0, 1e-3)
    tensors = first.ema.state_dict() | {TRAINER_PREFIX + name: tensor for name, tensor in first.state().items()}
    path = Path("last.safetensors").resolve()
    path.write_bytes(checkpoint_bytes(Card(recipe=tiny_recipe("fsaf"), classes=CLASSES, stride=32), tensors))
    last = read_checkpoint(path)
    second.restore(last.weights, last.trainer_tensors)
    assert str(path) not in MAPS.read_text()
    assert logged_step(second, BATCH, 1, 1e-3) == pytest.approx(logged_step(first, BATCH, 1, 1e-3))
