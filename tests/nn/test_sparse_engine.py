import copy

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from pestctl.backends.torch.sparsity import assume_ratio
from tests.nn.heads import compute, make_head, one_positive

READINGS = [
    {},
    {"foreground": "whole"},
    {"foreground": "mixed", "global_context": False, "normalise_background": False},
    {"fusion": "none", "mask_threshold": 0.5},
    {"fusion": "add"},
    {"printed": ["fusion"]},
    {"shared": True},
]


@pytest.mark.parametrize("gate_bias, least, most", [(-99, 0, 0), (-2, 0.05, 0.6), (99, 1, 1)])
@pytest.mark.parametrize("options", READINGS, ids=str)
def test_gathered_equals_masked(options, gate_bias, least, most):
    head, levels, grid = make_head(gate_bias=gate_bias, **options)
    computed, maps = compute(head, levels, grid), head.maps(levels, grid)
    active = maps.gates.masks[..., 0] > 0
    assert least <= active.float().mean() <= most
    assert torch.equal(torch.stack([computed.images, computed.positions], 1), active.nonzero())
    torch.testing.assert_close(computed.logits, maps.logits[active], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(computed.boxes, maps.boxes[active], atol=1e-4, rtol=1e-4)
    assert (maps.logits[~active] == -8).all()


@pytest.mark.parametrize("options", READINGS, ids=str)
def test_training_on_gathered_rows_equals_training_under_the_mask(options):
    head, levels, grid = make_head(gate_bias=-2, **options)
    twin = copy.deepcopy(head.train())
    gathered = head.maps(levels, grid, one_positive(grid))
    masked = twin._masked_maps(levels, gathered.gates, grid)
    results = []
    for model, maps in ((head, gathered), (twin, masked)):
        (maps.logits.sin().sum() + maps.boxes.sin().sum()).backward()
        gradients = [parameter.grad for parameter in model.towers.parameters()]
        results.append((maps.logits, maps.boxes, gradients, model.state_dict()))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_an_image_does_not_depend_on_its_batch():
    head, levels, grid = make_head(gate_bias=-2)
    together, alone = compute(head, levels, grid), compute(head, [level[1:2] for level in levels], grid)
    torch.testing.assert_close(together.logits[together.images == 1], alone.logits, atol=1e-4, rtol=1e-4)


def test_background_is_skipped():
    def flops(ratio):
        head, levels, grid = make_head()
        assume_ratio(head, ratio)
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            compute(head, levels, grid)
        return counter.get_total_flops()

    assert flops(0.1) < 0.2 * flops(1.0)
