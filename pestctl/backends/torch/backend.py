"""Runs a Detector for the predictor."""

import copy
import os
from collections.abc import Callable

import torch
from torch import Tensor

from pestctl.backends.torch.capture import CapturedDetector, CudaGraphs
from pestctl.backends.torch.rewrites import optimise
from pestctl.hardware import Hardware
from pestctl.models.detector import Candidates, Detector, StagedDetector
from pestctl.structures import Array

CAPTURE_SWITCH = "PESTCTL_CUDA_GRAPHS"


class TorchBackend:
    """Works on its own copy, so the detector that it was given is left as it was."""

    def __init__(self, detector: Detector, hardware: Hardware) -> None:
        self.hardware, self.device, self.precision = hardware, str(hardware.device), hardware.precision
        self.threads = 1  # one call uses every core
        self.batch_pixels = 2**19 if hardware.device.type == "cpu" else 2**23
        self.detector = copy.deepcopy(detector).eval().requires_grad_(False).to(hardware.device)
        optimise(self.detector, hardware)
        self._detect: Callable[[Tensor, Tensor], Candidates] = self.detector
        is_asked = hardware.device.type == "cuda" and os.environ.get(CAPTURE_SWITCH) == "1"
        if is_asked and isinstance(self.detector, StagedDetector) and type(detector).forward is StagedDetector.forward:
            self._detect = CapturedDetector(self.detector, CudaGraphs())

    def __call__(self, images: Array, floor: float) -> list[Array]:
        device = self.hardware.device
        with torch.inference_mode(), self.hardware.autocast():
            found = self._detect(torch.from_numpy(images).to(device), torch.tensor(floor, device=device))
        return [part.cpu().numpy() for part in found]
