import copy
from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pestctl.backends.torch import capture, fixed_rows
from pestctl.backends.torch.capture import CapturedDetector
from pestctl.backends.torch.dataflow import tensors_in
from pestctl.backends.torch.rewrites import fuse_layers
from pestctl.backends.torch.sparsity import assume_ratio
from pestctl.hardware import choose_hardware
from tests.tiny import NAMES, SAME_AS_YOLOX_S, tiny_model

SPARSE = [name for name in NAMES if "ascbf" in name or "amms" in name] + ["scout-traps"]
FLOOR = torch.tensor(1e-4)


def images(seed, count=2):
    return torch.randint(0, 255, (count, 64, 96, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))


def model(name, **options):
    detector = tiny_model(name, **options).eval().requires_grad_(False)
    for parameter in detector.parameters():  # so that every layer shows in the scores
        parameter.add_(0.03 * torch.randn_like(parameter))
    return detector


class Recorder:
    """As a CUDA graph does, it repeats the operations of one call, whatever Python would decide the next time."""

    def __init__(self):
        self.capacities = []

    def __call__(self, network, images):
        heads = [one for one in network.__self__.modules() if isinstance(one, fixed_rows.FixedRowsHead)]
        frozen = copy.deepcopy(network.__self__)
        self.capacities.append(heads[0].capacity)
        return frozen.network


@pytest.mark.parametrize("name", SPARSE)
@pytest.mark.parametrize("share", [None, 0, 0.1, 0.4, 1])
def test_fixed_rows_give_what_the_sparse_engine_does_before_and_after_an_overflow(name, share):
    plain = model(name)
    if share is not None:
        assume_ratio(plain, share)
    captured = CapturedDetector(copy.deepcopy(plain), Recorder())
    for seed in range(capture.CALLS_BEFORE_CAPTURE + 2):
        expected, found = plain(images(seed), FLOOR), captured(images(seed), FLOOR)
        assert len(expected.scores) or share == 0
        torch.testing.assert_close(tuple(found), tuple(expected), atol=1e-4, rtol=1e-4)


def test_the_capacity_rises_at_once_and_falls_when_it_has_long_been_too_large():
    detector, recorder = model("fsaf-ascbf", mask_threshold=0.5), Recorder()
    gate = detector.head.gate
    captured = CapturedDetector(detector, recorder)
    gate.bias.fill_(50)
    for seed in range(4):
        captured(images(seed), FLOOR)
    assert recorder.capacities == [1]
    gate.bias.fill_(-50)
    captured._graphs.clear()  # they hold the earlier weights
    for seed in range(fixed_rows.REMEMBERED_INPUTS + 3):
        captured(images(seed), FLOOR)
    assert recorder.capacities == [1, fixed_rows.CAPACITIES[0]]


class HostTensors(TorchDispatchMode):
    """Lists the operations that read an array from the host, which a capture forbids."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        self.found += [operation for tensor in tensors_in(arguments) if tensor.is_cpu and tensor.ndim]
        return operation(*arguments, **(keywords or {}))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SAME_AS_YOLOX_S])
def test_a_network_with_fixed_rows_needs_no_value(name, monkeypatch):
    """A tensor on the meta device has none, so anything that would make the host wait fails there."""
    detector = model(name).to("meta")
    assert len(fixed_rows.fix_rows(detector)) == (name in SPARSE)
    pixels = torch.empty(2, 2 * detector.stride, 3 * detector.stride, 3, dtype=torch.uint8, device="meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it refuses that device
    with HostTensors() as host:
        detector.network(pixels)
    assert host.found == []


def test_a_fused_network_with_fixed_rows_is_one_graph_with_the_towers_in_it(monkeypatch):
    monkeypatch.setattr("pestctl.backends.torch.onednn.can_pack", lambda _: False)  # as on a GPU
    detector, graphs = model("retinanet-ascbf"), []
    fuse_layers(detector, choose_hardware("cpu", "fp32"))
    fixed_rows.fix_rows(detector)
    compiled = torch.compile(
        lambda pixels: detector.network(pixels).head,
        backend=lambda graph, _: graphs.append(graph) or graph,
        fullgraph=True,
    )
    for seed in range(2):
        torch.testing.assert_close(compiled(images(seed)), detector.network(images(seed)).head)
    (graph,) = graphs
    assert "searchsorted" in graph.code and "nonzero" not in graph.code
