"""A model with its optimiser and its exponential moving average (EMA): single steps, and what resuming needs."""

import copy
import gc
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from timm.layers import convert_sync_batchnorm
from torch import Tensor, nn

from pestctl.errors import PestError
from pestctl.hardware import Hardware
from pestctl.models.detector import Batch, Detector
from pestctl.nn.losses import figures_of
from pestctl.recipe import TrainSettings
from pestctl.training import processes
from pestctl.training.bank import Replay
from pestctl.training.convolutions import reroute_convolutions


class _Loss(nn.Module):
    """DistributedDataParallel exchanges gradients only for what goes through `forward`."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, batch: Batch, features: tuple[Tensor, ...]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        terms = self.detector.replayed_loss(features, batch) if features else self.detector.loss(batch)
        return dict(terms), figures_of(terms)


class _Unread(NamedTuple):
    """What a step has left on the device."""

    number: int
    lr: float
    terms: list[str]
    figures: list[str]
    values: Tensor  # the gradient's norm, the terms, then the figures


def _make_optimizer(detector: Detector, train: TrainSettings) -> torch.optim.Optimizer:
    in_backbone = set(detector.backbone.parameters())
    kinds = defaultdict(list)
    for parameter in detector.parameters():
        if parameter.requires_grad:
            kinds[parameter in in_backbone, parameter.ndim > 1].append(parameter)
    groups = [
        {"params": members, "gain": train.backbone_lr if backbone else 1, "weight_decay": train.weight_decay * decays}
        for (backbone, decays), members in kinds.items()
    ]
    if train.optimizer == "adamw":
        return torch.optim.AdamW(groups, train.lr, (train.momentum, 0.999), fused=True)
    return torch.optim.SGD(groups, train.lr, train.momentum, nesterov=train.optimizer == "nesterov", foreach=True)


class Learner:
    def __init__(self, detector: Detector, train: TrainSettings, hardware: Hardware) -> None:
        self.train, self.hardware = train, hardware
        self.detector = detector.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.ema = copy.deepcopy(detector).eval().requires_grad_(False)
        reroute_convolutions(self.detector, hardware)
        if processes.count() > 1 and hardware.device.type == "cuda":  # torch has SyncBatchNorm for GPUs only
            convert_sync_batchnorm(self.detector)
        self.optimizer = _make_optimizer(detector, train)
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == "fp16")
        self._freezable = [parameter for parameter in detector.backbone.parameters() if parameter.requires_grad]
        fixed = {name for name, parameter in detector.named_parameters() if not parameter.requires_grad}
        live, averaged = detector.state_dict(), self.ema.state_dict()
        self._moving = [name for name, tensor in live.items() if tensor.is_floating_point() and name not in fixed]
        self._live, self._averaged = [live[name] for name in self._moving], [averaged[name] for name in self._moving]
        self._frozen: bool | None = None
        self._unread: list[_Unread] = []

    def _set_frozen(self, frozen: bool) -> None:
        for parameter in self._freezable:
            parameter.requires_grad_(not frozen)
        self._frozen = frozen
        self._loss: nn.Module = _Loss(self.detector).train()
        if processes.count() > 1:  # wrapped anew, since it lists the trainable parameters once
            self._loss = nn.parallel.DistributedDataParallel(self._loss, find_unused_parameters=True)

    def release_process_group(self) -> None:
        """Were the wrapper its last owner, Gloo would wait, holding the GIL, for a thread that needs the GIL."""
        self._loss, self._frozen = _Loss(self.detector), None
        if processes.count() > 1:
            gc.collect()

    def step(self, batch: Batch | Replay, number: int, lr: float, frozen: bool) -> None:
        """Take training step `number`, without waiting for the device."""
        batch, features = batch if isinstance(batch, Replay) else (batch, ())
        if frozen != self._frozen:
            self._set_frozen(frozen)
        _seed(hash((self.train.seed, number, processes.rank())), self.hardware.device)
        for group in self.optimizer.param_groups:
            group["lr"] = lr * group["gain"]
        self.optimizer.zero_grad()
        with self.hardware.autocast():
            terms, figures = self._loss(batch.to(self.hardware.device), features)
        losses = torch.stack([term.float() for term in terms.values()])
        self.scaler.scale(losses.sum()).backward()
        self.scaler.unscale_(self.optimizer)
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        norm = nn.utils.clip_grad_norm_(parameters, self.train.clip or math.inf)
        values = torch.stack([norm, *losses.detach(), *figures.values()]).detach()
        self._unread.append(_Unread(number, lr, list(terms), list(figures), values))
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self._update_ema(number + 1)

    def read_figures(self) -> list[dict[str, float]]:
        """For each step since the last call: its rate, its loss, the terms of that, and the detector's own figures."""
        steps, self._unread, logged = self._unread, [], []
        for step in steps:
            gradient, *values = step.values.tolist()
            terms = dict(zip(step.terms, values, strict=False))
            # In fp16 the scaler expects overflowing gradients, and skips those steps.
            _require_finite(terms if self.scaler.is_enabled() else terms | {"gradient of the": gradient}, step.number)
            losses = {"loss": sum(terms.values())} | {f"loss_{name}": value for name, value in terms.items()}
            logged.append({"lr": step.lr} | losses | dict(zip(step.figures, values[len(terms) :], strict=True)))
        return logged

    def _update_ema(self, steps: int) -> None:
        decay = self.train.ema * (1 - math.exp(-5 * steps * (1 - self.train.ema)))  # 0.9999 ramps over 2,000 steps
        torch._foreach_lerp_(self._averaged, self._live, 1 - decay)

    def state(self) -> dict[str, Tensor]:
        """With the EMA's weights, which a checkpoint holds anyway, this restores the learner."""
        tensors = {f"live/{name}": tensor for name, tensor in zip(self._moving, self._live, strict=True)}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in moments.items()}
        return tensors | {f"scaler/{name}": torch.tensor(value) for name, value in self.scaler.state_dict().items()}

    def restore(self, ema: Mapping[str, Tensor], state: Mapping[str, Tensor]) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in state.items():
            part, _, name = key.partition("/")
            parts[part][name] = tensor
        self.ema.load_state_dict(ema)
        self.detector.load_state_dict({**ema, **parts["live"]})
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in parts["optimizer"].items():
            index, name = key.split("/")
            # The fused optimiser walks memory in order, so a moment must be laid out like its parameter.
            moments[int(index)][name] = (
                torch.empty_like(parameters[int(index)]).copy_(tensor) if tensor.ndim else tensor
            )
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        if parts["scaler"]:
            self.scaler.load_state_dict({name: tensor.item() for name, tensor in parts["scaler"].items()})


def _seed(seed: int, device: torch.device) -> None:
    """Mask noise and dropout depend on the step alone, so no generator state needs saving."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.get_device_module(device).manual_seed(seed)


def _require_finite(figures: Mapping[str, float], step: int) -> None:
    for name, value in figures.items():
        if not math.isfinite(value):
            raise PestError(
                f"The {name} loss became {value} at step {step}. The last good checkpoint is kept. "
                "Start again with a lower train.lr, or with --precision fp32."
            )
