import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from pestctl.nn import ascbf
from pestctl.nn.grid import Grid
from pestctl.nn.head import HeadOptions, Outputs
from pestctl.nn.sparse_head import SparseHead


def make_head(shared=False, gate_bias=0.0, **options):
    torch.manual_seed(0)
    outputs = Outputs(6, 4, shared=shared, kernel=1 if shared else 3)
    head = SparseHead(HeadOptions(width=16, depth=3, **options), 3, outputs).eval()
    for name, tensor in head.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.rand_like(tensor) + 0.5 if "var" in name else torch.randn_like(tensor) * 0.2)
    head.gate.bias.data.fill_(gate_bias)
    levels = [torch.randn(3, 16, height, width) for height, width in [(12, 9), (6, 5), (1, 1)]]
    return head, levels, Grid(levels, [8, 16, 32])


@pytest.mark.parametrize("gate_bias, least, most", [(-99, 0, 0), (-2, 0.05, 0.6), (99, 1, 1)])
@pytest.mark.parametrize(
    "options",
    [{}, {"fusion": "none", "mask_threshold": 0.5}, {"fusion": "add"}, {"printed": ["fusion"]}, {"shared": True}],
    ids=str,
)
def test_gathered_equals_masked(options, gate_bias, least, most):
    head, levels, grid = make_head(gate_bias=gate_bias, **options)
    rows, maps = head.rows(levels, grid), head(levels, grid)
    active = maps.gates.masks[..., 0] > 0
    assert least <= active.float().mean() <= most
    assert torch.equal(torch.stack([rows.images, rows.positions], 1), active.nonzero())
    torch.testing.assert_close(rows.logits, maps.logits[active], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(rows.boxes, maps.boxes[active], atol=1e-4, rtol=1e-4)
    assert (maps.logits[~active] == -8).all()


@given(st.sampled_from([-99, -3, -2, 0, 99]), st.booleans(), st.sampled_from(["none", "add", "dgff"]))
def test_smoothing_only_where_the_towers_read_changes_nothing(gate_bias, shared, fusion):
    head, levels, grid = make_head(shared, gate_bias, fusion=fusion)
    smoother = torch.nn.Conv2d(16, 16, 3, padding=1)
    expected = head.rows([smoother(levels[0]), *levels[1:]], grid)
    torch.testing.assert_close(head.rows(levels, grid, smoother), expected, atol=1e-4, rtol=1e-4)


def test_an_image_does_not_depend_on_its_batch():
    head, levels, grid = make_head(gate_bias=-2)
    together, alone = head.rows(levels, grid), head.rows([level[1:2] for level in levels], grid)
    torch.testing.assert_close(together.logits[together.images == 1], alone.logits, atol=1e-4, rtol=1e-4)


def test_background_is_skipped():
    def flops(ratio):
        head, levels, grid = make_head()
        head.assumed_ratio = ratio
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            head.rows(levels, grid)
        return counter.get_total_flops()

    assert flops(0.1) < 0.2 * flops(1.0)


@given(st.integers(0, 10_000))
def test_otsu_splits_as_opencv_does(seed):
    rng = np.random.default_rng(seed)
    grey = np.where(rng.random((9, 9)) < 0.3, rng.integers(90, 256, (9, 9)), rng.integers(0, 120, (9, 9)))
    expected, _ = cv2.threshold(grey.astype(np.uint8), 0, 255, cv2.THRESH_OTSU)
    grid = Grid([torch.zeros(1, 1, 9, 9)], [8])
    threshold = ascbf.otsu_thresholds(torch.tensor(grey / 255).float().reshape(1, -1, 1), grid).item()
    assert ((grey / 255 >= threshold) == (grey > expected)).all()


def test_only_the_printed_noise_is_biased():
    torch.manual_seed(0)
    like = torch.zeros(100_000)
    assert ascbf.gumbel_noise(like, printed=False).mean() == pytest.approx(0, abs=0.03)
    assert ascbf.gumbel_noise(like, printed=True).mean() == pytest.approx(1.15, abs=0.03)


@pytest.mark.parametrize("options, ratio", [({}, 9 / 139), ({"mask_ratio": 0.6}, 0.6)])
def test_masks_learn_their_ratio(options, ratio):
    head, levels, grid = make_head(**options)
    positives = torch.zeros(3, grid.positions, dtype=torch.bool)
    positives[:, 40] = True
    levels = [level * 0.1 for level in levels]
    levels[0][:, :, 3:6, 3:6] += 2
    optimizer = torch.optim.Adam(head.gate.parameters(), 0.1)
    for _ in range(100):
        optimizer.zero_grad()
        maps = head.train()(levels, grid)
        sum(head.loss(maps, positives, grid).values()).backward()
        optimizer.step()
    assert maps.gates.masks.mean().item() == pytest.approx(ratio, abs=0.08)
