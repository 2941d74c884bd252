"""Check every registry model on a GPU, then time sparse heads against dense ones at batch 1 and 32.

    python -m tests.benchmarks.cuda_check [NAME]...
    python -m tests.benchmarks.cuda_check --device cpu    # tiny models and batches, to try the script itself

Weights are random and masks are set to 10%. It needs no data and no network. The exit status is 1 if a check failed.
"""

import argparse
import sys
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pestctl import registry
from pestctl.backends.torch.backend import TorchBackend
from pestctl.backends.torch.sparsity import assume_ratio
from pestctl.card import Card
from pestctl.hardware import choose_hardware
from pestctl.inference.measuring import median_seconds
from pestctl.inference.predictor import Predictor
from pestctl.inference.probes import noise
from pestctl.models.detector import Batch
from pestctl.nn.sparse.head import SparseHead
from pestctl.recipe import Recipe
from tests.benchmarks.harness import captured_backend
from tests.tiny import tiny_options

CLASSES = 102
MOST_SYNCS = 4  # in one loss: a sparse head lists the active rows and the halo of two towers


def build(name, device):
    torch.manual_seed(0)
    options = tiny_options(name) if device == "cpu" else {}
    with torch.device(device):  # drawing the weights there is much quicker
        return registry.build(name, CLASSES, options).to(device)


def images_for(detector, count, size):
    side = size // detector.stride * detector.stride
    return np.stack([np.roll(noise(side, side), 17 * index, 0) for index in range(count)])


def host_syncs(call, device):
    """The result of `call`, and how often each source line made the host wait for the GPU."""
    if device == "cpu":
        return call(), Counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            result = call()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits = [warning for warning in caught if "called a synchronizing" in str(warning.message)]
    return result, Counter(f"{Path(warning.filename).name}:{warning.lineno}" for warning in waits)


def check_training(detector, name, device, size):
    hardware = choose_hardware(device, "bf16")
    boxes = torch.tensor([[[0.1, 0.2, 0.6, 0.7], [0.7, 0.7, 0.8, 0.8]]]).repeat(4, 1, 1) * size
    labels = torch.tensor([[0, 1], [2, -1], [-1, -1], [5, 5]])
    images = torch.from_numpy(images_for(detector, 4, size))
    batch = Batch(images, boxes * (labels >= 0)[..., None], labels).to(hardware.device)
    with hardware.autocast():
        terms, syncs = host_syncs(partial(detector.train().loss, batch), device)
    sum(terms.values()).backward()
    assert all(term.isfinite() for term in terms.values()), terms
    gradients = [parameter.grad for parameter in detector.parameters() if parameter.grad is not None]
    assert torch.nn.utils.get_total_norm(gradients).isfinite(), "a gradient is not finite"
    torch.optim.SGD(detector.parameters(), 1e-6).step()
    detector.zero_grad()
    assert syncs.total() <= MOST_SYNCS, f"host syncs in the loss: {dict(syncs)}"
    return f"{syncs.total()} host syncs {dict(syncs) or ''}".rstrip()


@torch.no_grad()
def check_sparse(detector, name, device, size):
    head = getattr(detector.eval(), "head", None)
    if not isinstance(head, SparseHead):
        return "no masks"
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # matrix products are without it by default
        levels, grid = detector.pyramid(torch.from_numpy(images_for(detector, 2, size)).to(device))
        for ratio in (None, 0.0, 0.1, 1.0):
            if ratio is not None:
                assume_ratio(head, ratio)
            computed, masked = head.compute(head(levels, grid), grid), head.maps(levels, grid)
            expected = [part[computed.images, computed.positions] for part in masked[:2]]
            torch.testing.assert_close(list(computed[2:4]), expected, atol=1e-3, rtol=1e-3)
    return "sparse equals masked"


def check_predictor(detector, name, device, size):
    """The fused model finds the plain one's best scores, and the predictor runs at the default precision."""
    images = images_for(detector.eval(), 1, size)
    assume_ratio(detector, 0.1)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        plain = detector(torch.from_numpy(images).to(device), torch.tensor(1e-5, device=device)).scores.cpu().numpy()
        fused = TorchBackend(detector, choose_hardware(device, "fp32"))(images, 1e-5)[1]
    np.testing.assert_allclose(np.sort(fused)[-20:], np.sort(plain)[-20:], atol=1e-3)
    recipe = Recipe(model={"name": name}, data={"size": size})
    card = Card(recipe=recipe, classes=tuple(map(str, range(CLASSES))), stride=detector.stride)
    predictor = Predictor(TorchBackend(detector, choose_hardware(device)), card)
    found = predictor(images[0], threshold=float(np.sort(plain)[-100:][0]) * 0.9)
    assert len(found) and np.isfinite(found.boxes).all(), "no finite boxes"
    return f"predicts in {predictor.backend.precision}"


def check_capture(detector, name, device, size):
    """Other photos and shapes, in turns, so that a graph that kept its first input or lost its memory shows."""
    if device == "cpu":
        return "no capture"
    hardware = choose_hardware(device, "fp32")
    plain, captured = TorchBackend(detector, hardware), captured_backend(detector, hardware)
    for turn in range(12):
        images = np.roll(images_for(detector, 1 + turn % 2, size), 9 * turn, 2)
        expected, found = (np.sort(backend(images, 1e-5)[1])[-20:] for backend in (plain, captured))
        np.testing.assert_allclose(found, expected, atol=1e-3)
    return "captured equals plain"


def time_heads(name, device, size, batches):
    """Milliseconds an image, from pixels in host memory to candidates there."""
    hardware = choose_hardware(device)
    dense, sparse = build(name.removesuffix("-ascbf"), device), build(name, device)
    assume_ratio(sparse, 0.1)
    backends = {"dense": TorchBackend(dense, hardware), "sparse": TorchBackend(sparse, hardware)}
    if device == "cuda":
        backends["dense captured"], backends["sparse captured"] = (
            captured_backend(one, hardware) for one in (dense, sparse)
        )
    for count in batches:
        images, cells = images_for(dense, count, size), []
        for label, backend in backends.items():
            for _ in range(10):
                backend(images, 0.5)
            cells.append(f"{label} {1000 * median_seconds(partial(backend, images, 0.5), 0.25) / count:.2f}")
        print(f"{name}, {size} px, {hardware.precision}, batch {count}, ms an image: {', '.join(cells)}", flush=True)


def attempt(failures, label, call):
    try:
        return call()
    except Exception:
        failures.append(label)
        print(f"{label} FAILED\n{traceback.format_exc(-4)[-900:]}", flush=True)
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(registry.MODELS))
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    arguments = parser.parse_args()
    device, failures = arguments.device, []
    checked_size, timed_size, batches = (128, 64, (1, 2)) if device == "cpu" else (256, 640, (1, 32))
    print(f"torch {torch.__version__} on {'the CPU' if device == 'cpu' else torch.cuda.get_device_name()}")
    for name in arguments.names:
        if detector := attempt(failures, f"{name} build", partial(build, name, device)):
            outcomes = [
                attempt(failures, f"{name} {check.__name__}", partial(check, detector, name, device, checked_size))
                for check in (check_training, check_sparse, check_predictor, check_capture)
            ]
            print(f"{name}: {'; '.join(outcome or 'FAILED' for outcome in outcomes)}", flush=True)
    for name in arguments.names:
        if name.endswith("-ascbf"):
            attempt(failures, f"{name} timing", partial(time_heads, name, device, timed_size, batches))
    print(f"Failed: {', '.join(failures)}" if failures else "Every check passed.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
