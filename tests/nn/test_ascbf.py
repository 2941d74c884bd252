"""That each of AMMS, ATSM and DGFF does its job."""

import math

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pestctl.nn.grid import Grid
from pestctl.nn.losses import Losses
from pestctl.nn.sparse import amms, atsm, dgff
from pestctl.nn.sparse.sites import Sites
from tests.nn.heads import AS_IN_0_2, compute, make_head, one_positive


def test_only_the_printed_noise_is_biased():
    torch.manual_seed(0)
    like = torch.zeros(100_000)
    assert amms.gumbel_noise(like, printed=False).mean() == pytest.approx(0, abs=0.03)
    assert amms.gumbel_noise(like, printed=True).mean() == pytest.approx(1.15, abs=0.03)


def learn_masks(**options):
    """The masks [B, P, M] after training on an object of 5 x 5 cells round the positive, and the last loss."""
    head, levels, grid = make_head(**options)
    levels = [level * 0.1 for level in levels]
    levels[0][:, :, 2:7, 2:7] += 2
    optimizer = torch.optim.Adam(head.train().gate.parameters(), 0.1)
    for _ in range(100):
        optimizer.zero_grad()
        maps = head.maps(levels, grid, one_positive(grid))
        losses = head.loss(maps, one_positive(grid), grid)
        sum(losses.values()).backward()
        optimizer.step()
    return head.eval()(levels, grid)[1], maps, losses


def test_masks_learn_where_the_object_is():
    masks, _, losses = learn_masks()
    wanted = torch.zeros(12, 9)
    wanted[2:7, 2:7] = 1
    assert (masks == nn.functional.pad(wanted.flatten(), (0, 31))[:, None]).all()
    assert losses.figures == pytest.approx({"active_ratio": 25 / 139, "mask_recall": 1})


@pytest.mark.parametrize("ratio", [0.2, 0.6])
def test_masks_learn_a_fixed_ratio(ratio):
    _, maps, _ = learn_masks(mask_ratio=ratio)
    assert maps.gates.masks[:, : 12 * 9].mean().item() == pytest.approx(ratio, abs=0.1)


def test_the_recall_is_of_the_masks_own_choice():
    head, levels, grid = make_head(gate_bias=-99)
    losses = head.loss(head.train().maps(levels, grid, one_positive(grid)), one_positive(grid), grid)
    assert losses.figures == {"active_ratio": 0, "mask_recall": 0}
    assert ({"class": torch.ones(())} | losses | Losses({}, {"more": 2})).figures == losses.figures | {"more": 2}


@pytest.mark.parametrize(("options", "learns"), [({}, True), (AS_IN_0_2, False)])
def test_a_positive_that_the_masks_miss_still_teaches_the_towers(options, learns):
    head, levels, grid = make_head(gate_bias=-99, fusion="none", **options)
    maps = head.train().maps(levels, grid, one_positive(grid))
    (maps.logits[one_positive(grid)].sum() + maps.boxes[one_positive(grid)].sum()).backward()
    assert [bool(tower.convs[0].weight.grad.any()) for tower in head.towers] == [learns] * 2


@pytest.mark.parametrize(("options", "is_unit"), [({}, True), ({"teach_masks": False}, True), (AS_IN_0_2, False)])
def test_the_rows_that_are_computed_come_out_normalised(options, is_unit):
    """Statistics that count the skipped positions' zeros are too small for the others."""
    head, levels, grid = make_head(gate_bias=-9, fusion="none", **options)
    head.gate.weight.data.fill_(0.1)
    levels[0][:, :, 3:6, 3:6] += 2
    last = head.towers[0].norms[-1][0]
    last.reset_parameters()
    with torch.no_grad():
        for _ in range(40):
            head.train().maps(levels, grid, one_positive(grid))
        maps = head.eval().maps(levels, grid)
    rows = maps.fusion[0][0].flatten(2).mT[maps.gates.masks[:, : 12 * 9, 0] > 0]
    assert 20 < len(rows) < 100
    assert (0.8 < rows.square().mean().sqrt() < 1.25) == is_unit


@given(st.integers(0, 10_000))
def test_otsu_splits_as_opencv_does(seed):
    rng = np.random.default_rng(seed)
    grey = np.where(rng.random((9, 9)) < 0.3, rng.integers(90, 256, (9, 9)), rng.integers(0, 120, (9, 9)))
    expected, _ = cv2.threshold(grey.astype(np.uint8), 0, 255, cv2.THRESH_OTSU)
    grid = Grid([torch.zeros(1, 1, 9, 9)], [8])
    threshold = atsm.otsu_thresholds(torch.tensor(grey / 255).float().reshape(1, -1, 1), grid).item()
    assert ((grey / 255 >= threshold) == (grey > expected)).all()


