"""Find, name and count crop pests in photos. See `load` and `register`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.1"
__all__ = ["Detections", "PestError", "load", "register"]

if TYPE_CHECKING:
    from pestctl.errors import PestError
    from pestctl.inference.loading import load
    from pestctl.registry import register
    from pestctl.structures import Detections

_HOMES = {"Detections": "structures", "PestError": "errors", "load": "inference.loading", "register": "registry"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pestctl --help` loads neither NumPy nor torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'pestctl' has no attribute {name!r}")
    return getattr(import_module(f"pestctl.{_HOMES[name]}"), name)
