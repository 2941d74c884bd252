"""From a MODEL argument to a ready predictor. The back end is chosen by the file's name."""

from importlib.util import find_spec
from pathlib import Path

from pestctl.errors import PestError
from pestctl.inference.predictor import Predictor
from pestctl.runs import find_model


def is_exported(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def require_onnx(*packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise PestError(f'ONNX files need {" and ".join(missing)}. Install the extra: pip install "pestctl[onnx]"')


def require_torch(model: str | Path) -> None:
    if find_spec("torch") is None:
        raise PestError(f"{model} needs PyTorch, which is not installed. Use a file written by `pestctl export`.")


def load(model: str | Path | None = None, device: str = "auto", precision: str = "auto") -> Predictor:
    """Load a run folder, a checkpoint, an exported file or bundled weights; by default, the newest run."""
    path = find_model(model)
    if is_exported(path):
        from pestctl.inference.onnx_backend import OnnxBackend

        backend = OnnxBackend(path, device, precision)
        return Predictor(backend, backend.card)

    require_torch(path)
    from pestctl.checkpoint import load_detector
    from pestctl.inference.hardware import choose_hardware
    from pestctl.inference.torch_backend import TorchBackend

    detector, card = load_detector(path)
    return Predictor(TorchBackend(detector, choose_hardware(device, precision)), card)
