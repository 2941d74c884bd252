"""Working as one of several processes under torchrun. Alone, each of these does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import distributed

from pestctl.hardware import Hardware

T = TypeVar("T")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Some versions of Gloo greet on the file descriptor, which would spoil `--json`."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


@contextmanager
def joined(hardware: Hardware) -> Iterator[Hardware]:
    """Join the other processes, if torchrun started any, and take this process's own GPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield hardware
        return
    if hardware.device.type == "cuda":
        hardware = replace(hardware, device=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        torch.cuda.set_device(hardware.device)
    has_nccl = hardware.device.type == "cuda" and distributed.is_nccl_available()  # Windows has none
    with _stdout_to_stderr():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    try:
        yield hardware
    finally:
        distributed.destroy_process_group()


def gather(value: T) -> list[T]:
    """Every process's value, by rank."""
    if count() == 1:
        return [value]
    values: list[Any] = [None] * count()
    distributed.all_gather_object(values, value)
    return values


def greatest(*values: float) -> list[float]:
    """Each one's maximum over the processes. It goes through the CPU, so it does not wait for a GPU."""
    shared = torch.tensor(values, dtype=torch.float64)
    if count() > 1:
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()


def from_first(value: T) -> T:
    return gather(value)[0]


def share_buffers(module: torch.nn.Module) -> None:
    """Give every process the first one's BatchNorm statistics."""
    for buffer in module.buffers() if count() > 1 else ():
        distributed.broadcast(buffer, 0)
