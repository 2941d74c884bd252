"""Which module feeds which, learnt by watching one pass. It needs no tracing, so any Python in a model is fine."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pestctl.models.detector import Detector


@dataclass
class _Operation:
    module: nn.Module
    dtype: torch.dtype
    readers: list[nn.Module] = field(default_factory=list)  # the module of each operation that read its result


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Those in nested lists and tuples."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)


class Dataflow(TorchFunctionMode):
    """Runs `model(*inputs)` and credits each tensor operation to the innermost module that was running."""

    def __init__(self, model: nn.Module, *inputs: Tensor) -> None:
        super().__init__()
        self._running = [model]
        self.calls: dict[nn.Module, list[tuple[Any, ...]]] = defaultdict(list)  # the arguments of each
        self._operations: dict[nn.Module, list[_Operation]] = defaultdict(list)
        self._makers: dict[Tensor, _Operation] = {}
        self._owners = {tensor: m for m in model.modules() for tensor in (*m.parameters(False), *m.buffers(False))}
        self._borrowed: set[nn.Module] = set()  # other code reads their weights
        with ExitStack() as hooks:
            for module in model.modules():
                hooks.enter_context(module.register_forward_pre_hook(self._enter))
                hooks.enter_context(module.register_forward_hook(self._leave))
            with self:
                model(*inputs)

    def _enter(self, module: nn.Module, arguments: tuple[Any, ...]) -> None:
        self._running.append(module)
        self.calls[module].append(arguments)

    def _leave(self, *_: Any) -> None:
        self._running.pop()

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if made := list(tensors_in(args[0] if func is Tensor.__setitem__ else result)):
            module = self._running[-1]
            operation = _Operation(module, made[0].dtype)
            for tensor in tensors_in([args, list((kwargs or {}).values())]):
                if tensor in self._makers:
                    self._makers[tensor].readers.append(module)
                if self._owners.get(tensor, module) is not module:
                    self._borrowed.add(self._owners[tensor])
            self._operations[module].append(operation)
            self._makers |= dict.fromkeys(made, operation)
        return result

    def follower(self, module: nn.Module) -> nn.Module | None:
        """The module that alone reads this one's results, and reads nothing else: the two can be merged."""
        operations = self._operations[module]
        if not operations or any(len(one.readers) != 1 or one.readers != operations[0].readers for one in operations):
            return None
        reader = operations[0].readers[0]
        is_exclusive = len(self._operations[reader]) == len(operations) and not {module, reader} & self._borrowed
        return reader if is_exclusive else None

    def sole_reader(self, module: nn.Module) -> nn.Module | None:
        """The one other module that reads anything that this one made, if neither runs twice."""
        readers = {reader for one in self._operations[module] for reader in one.readers} - {module}
        is_plain = len(readers) == 1 and all(len(self.calls[one]) == 1 for one in (module, *readers))
        return readers.pop() if is_plain and not {module, *readers} & self._borrowed else None

    def source(self, tensor: Tensor, read_within: nn.Module) -> nn.Module | None:
        """The module whose one operation made `tensor`, if all that reads it is within `read_within`."""
        made = self._makers.get(tensor)
        if made is None or len(self._operations[made.module]) > 1 or made.module in self._borrowed:
            return None
        return made.module if set(made.readers) <= set(read_within.modules()) else None

    def ran_in_float32(self, module: nn.Module) -> bool:
        return any(operation.dtype == torch.float32 for operation in self._operations[module])


def watch_detector(detector: Detector, device: torch.device | str = "cpu") -> Dataflow:
    """Of one pass over a blank image of the least size."""
    blank = torch.zeros(1, detector.stride, detector.stride, 3, dtype=torch.uint8, device=device)
    with torch.no_grad():
        return Dataflow(detector, blank, torch.tensor(1.0, device=device))


def replace_modules(model: nn.Module, replacements: Mapping[nn.Module, nn.Module]) -> None:
    for parent in list(model.modules()):
        for name, child in parent._modules.items():  # named_children would skip a child's second name
            if child is not None and child in replacements:
                parent._modules[name] = replacements[child]
