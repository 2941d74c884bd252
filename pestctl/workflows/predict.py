"""`predict`: find, name and count the pests in photos and folders of photos."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pestctl import __version__, runs
from pestctl.card import SYNTHETIC_NOTICE, read_card
from pestctl.errors import PestError
from pestctl.files import choose_output, write_text
from pestctl.images import ImageError, find_images
from pestctl.inference.loading import load
from pestctl.inference.nms import one_per_insect
from pestctl.inference.predictor import Result, check_threshold
from pestctl.terminal import say, track
from pestctl.workflows import predict_outputs as outputs

DEFAULT_OUT = Path("predictions")


def predict(
    sources: Sequence[str | Path],
    model: str | Path | None = None,
    out: Path | None = None,
    threshold: float | None = None,
    pictures: bool = True,
    crops: bool = False,
    labels: outputs.LabelFormat | None = None,
    device: str = "auto",
    precision: str = "auto",
    overwrite: bool = False,
    list_images: bool = True,
) -> dict[str, Any]:
    """Write the results to `out`. Without `list_images`, no detection is kept in memory and "images" is empty."""
    check_threshold(threshold)
    photos, failures = _find_photos([Path(source) for source in sources])
    out = choose_output(out, DEFAULT_OUT, overwrite)
    model = _newest_real_run() if model is None else model
    predictor = load(model, device, precision)
    classes, notice = predictor.classes, SYNTHETIC_NOTICE if predictor.card.synthetic else None
    threshold = predictor.threshold if threshold is None else threshold
    folders = [outputs.PICTURES] * pictures + [outputs.CROPS] * crops + [outputs.LABELS] * bool(labels)
    outputs.clear_folders(out, folders, photos)
    about = f"Model-labelled by pestctl {__version__}\nModel: {str(model)!r}\nThreshold: {threshold:g}\n{notice or ''}"
    write_text(out / "about.txt", f"{about.rstrip()}\n")

    images, done, totals = [], 0, np.zeros(len(classes), np.int64)
    with ExitStack() as stack:
        writers = [stack.enter_context(outputs.table_writer(out, classes, notice))]
        if pictures or crops:
            writers.append(stack.enter_context(outputs.picture_writer(out, classes, notice, pictures, crops)))
        if labels:
            writers.append(stack.enter_context(outputs.label_writer(out, classes, labels)))
        for result in track(predictor.stream(photos, threshold), len(photos), "Predicting"):
            if isinstance(result, ImageError):
                failures.append(result)
                continue
            result = result._replace(found=one_per_insect(result.found, threshold))
            for write in writers:
                write(result)
            done += 1
            totals += np.bincount(result.found.labels, minlength=len(classes))
            if list_images:
                images.append(_describe(result, classes))
            del result  # or its photo would stay in memory while the next is decoded
    return {
        "model": str(model),
        "threshold": threshold,
        "synthetic": predictor.card.synthetic,
        "notice": notice,
        "out": str(out),
        "photos": done,
        "counts": dict(zip(classes, totals.tolist(), strict=True)),
        "images": images,
        "failed": [{"path": str(failure.path), "error": failure.reason} for failure in failures],
    }


def _find_photos(sources: Sequence[Path]) -> tuple[list[Path], list[ImageError]]:
    """Each photo once, in the order given, and the sources that hold none."""
    is_output = cache(lambda folder: (folder / outputs.MARKER).exists())
    photos: dict[Path, Path] = {}
    failures = []
    for source in sources:
        if source.is_dir():
            below = ((path, path.relative_to(source).parents[:-1]) for path in find_images(source))
            found = [path for path, folders in below if not any(is_output(source / folder) for folder in folders)]
        else:
            found = [source] if source.exists() else []
        if not found:
            failures.append(ImageError(source, "no photos in this folder" if source.is_dir() else "no such file"))
        for path in found:
            photos.setdefault(path.resolve(), path)
    if not photos:
        raise PestError(f"{'; '.join(map(str, failures))}. Give photos, or folders of them.")
    return list(photos.values()), failures


def _newest_real_run() -> Path | None:
    """None when there is no run at all, which `load` explains."""
    finished = runs.finished_runs()
    for run in finished:
        if not read_card(run / runs.BEST).synthetic:
            say(f"Using the newest run that was trained on real photos, {run}")
            return run
    if finished:
        raise PestError(
            f"{finished[0]} was trained on synthetic demo data and knows no real pest. To use it all the same, add "
            f"`--model {finished[0]}`. For real photos, train with `pestctl train --data DIR`, or count insects on "
            "sticky traps with `--model traps`."
        )
    return None


def _describe(result: Result, classes: Sequence[str]) -> dict[str, Any]:
    path, photo, found = result
    rows = zip(found.boxes.astype(float).round(2).tolist(), found.labels, found.scores.tolist(), strict=True)
    return {
        "path": str(path),
        "width": photo.width,
        "height": photo.height,
        "taken": photo.taken.isoformat() if photo.taken else None,
        "detections": [{"box": box, "label": classes[label], "score": score} for box, label, score in rows],
    }
