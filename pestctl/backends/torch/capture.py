"""A detector's network as CUDA graphs: one launch for a photo in place of several hundred."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pestctl.backends.torch.fixed_rows import fix_rows
from pestctl.models.detector import Candidates, StagedDetector

MOST_GRAPHS = 32
CALLS_BEFORE_CAPTURE = 2  # they warm the kernels up, and a shape that comes once is not worth a graph

Network = Callable[[Tensor], Any]


class CudaGraphs:
    """Records graphs in one pool of memory, so a graph's outputs last only until any of them runs again."""

    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, network: Network, images: Tensor) -> Network:
        graph, given = torch.cuda.CUDAGraph(), images.clone()
        network(given)  # so that the grid's tables are in their cache: one built during capture would hold no values
        with torch.cuda.device(images.device), torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            outputs = network(given)

        def replay(images: Tensor) -> Any:
            given.copy_(images)
            graph.replay()
            return outputs

        return replay


class CapturedDetector:
    """Takes a detector over, and has `record` capture its network for each shape and capacity that keeps coming."""

    def __init__(self, detector: StagedDetector, record: Callable[[Network, Tensor], Network]) -> None:
        self._detector, self._record, self._heads = detector, record, fix_rows(detector)
        self._graphs: dict[object, Network] = {}
        self._calls: dict[object, int] = {}

    def __call__(self, images: Tensor, floor: Tensor) -> Candidates:
        form = images.shape, *(head.capacity for head in self._heads)
        calls = self._calls[form] = self._calls.get(form, 0) + 1
        if calls == CALLS_BEFORE_CAPTURE + 1 and len(self._graphs) < MOST_GRAPHS:
            self._graphs[form] = self._record(self._detector.network, images)
        return self._detector.decode(self._graphs.get(form, self._detector.network)(images), floor)
