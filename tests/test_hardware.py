"""Other people's machines, acted out on this one."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from pestctl import PestError, hardware, machine
from pestctl.backends.onnx.session import thread_limit
from pestctl.hardware import Hardware, _native_precision, _trial, choose_hardware
from pestctl.training import processes
from tests.tiny import save_tiny

NO_KERNELS = RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")


@pytest.fixture
def gpu(monkeypatch):
    """One GPU without bf16. `faults` holds, by precision, what its trial raises or computes."""
    card = SimpleNamespace(name="Tesla V100", faults={})

    def trial(asked):
        if isinstance(outcome := card.faults.get(asked.precision, 1.0), Exception):
            raise outcome
        return torch.tensor(outcome)

    monkeypatch.setattr(hardware, "_gpus", lambda: ["cuda", "cuda:0"])
    monkeypatch.setattr(hardware, "_trial", trial)
    monkeypatch.setattr(hardware, "_best_device", hardware._best_device.__wrapped__)
    monkeypatch.setattr(hardware, "_native_precision", _native_precision)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: card.name)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    return card


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_trial_passes_on_sound_hardware(precision):
    result = _trial(Hardware(torch.device("cpu"), precision))
    assert result.isfinite().all() and 0 < result.abs().max() < 1000  # well within the range of fp16


@pytest.mark.parametrize("fault", [NO_KERNELS, float("nan")])
def test_a_gpu_that_cannot_compute_is_passed_over_or_refused(gpu, fault, capsys):
    assert str(choose_hardware()) == "cuda, fp16"
    gpu.faults = dict.fromkeys(["fp32", "fp16"], fault)
    assert choose_hardware().device.type == "cpu"
    assert capsys.readouterr().err.count("Not using cuda") == 1
    with pytest.raises(PestError, match="--device cpu"):
        choose_hardware("cuda")


def test_fp16_is_not_used_where_it_gives_nan(gpu):
    gpu.name = "NVIDIA GeForce GTX 1660 SUPER"
    assert str(choose_hardware()) == "cuda, fp32"
    gpu.name, gpu.faults = "NVIDIA T600", {"fp16": float("nan")}
    assert str(choose_hardware()) == "cuda, fp32"
    with pytest.raises(PestError, match="NaN in fp16"):
        choose_hardware(precision="fp16")


def test_a_torch_without_the_private_question_runs_in_fp32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True, raising=False)
    assert _native_precision(torch.device("cpu")) == "bf16"
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert _native_precision(torch.device("cpu")) == "fp32"


def test_core_counts_follow_affinity(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 96)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5, 6}, raising=False)
    assert machine.usable_cores() == thread_limit() == 3
    monkeypatch.delattr(os, "sched_getaffinity")
    assert machine.usable_cores() == 96


@pytest.mark.parametrize("allocate", [lambda size: torch.empty(size, dtype=torch.uint8), bytearray])
@pytest.mark.parametrize("command", [["profile"], ["export", "--model"]])
def test_running_out_of_memory_is_a_message(cli, monkeypatch, command, allocate):
    model = save_tiny(Path("model.safetensors"), "fsaf")
    monkeypatch.setattr(torch.nn.Conv2d, "forward", lambda *_: allocate(2**60))
    assert "Out of memory" in cli(*command, model, "--json", status=1).json["error"]


@pytest.mark.parametrize(("has_nccl", "expected"), [(True, "cpu:gloo,cuda:nccl"), (False, "gloo")])
def test_gpus_are_joined_by_gloo_where_there_is_no_nccl(monkeypatch, has_nccl, expected):
    asked = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", asked.append)
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: None)
    with processes.joined(Hardware(torch.device("cuda"), "fp16")):
        assert asked == [expected]
