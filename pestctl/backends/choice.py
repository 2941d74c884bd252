"""Whether a checkpoint, or the graph that is kept beside it, does the work sooner.

ONNX Runtime starts seconds sooner than torch, has less overhead for each layer, and is no slower in fp32. torch wins
only on heavy work, in bf16 or on a GPU. Work is reckoned as the model's weights times the pixels of its input.
"""

from math import inf
from pathlib import Path

from pestctl.backends import CHECKPOINT, GRAPH
from pestctl.card import read_card
from pestctl.machine import may_have_accelerator
from pestctl.runs import stored_graph

LIGHT_PHOTO = 3e11  # about 20 ms on one core; below it, overheads outweigh the arithmetic
WORTH_STARTING_TORCH = 1e14  # about 70 photos of a trap, or 7 for RetinaNet at the paper's size
WHOLE_PHOTO_PIXELS = 3e6  # typical of a model that sees all of a large photo, if its card does not say


def faster_file(checkpoint: Path, device: str, precision: str, photos: int | None) -> Path:
    """`photos` is how many there are to do; None stands for many."""
    can_run = device in ("auto", "cpu") and precision in ("auto", "fp32") and GRAPH.is_installed()
    graph = stored_graph(checkpoint) if can_run else None
    if graph is None or (CHECKPOINT.is_installed() and _torch_wins(checkpoint, device, precision, photos)):
        return checkpoint
    return graph


def _torch_wins(checkpoint: Path, device: str, precision: str, photos: int | None) -> bool:
    card = read_card(checkpoint)
    data, embedder_bytes = card.recipe.data, 2 * card.examples.params if card.examples else 0
    whole_photo = max(data.photo_pixels or [WHOLE_PHOTO_PIXELS])
    work = (checkpoint.stat().st_size - embedder_bytes) / 4 * (whole_photo if data.fit == "crops" else data.size**2)
    is_heavy = work > LIGHT_PHOTO and work * (inf if photos is None else photos) > WORTH_STARTING_TORCH
    if not is_heavy or (device, precision) == ("cpu", "fp32") or not may_have_accelerator():
        return False
    from pestctl.hardware import choose_hardware

    hardware = choose_hardware(device, precision)
    return hardware.device.type != "cpu" or hardware.precision != "fp32"
