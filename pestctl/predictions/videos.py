"""What `predict` makes of videos: tracks.csv, individuals.csv and an annotated copy of each."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from math import inf
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from pestctl.escaping import spreadsheet_text
from pestctl.images import ImageError, Photo
from pestctl.inference.matching import WEAK_SCORE, weak_boxes
from pestctl.inference.predictor import Predictor
from pestctl.inference.scaling import ScaledPhoto
from pestctl.inference.tracking import Tracker
from pestctl.inference.video import Video
from pestctl.outputs import Output
from pestctl.predictions.annotated_video import SIGHTING, write_annotated
from pestctl.predictions.pictures import PICTURES
from pestctl.predictions.tables import table
from pestctl.prefetch import iterate_ahead
from pestctl.structures import Array
from pestctl.terminal import track

TRACKS, INDIVIDUALS = "tracks.csv", "individuals.csv"
FRAMES_AHEAD = 2
SCALE_SECONDS = 1  # for which a chosen scale is kept: choosing can cost more than detecting


class Tracks:
    """A video's individuals, numbered from 1. Their boxes wait in `spool`, since names are known only at the end."""

    def __init__(self, video: Video, predictor: Predictor, threshold: float | None, spool: IO[bytes]) -> None:
        self._spool, self.frames_read = spool, 0
        tracker, times = Tracker(), deque[tuple[int, float]]()
        least = predictor.threshold if threshold is None else threshold

        def photos() -> Iterator[Photo]:
            scale, chosen_at = None, -inf
            for number, seconds, pixels in iterate_ahead(iter(video), FRAMES_AHEAD):
                times.append((number, seconds))
                photo = Photo(pixels, pixels.shape[1], pixels.shape[0])
                if seconds - chosen_at >= SCALE_SECONDS > 2 * (video.every or 0):
                    scale, chosen_at = predictor.lasting_scale(photo), seconds
                yield photo if scale is None else ScaledPhoto(pixels, photo.width, photo.height, scale=scale)

        expected = video.stated_length / max(1, (video.every or 0) * video.rate)
        results = predictor.stream(photos(), threshold, least * WEAK_SCORE, doubts=False)
        for result in track(results, round(expected), video.path.name):
            if isinstance(result, ImageError):
                raise ImageError(video.path, result.reason)
            number, seconds = times.popleft()
            seen = tracker.update(seconds, result.found, weak_boxes(result.found, result.per_class, least))
            spool.write(np.array([(number, seconds, *one) for one in seen], SIGHTING).tobytes())
            self.frames_read += 1
        labels = tracker.individuals()
        self._ids = {number: position for position, number in enumerate(labels, 1)}
        self.labels = {self._ids[number]: label for number, label in labels.items()}

    def __iter__(self) -> Iterator[Array]:
        """The sightings [N] of each frame that has any, by id."""
        for _, of_frame in groupby(self._sightings(), lambda sighting: sighting[0]):
            yield np.array(sorted(of_frame, key=lambda sighting: sighting[2]), SIGHTING)

    def _sightings(self) -> Iterator[tuple[Any, ...]]:
        self._spool.seek(0)
        while chunk := self._spool.read(4096 * SIGHTING.itemsize):
            for frame, seconds, number, box, score in np.frombuffer(chunk, SIGHTING).tolist():
                if number in self._ids:
                    yield frame, seconds, self._ids[number], box, score


def predict_videos(
    output: Output,
    names: Mapping[Path, str],
    predictor: Predictor,
    notice: str | None,
    *,
    threshold: float | None,
    every: float | None,
    pictures: bool,
    list_boxes: bool,
) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """The videos and the failures, as `--json` lists them. `names` says what each annotated copy is called."""
    videos, failed, classes = [], [], predictor.classes
    columns = ["video", "frame", "seconds", "id", "species", "score", "x1", "y1", "x2", "y2"]
    with ExitStack() as tables:
        if names:
            add_box = tables.enter_context(table(output.stage(TRACKS), columns, notice))
            headers = ["video", "species", "individuals", "most_at_once", "picture"]
            add_count = tables.enter_context(table(output.stage(INDIVIDUALS), headers, notice))
        for path, name in names.items():
            picture = f"{PICTURES}/{name}.mp4" if pictures else None
            with TemporaryFile(dir=output.staging) as spool:
                try:
                    video = Video(path, every)
                    tracks = Tracks(video, predictor, threshold, spool)
                    if picture:
                        write_annotated(output.stage(picture), video, tracks, tracks.labels, classes, notice)
                except ImageError as error:
                    failed.append({"path": str(path), "error": error.reason})
                    continue
                described, at_once = _write_tracks(add_box, path, tracks, classes, list_boxes)
            counts = Counter(classes[label] for label in tracks.labels.values())
            for species in classes:
                add_count(*map(spreadsheet_text, (str(path), species)), counts[species], at_once[species], picture)
            videos.append(
                {"path": str(path), "frames": video.length, "frames_read": tracks.frames_read, "fps": video.rate}
                | {"picture": picture, "individuals": {name: counts[name] for name in classes}, "tracks": described}
            )
    return videos, failed


def _write_tracks(
    add: Any, path: Path, tracks: Tracks, classes: Sequence[str], list_boxes: bool
) -> tuple[list[dict[str, Any]], Counter[str]]:
    """Returns the tracks, and the most of each species that one frame shows."""
    described: dict[int, dict[str, Any]] = {
        number: {"id": number, "label": classes[label], "boxes": []} for number, label in tracks.labels.items()
    }
    at_once, video = Counter[str](), spreadsheet_text(str(path))
    for sightings in tracks:
        at_once |= Counter(described[number]["label"] for number in sightings["id"].tolist())
        for frame, seconds, number, box, score in sightings.tolist():
            species, corners = spreadsheet_text(described[number]["label"]), [round(value, 1) for value in box.tolist()]
            add(video, frame, f"{seconds:.3f}", number, species, f"{score:.4f}", *corners)
            if list_boxes:
                described[number]["boxes"].append({"frame": frame, "box": corners, "score": score})
    return list(described.values()), at_once
