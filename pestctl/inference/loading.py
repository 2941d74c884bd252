"""From a MODEL argument to a ready predictor. The back end is chosen by the file's name."""

from pathlib import Path

from pestctl.inference.predictor import Predictor
from pestctl.runs import find_model


def load(model: str | Path | None = None, device: str = "auto", precision: str = "auto") -> Predictor:
    """Load a run folder, a checkpoint, an exported file or bundled weights; by default, the newest run."""
    path = find_model(model)
    from pestctl.checkpoint import load_detector
    from pestctl.inference.hardware import choose_hardware
    from pestctl.inference.torch_backend import TorchBackend

    detector, card = load_detector(path)
    return Predictor(TorchBackend(detector, choose_hardware(device, precision)), card)
