"""A pestctl model against YOLO26 with random weights, file to boxes, at the same input size.

    YOLO_OFFLINE=true unshare -n ultra/bin/python -m tests.benchmarks.yolo26 MODEL

Ultralytics is AGPL and contacts the network by default, so it has an environment of its own, with OpenVINO, and runs
offline.
"""

from contextlib import chdir
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from pestctl import registry
from pestctl.backends.onnx.session import open_session, thread_limit
from pestctl.images import image_size
from pestctl.inference.loading import load
from pestctl.runs import find_model, stored_graph
from tests.benchmarks import harness
from tests.benchmarks.twins import exported


def bare_network(name, width, height, scratch):
    """It reads no file, and so has less to do."""
    import openvino
    from ultralytics import YOLO

    with chdir(scratch):
        file = YOLO(f"{name}.yaml").export(format="onnx", imgsz=(height, width), simplify=False)
        session = open_session(Path(file).read_bytes())
        # OpenVINO computes in bf16 where the processor has it.
        compiled = openvino.Core().compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": thread_limit()})
    pixels = np.random.default_rng(0).random((1, 3, height, width), np.float32)
    return {
        "ONNX Runtime": lambda _: session.run(None, {"images": pixels}),
        "OpenVINO": lambda _: compiled(pixels, share_inputs=True, share_outputs=True),
    }


def peers(name, device, width, height, scratch):
    from ultralytics import YOLO

    model, threads = YOLO(f"{name}.yaml"), torch.get_num_threads()
    bare = bare_network(name, width, height, scratch) if device == "cpu" else {}

    def predict(path):
        return model.predict(path, imgsz=(height, width), device=device, verbose=False)

    predict(np.zeros((height, width, 3), np.uint8))
    torch.set_num_threads(threads)  # Ultralytics sets its own count when it starts
    return {"Ultralytics": predict} | bare


def main():
    parser = harness.parser(__doc__, repeats=5)
    parser.add_argument("model")
    parser.add_argument("--peer", choices=["yolo26n", "yolo26s"], default="yolo26n")
    options = parser.parse_args()
    kinds = {kind: harness.photos(kind, options.count) for kind in options.photos}
    detector, card = harness.detector_and_card(options.model)
    forms = {f"checkpoint, {name}": one for name, one in harness.predictors(detector, card, options).items()}
    if options.model not in registry.MODELS and stored_graph(find_model(options.model)):
        forms["as loaded"] = load(options.model, options.device)
    elif options.device == "cpu":
        forms["exported"] = exported(detector, card)
    ours = {f"{options.model}, {form}": predictor for form, predictor in forms.items()}
    for kind, paths in kinds.items():
        data = card.recipe.data
        size = data.input_size(*image_size(paths[0])) if data.fit == "crops" else (data.size, data.size)
        width, height = (ceil(side / 32) * 32 for side in size)
        with TemporaryDirectory() as scratch:
            harness.confine_ultralytics(scratch)
            title = f"{kind} photos, {options.peer} at {width}x{height}"
            with harness.peers_apart(peers, options.peer, options.device, width, height, Path(scratch)) as others:
                harness.compare(title, ours, others, paths, options.repeats)


if __name__ == "__main__":
    main()