@pytest.mark.parametrize(
    ("faint", "value", "printed", "kept"),
    [(0.4, "otsu", False, 1), (0.4, 0.5, False, 0), (0.1, "otsu", False, 0), (0.1, "otsu", True, 1)],
)
def test_otsu_keeps_a_faint_object_but_not_an_empty_level(faint, value, printed, kept):
    logits = torch.tensor([0.02, 0.02, 0.02, faint]).logit().reshape(1, 4, 1)
    masks = atsm.Threshold(value, printed)(logits, Grid([torch.empty(1, 1, 2, 2)], [8])).masks
    assert masks.flatten().tolist() == [0, 0, 0, kept]


def test_dgff_weighs_by_the_difference_at_each_position_and_in_each_channel():
    sites = Sites(torch.ones(1, 3, dtype=torch.bool), Grid([torch.empty(1, 1, 1, 3)], [8]))
    difference = torch.tensor([[0.0, 0], [1, -1], [2, 0]])  # the channels sum to 3 and 1: 1.5 and 0.5 of their mean
    spatial, channel = torch.tensor([[0], [1 - math.exp(-1)], [1 - math.exp(-2)]]), torch.tensor([1.5 / 2.5, 0.5 / 1.5])
    expected = spatial * channel / (spatial * channel + (1 - spatial) * (1 - channel))
    torch.testing.assert_close(dgff.foreground_weights(difference + 5, torch.full((3, 2), 5.0), sites), expected)


@pytest.mark.parametrize("foreground", ["summed", "whole", "mixed"])
def test_a_tower_fuses_by_dgffs_weights(foreground):
    head, levels, grid = make_head(foreground=foreground, normalise_background=False)
    tower, (features, masks) = head.towers[0], head(levels, grid)
    sites = Sites(masks[..., 0] > 0, grid)
    _, before, after = tower.sparse(features, levels[-1], sites)
    local = tower.context(features.mT[..., None]) + tower.global_context(levels[-1])
    background = local[..., 0].mT[masks[..., 0] > 0]
    weights = dgff.foreground_weights(before, background, sites)
    expected = (1 if foreground == "whole" else weights) * before + (1 - weights) * background
    expected = expected * (2 if foreground == "summed" else 1)
    assert weights.min() < 0.4 < 0.6 < weights.max()
    torch.testing.assert_close(after, expected.relu(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("normalised", [True, False])
def test_large_features_do_not_let_the_background_drown_the_foreground(normalised):
    head, levels, grid = make_head(gate_bias=999, fusion="add", normalise_background=normalised)
    added = []
    for gain in (1, 10):
        before, after = head.maps([level * gain for level in levels], grid).fusion[0]
        added.append((after - before)[after > 0].std())
    assert (added[1] < 1.5 * added[0]) == normalised


def test_the_masks_losses_pull_on_the_pyramid_by_their_share_and_on_the_gate_in_full():
    gradients = []
    for share in (1, 0.1):
        head, levels, grid = make_head(mask_gradient=share)
        maps = head.train().maps([levels[0].requires_grad_(), *levels[1:]], grid, one_positive(grid))
        head.loss(maps, one_positive(grid), grid)["mask_location"].backward()
        gradients.append((levels[0].grad / share, head.gate.weight.grad))
    assert gradients[0][0].any()
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("global_context", [True, False])
def test_the_background_carries_the_whole_photo_to_the_finest_level(global_context):
    head, levels, grid = make_head(gate_bias=99, global_context=global_context)
    first, second = (compute(head, [*levels[:2], top], grid).logits[0] for top in (levels[2], -levels[2]))
    assert torch.allclose(first, second) != global_context


def test_a_far_part_of_a_large_photo_is_no_context():
    head, *_ = make_head(gate_bias=99, fusion="add")
    levels = [torch.randn(1, 16, rows, 4 * rows) for rows in (8, 4, 2)]
    grid = Grid(levels, [8, 16, 32])
    before = compute(head, levels, grid).logits[: 8 * 32].view(8, 32, -1)
    levels[-1][:, :8, :, -1] += 1  # the last of 8 columns reaches the 3 last, which lie above 12 fine ones
    after = compute(head, levels, grid).logits[: 8 * 32].view(8, 32, -1)
    changed = ~torch.isclose(before, after, atol=1e-5).all(2).all(0)
    assert changed[-12:].all()
    assert not changed[:16].any()
