"""What the benchmarks share: real photos, pestctl's models, and timing in turns."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import NamedTuple
from unittest.mock import patch

import torch

from pestctl import registry
from pestctl.backends.torch.backend import CAPTURE_SWITCH, TorchBackend
from pestctl.backends.torch.shortcuts.class_window import WindowedClassBranch
from pestctl.backends.torch.sparsity import assume_ratio
from pestctl.checkpoint import load_detector
from pestctl.hardware import choose_hardware
from pestctl.inference.predictor import Predictor
from pestctl.machine import keep_freed_memory
from pestctl.photo_files import find_images
from pestctl.runs import find_model
from pestctl.sampling import evenly_spaced
from pestctl.workflows.profile import ASSUMED_PERCENT, PAPERS_CLASSES, untrained

FOLDERS = {"rice": "ip102-rice", "traps": "sticky-traps/valid"}  # small photos, and large ones
SETTLE_SECONDS = 0.1  # idle OpenMP threads spin for a while, and would take a core from whoever is next


def parser(description, repeats=3, count=3):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", nargs="+", choices=FOLDERS, default=list(FOLDERS))
    parser.add_argument("--count", type=int, default=count, help="photos of each kind")
    parser.add_argument("--repeats", type=int, default=repeats)
    parser.add_argument("--no-skips", action="store_true", help="run every branch, whatever the scores")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    keep_freed_memory()  # as the commands do
    return parser


def data_folder():
    if "PESTCTL_DATA" not in os.environ:
        print("Skipped: PESTCTL_DATA is not set.")
        raise SystemExit
    return Path(os.environ["PESTCTL_DATA"])


def confine_ultralytics(scratch):
    """Before it is imported. It contacts the network and installs packages by default."""
    if os.environ.get("YOLO_OFFLINE") != "true":
        raise SystemExit("Set YOLO_OFFLINE=true, and run this under `unshare -n`.")
    os.environ.update(YOLO_CONFIG_DIR=str(scratch), YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")


def photos(kind, count):
    """Of the rice photos, those of the official test split, which no model has learnt from."""
    folder = data_folder() / FOLDERS[kind]
    paths = find_images(folder)
    if listing := next(folder.rglob("test.txt"), None):
        held_out = set(listing.read_text().split())
        paths = [path for path in paths if path.stem in held_out]
    return evenly_spaced(paths, count)


def precisions(device="cpu"):
    """The device's default, then fp32, which the peers use; once only if they are the same."""
    return list(dict.fromkeys([choose_hardware(device).precision, "fp32"]))


def captured_backend(detector, hardware):
    with patch.dict(os.environ, {CAPTURE_SWITCH: "1"}):
        return TorchBackend(detector, hardware)


def detector_and_card(model):
    if model not in registry.MODELS:
        return load_detector(find_model(model))
    built = untrained(model, PAPERS_CLASSES)
    detector, card = built.detector(), built.card
    masks = f", masks set to {ASSUMED_PERCENT:g}%" if assume_ratio(detector, ASSUMED_PERCENT / 100) else ""
    print(f"{model}: random weights{masks}")
    return detector.eval(), card


def predictors(detector, card, options):
    device, no_skips = options.device, options.no_skips
    backends = {name: TorchBackend(detector, choose_hardware(device, name)) for name in precisions(device)}
    if device == "cuda":
        backends["captured"] = captured_backend(detector, choose_hardware(device))
    for backend in backends.values():
        if no_skips and isinstance(head := getattr(backend.detector, "head", None), WindowedClassBranch):
            backend.detector.head = head.head
    return {precision: Predictor(backend, card) for precision, backend in backends.items()}


def _seconds(call, inputs):
    """For each input, on average."""
    sleep(SETTLE_SECONDS)
    started = perf_counter()
    for item in inputs:
        call(item)
    return (perf_counter() - started) / len(inputs)


_BUILT = {}  # in the peers' process


def _build(build, arguments):
    _BUILT.update(build(*arguments))
    return list(_BUILT)


def _peer_seconds(name, inputs):
    return _seconds(_BUILT[name], inputs)


class Peer(NamedTuple):
    process: ProcessPoolExecutor
    name: str

    def seconds(self, inputs):
        return self.process.submit(_peer_seconds, self.name, inputs).result()


@contextmanager
def peers_apart(build, *arguments):
    """The calls that `build` names, made and timed in another process, so that pestctl's allocator settings are not
    theirs too."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield {name: Peer(process, name) for name in process.submit(_build, build, arguments).result()}


def in_turns(calls, inputs, repeats, warm_ups=1):
    """Seconds an input for each of `calls`, by name: the median of `repeats` turns.

    A turn goes once through all the inputs, as through a folder, so no side gains from seeing one shape repeatedly.
    """
    times = {name: [] for name in calls}
    for _ in range(warm_ups + repeats):
        for name, call in calls.items():
            times[name].append(call.seconds(inputs) if isinstance(call, Peer) else _seconds(call, inputs))
    return {name: median(turns[warm_ups:]) for name, turns in times.items()}


def compare(title, ours, peers, inputs, repeats, warm_ups=1):
    """Print each median, and how many times as fast as each of `peers` each of `ours` is."""
    seconds = in_turns(ours | peers, inputs, repeats, warm_ups)
    print(f"{title} ({torch.get_num_threads()} threads)")
    for name, taken in seconds.items():
        ratios = [f"{seconds[peer] / taken:.2f}x {peer}" for peer in peers if name in ours]
        print(f"  {name:<44}{1000 * taken:9.1f} ms  {'; '.join(ratios)}".rstrip(), flush=True)
