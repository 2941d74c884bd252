"""`export`: a checkpoint in, one checked ONNX file out."""

from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pestctl import outputs, runs
from pestctl.backends import Model, open_model
from pestctl.backends.onnx.model import OnnxModel
from pestctl.card import Card
from pestctl.errors import PestError
from pestctl.evaluation.model import evaluate_model
from pestctl.evaluation.photos import data_for_model
from pestctl.images import read_image, resize
from pestctl.inference.framing import frames
from pestctl.inference.predictor import Predictor
from pestctl.inference.probes import noise, own_photos
from pestctl.machine import missing_packages
from pestctl.sampling import evenly_spaced
from pestctl.structures import Array, DataSet
from pestctl.terminal import say, track

CALIBRATION_PHOTOS = 64
CALIBRATION_PIXELS = 2**25  # fewer photos do when each is large


def export(
    model: str | Path | None = None,
    out: Path | None = None,
    *,
    int8: bool = False,
    max_loss: float = 1,
    data: Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Nothing is written unless the graph agrees with the checkpoint and, in int8, loses at most `max_loss` AP."""
    if missing := missing_packages("torch", "onnx", "onnxruntime"):
        raise PestError(f"Exporting needs packages that are not installed: pip install {' '.join(missing)}")
    from pestctl.backends.onnx.exporting import exported

    if data and not int8:
        raise PestError("--data is for calibrating, so it goes with --int8.", usage=True)
    if out and (out.suffix.lower() != ".onnx" or out.is_dir()):
        raise PestError(f"--out {out} must be a file whose name ends in .onnx.", usage=True)
    source = runs.find_model(model)
    name = source.resolve().parent.name if source.name in (runs.BEST, runs.LAST) else source.stem
    with outputs.claim_file(out, Path(f"{name}{'-int8' * int8}.onnx"), overwrite) as (out, staged):
        original = open_model(source)
        dataset = _calibration_data(original.card, data) if int8 else None
        say(f"Exporting {source.name}")
        graph, checked = exported(original, _second_image(original.card))
        graph, scores = _quantised(graph, dataset, max_loss) if dataset else (graph, {})
        staged.write_bytes(graph.content)
    return {
        "model": str(source),
        "out": str(out),
        "bytes": len(graph.content),
        "precision": graph.details.precision,
        "boxes_checked": checked,
        "synthetic": graph.card.synthetic,
        **scores,
    }


def graph_to_keep(checkpoint: Path) -> tuple[str, bytes] | None:
    """The name and content of a run's graph. The run is whole without it, so a failure costs speed alone."""
    try:
        with TemporaryDirectory() as scratch:
            export(checkpoint, Path(scratch) / "model.onnx")
            return runs.graph_path(checkpoint).name, (Path(scratch) / "model.onnx").read_bytes()
    except Exception as error:  # a plugin can fail in any way
        say(f"The run keeps no ONNX graph, and predicts with its checkpoint. {error}")
        return None


def _second_image(card: Card) -> Array:
    """Upright, where the graph is traced on a wide image; one of the model's own photos if there is one."""
    cells = max(card.recipe.data.size // card.stride, 3)
    width, height = (cells - 1) * card.stride, cells * card.stride
    photos = own_photos(card, 1)
    return np.array(resize(read_image(photos[0]).pixels, width, height)) if photos else noise(width, height)


def _calibration_data(card: Card, data: Path | None) -> DataSet:
    dataset, *_ = data_for_model(card, data)
    if not all(any(len(sample.labels) for sample in dataset.splits.get(split, [])) for split in ("train", "val")):
        raise PestError(f"{dataset.root}: --int8 needs labelled train photos to calibrate on and val photos to score.")
    return dataset


def _val_ap(model: Model, dataset: DataSet) -> float:
    return evaluate_model(Predictor.of(model), dataset, "val").result["ap"]


def _quantised(graph: OnnxModel, dataset: DataSet, max_loss: float) -> tuple[OnnxModel, dict[str, float]]:
    from pestctl.backends.onnx.quantising import quantised

    settings, train = graph.card.recipe.data, dataset.splits["train"]
    affordable = CALIBRATION_PIXELS // prod(settings.input_size(train[0].width, train[0].height))
    samples = evenly_spaced(train, min(CALIBRATION_PHOTOS, max(affordable, 1)))
    photos = (read_image(sample.path, settings.least_scale) for sample in track(samples, len(samples), "Calibrating"))
    small = quantised(graph, (frame.pixels for photo in photos for frame in frames(photo, settings, graph.card.stride)))
    before, after = _val_ap(graph, dataset), _val_ap(small, dataset)
    if before - after > max_loss:
        raise PestError(
            f"int8 takes AP on val from {before:.1f} to {after:.1f}, a loss of more than {max_loss:g}; nothing was "
            "written. Export without --int8, or accept the loss with a larger --max-loss."
        )
    return small, {"ap_before": before, "ap_after": after}
