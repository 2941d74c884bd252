import pytest

from pestctl.recipe_files import load_recipe
from pestctl.training.schedule import Phase, learning_rate, phase_at


@pytest.mark.parametrize(
    "epoch, phase",
    [(0, (True, True, 32)), (49.9, (True, True, 32)), (50.1, (False, True, 16)), (105, (False, False, 16))],
)
def test_clt_phases(epoch, phase):
    assert phase_at(load_recipe("paper/clt-yolox"), epoch / 150) == Phase(*phase)


@pytest.mark.parametrize("epoch, batch, lr", [(0, 32, 0.0005), (3, 32, 0.005), (3, 16, 0.0025), (145, 16, 0.000025)])
def test_clt_learning_rate(epoch, batch, lr):
    assert learning_rate(load_recipe("paper/clt-yolox").train, epoch / 150, 0, batch) == pytest.approx(lr)


@pytest.mark.parametrize("epoch, step, lr", [(0, 0, 1e-5), (1, 500, 0.01), (8, 9000, 0.001), (11, 9000, 0.0001)])
def test_ascbf_learning_rate(epoch, step, lr):
    assert learning_rate(load_recipe("paper/retinanet-ascbf").train, epoch / 12, step, 8) == pytest.approx(lr)
