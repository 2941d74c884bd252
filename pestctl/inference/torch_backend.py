"""Runs a Detector for the predictor."""

import copy

import torch

from pestctl.inference.hardware import Hardware
from pestctl.models.detector import Detector
from pestctl.structures import Array


class TorchBackend:
    """Works on its own copy, so the detector that it was given is left as it was."""

    def __init__(self, detector: Detector, hardware: Hardware, force_sparse: bool = False) -> None:
        self.hardware, self.precision = hardware, hardware.precision
        self.batch_pixels = 2**19 if hardware.device.type == "cpu" else 2**23
        self.detector = copy.deepcopy(detector).eval().requires_grad_(False)
        self.detector.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, images: Array, floor: float) -> list[Array]:
        device = self.hardware.device
        with torch.inference_mode(), self.hardware.autocast():
            found = self.detector(torch.from_numpy(images).to(device), torch.tensor(floor, device=device))
        return [part.cpu().numpy() for part in found]
