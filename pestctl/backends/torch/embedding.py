"""A checkpoint's crop embedder: stored, rebuilt and run."""

from collections.abc import Mapping

import torch

from pestctl.backends.torch.shortcuts.transformer import for_inference
from pestctl.card import Card, damaged
from pestctl.hardware import Hardware
from pestctl.models.detector import Detector
from pestctl.nn.embedder import Embedder
from pestctl.nn.vit import FrozenViT
from pestctl.structures import Array

PREFIX = "embedder/"


def embedder_tensors(embedder: Embedder) -> dict[str, Array]:
    """In half precision, which halves the file and changes no name."""
    return {PREFIX + name: tensor.half().numpy() for name, tensor in embedder.vit.state_dict().items()}


def stored_embedder(card: Card, detector: Detector, extras: Mapping[str, Array]) -> Embedder:
    assert card.examples
    if card.examples.backbone is None:
        if not isinstance(detector.backbone, FrozenViT):
            raise damaged(card.file, "it has examples and no embedder")
        return Embedder(detector.backbone)
    with torch.random.fork_rng([]):
        vit = FrozenViT(card.examples.backbone)
    own = {
        name.removeprefix(PREFIX): torch.from_numpy(part) for name, part in extras.items() if name.startswith(PREFIX)
    }
    vit.load_state_dict(own)
    return Embedder(vit)


class TorchEmbedder:
    def __init__(self, embedder: Embedder, hardware: Hardware) -> None:
        self._embedder, self._hardware = for_inference(embedder, hardware), hardware

    def __call__(self, crops: Array) -> Array:
        with torch.inference_mode(), self._hardware.autocast():
            return self._embedder(torch.from_numpy(crops).to(self._hardware.device)).cpu().numpy()
