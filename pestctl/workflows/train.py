"""`train`: a recipe in, a run folder out; or an interrupted run, carried on."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pestctl import outputs, runs
from pestctl.card import Card, TrainingRecord, read_card
from pestctl.checkpoint import Checkpoint, read_checkpoint
from pestctl.data.photo_hashes import PhotoHashes, seen_photos
from pestctl.data.prepare import fingerprint
from pestctl.errors import PestError
from pestctl.escaping import safe_name
from pestctl.evaluation.model import evaluate_model
from pestctl.evaluation.report import write_page
from pestctl.hardware import Hardware, choose_hardware
from pestctl.inference.loading import load
from pestctl.machine import is_out_of_memory
from pestctl.origin import run_recipe, trained_recipe
from pestctl.recipe import Recipe, without_paths
from pestctl.schema import flatten
from pestctl.teaching.in_training import plan_boxed_data, say_what_is_forgotten, with_examples
from pestctl.terminal import say
from pestctl.training import processes
from pestctl.training.learner import Learner
from pestctl.training.loop import RECORD_KEY, Training
from pestctl.training.record import Record
from pestctl.training.run_files import RunFiles
from pestctl.training.setup import OFFICIAL_SUFFIXES, initialise, new_detector, require_weights
from pestctl.training.validation import CHOSEN_ON_VAL
from pestctl.workflows.export import graph_to_keep
from pestctl.yaml_io import dump_yaml, read_yaml

# These may change on resuming. So may the data's places, since its content is compared.
_FREE_KEYS = {"train.export", "train.patience", "train.workers"}


def train(
    recipe: Recipe,
    out: Path | None,
    device: str = "auto",
    precision: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    started: float | None = None,
) -> dict[str, Any]:
    """Under torchrun, only the first process writes, and the others return an empty result."""
    started = started or time.monotonic()
    recipe = recipe.resolved()
    require_weights(recipe)
    with ExitStack() as claims:
        with processes.joined(choose_hardware(device, precision)) as hardware, _memory_advice():
            _require_even_batches(recipe)
            default = runs.RUNS / safe_name(recipe.model.name)
            claim = outputs.claim(runs.COMMAND, out, default, overwrite, resume, resumable=True)
            output = claims.enter_context(claim) if processes.rank() == 0 else None
            run, staged = processes.from_first(_place(output, resume) if output else (Path(), False))
            training = _set_up(RunFiles(run, output, staged), recipe, hardware, resume, started)
            resumed_from = training.record.step
            training.files.offer(runs.RECIPE, trained_recipe(training.card).to_yaml())
            try:
                training.fit()
            finally:
                training.learner.release_process_group()
        return _finish(training, resumed_from) if output else {}


def _place(output: outputs.Output, resume: bool) -> tuple[Path, bool]:
    """The run folder, and whether an earlier run there must stay until the new one has trained."""
    run = output.folder
    if not resume:
        output.require_free(runs.FILES)
        return run, any((run / name).exists() for name in runs.FILES)
    if any(run.glob("[!.]*")) and not (runs.training_folder(run) / runs.RECIPE).is_file():
        raise PestError(f"{run} is not a run: it has no {runs.RECIPE}.")
    return run, runs.training_folder(run) != run


def _require_even_batches(recipe: Recipe) -> None:
    for size in (recipe.train.batch_size, recipe.train.frozen_batch_size):
        if size and size % processes.count():
            raise PestError(f"A batch of {size} cannot be shared by {processes.count()} processes.", usage=True)


def _refuse_changes(run: Path, what: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    keys = sorted(key for key in {*before, *now} - _FREE_KEYS if before.get(key) != now.get(key))
    if keys:
        changes = "".join(f"\n  {key}: {before.get(key)} -> {now.get(key)}" for key in keys)
        raise PestError(f"Cannot resume {run}: the {what} changed.{changes}\nUndo that, or start a run with --weights.")


def _last_checkpoint(run: Path, recipe: Recipe) -> Checkpoint | None:
    """None if the run was stopped before it had saved one."""
    folder = runs.training_folder(run)
    last = read_checkpoint(folder / runs.LAST) if (folder / runs.LAST).is_file() else None
    if last is None and (folder / runs.SUMMARY).is_file():
        raise PestError(f"{run} has finished, and has no {runs.LAST}. To train it further, use --weights.")
    if last or (folder / runs.RECIPE).is_file():
        before = trained_recipe(last.card) if last else run_recipe(folder)
        _refuse_changes(run, "recipe", *(flatten(without_paths(one.model_dump())) for one in (before, recipe)))
    return last


def _as_dumped(recipe_file: Path) -> str:
    """The text that pestctl writes for the file's values: with no comment or layout of the user's."""
    return dump_yaml(read_yaml(recipe_file))


def _seen_by(weights: str | None) -> PhotoHashes:
    path = runs.find_model(weights) if weights else None
    return read_card(path).training.photos if path and path.suffix not in OFFICIAL_SUFFIXES else {}


def _set_up(files: RunFiles, recipe: Recipe, hardware: Hardware, resume: bool, started: float) -> Training:
    run = files.run
    recipe, dataset = plan_boxed_data(recipe, run, hardware, resume)
    last = _last_checkpoint(run, recipe) if resume else None
    detector, prints = new_detector(recipe, dataset), fingerprint(dataset)
    if last:
        record = Record.model_validate_json(last.metadata[RECORD_KEY])
        _refuse_changes(run, "data", last.card.training.fingerprint, prints)
        files.adopt({runs.METRICS: record.to_csv(), runs.RECIPE: _as_dumped(runs.training_folder(run) / runs.RECIPE)})
    else:
        record = Record(pretrained=initialise(detector, recipe.train.weights))
        say_what_is_forgotten(recipe.train.weights, dataset.classes)
    if not record.pretrained and (recipe.train.frozen or not all(p.requires_grad for p in detector.parameters())):
        say("The backbone starts untrained, so none of it is frozen.")
        detector.requires_grad_(True)
    learner = Learner(detector, recipe.train, hardware)
    photos = seen_photos(dataset, last.card.training.photos if last else _seen_by(recipe.train.weights))
    card = Card(
        recipe=recipe.for_inference(),
        classes=dataset.classes,
        stride=detector.stride,
        synthetic=dataset.synthetic,
        training=TrainingRecord(recipe=recipe.model_dump(mode="json"), fingerprint=prints, photos=photos),
    )
    if last:
        learner.restore(last.weights, last.trainer_tensors)
        card = card.model_copy(update=last.card.model_dump(include=set(CHOSEN_ON_VAL)))
    length = f"{recipe.train.minutes:g} minutes" if recipe.train.minutes else f"{recipe.train.epochs} epochs"
    say(
        f"{f'Resuming at step {record.step}:' if last else 'Training'} {recipe.model.name} for {length} on {hardware}, "
        f"in {run}. Photos: {len(dataset.splits['train'])} train, {len(dataset.splits['val'])} val. "
        f"Classes: {len(dataset.classes)}."
    )
    return Training(files, card, dataset, learner, record, started)


def _finish(training: Training, resumed_from: int) -> dict[str, Any]:
    files, run, record, hardware = training.files, training.files.run, training.record, training.learner.hardware
    files.replace_earlier_run()
    if training.train.examples and len(training.card.classes) > 1:
        files.save(runs.BEST, with_examples(run / runs.BEST, training.data, hardware))
    with TemporaryDirectory() as scratch:
        if training.train.export and (graph := graph_to_keep(run / runs.BEST)):
            files.save(*graph)
        best, page = load(run, str(hardware.device), hardware.precision), Path(scratch) / runs.REPORT
        val = write_page(page, evaluate_model(best, training.data, "val"), best, run)
        val |= {"model": str(run / runs.BEST), "report": str(run / runs.REPORT)}
        files.offer(runs.REPORT, page.read_text(encoding="utf-8"))
    summary = {
        "run": str(run),
        "model": training.recipe.model.name,
        "resumed_from": resumed_from,
        "epochs": round(record.seen / training.loader.epoch_size, 1),
        "seconds": training.clock(),
        "images_per_second": record.seen / record.step_seconds,
        "hardware": str(hardware),
        "val": val,
    }
    files.offer(runs.SUMMARY, json.dumps(summary, indent=2, default=str))
    return summary


@contextmanager
def _memory_advice() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise PestError("Out of memory. Lower train.batch_size, or else data.size, with --set.") from error
        raise
