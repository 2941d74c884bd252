"""The training loop: steps, validations and checkpoints, by epochs or by the clock."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil, inf, nan

import torch

from pestctl import runs
from pestctl.card import Card
from pestctl.checkpoint import TRAINER_PREFIX, checkpoint_bytes
from pestctl.errors import StoppedError
from pestctl.machine import usable_cores
from pestctl.models.detector import Batch
from pestctl.origin import trained_recipe
from pestctl.prefetch import prefetch
from pestctl.structures import DataSet
from pestctl.terminal import progress, say
from pestctl.training import processes
from pestctl.training.bank import FeatureBank, Replay
from pestctl.training.learner import Learner
from pestctl.training.loader import BatchSpec, Loader, batch_specs
from pestctl.training.pace import Pace
from pestctl.training.record import Record
from pestctl.training.run_files import RunFiles
from pestctl.training.schedule import learning_rate
from pestctl.training.validation import CHOSEN_ON_VAL, validate

RECORD_KEY = "record"
SECONDS_BETWEEN_SAVES = 60
LEAST_ROWS = 20  # in metrics.csv: one an epoch, or this many if that is more
BANK_SHARE = 0.5  # of a timed run, at most
SECONDS_BETWEEN_READINGS = 1  # of the losses, each of which makes the host wait for a GPU
MOST_WORKERS = 16


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM let the current step finish; a second one acts at once."""
    asked = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []

    def ask(number: int, _: object) -> None:
        asked.set()
        signal.signal(number, before[number])

    before = {int(number): signal.signal(number, ask) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Training:
    """`started` is the time.monotonic() from which a new run's minutes count."""

    def __init__(
        self, files: RunFiles, card: Card, data: DataSet, learner: Learner, record: Record, started: float
    ) -> None:
        self.files, self.card, self.data, self.learner, self.record = files, card, data, learner, record
        self.recipe = trained_recipe(card).changed({} if record.pretrained else {"train.frozen": 0})
        self.train = self.recipe.train
        self.loader = Loader(data.splits["train"], self.recipe, card.stride)
        self._origin = started
        self.pace = Pace(self.train, record, self.loader.epoch_size, len(data.splits["val"]))
        self._loss, self._read_at = nan, -inf

    def fit(self) -> None:
        record = self.record
        batches = self._batches() if record.done < 1 else iter(())
        if record.step:  # setting up again is not charged to the run
            self._origin = time.monotonic() - record.seconds
        record.seconds = saved = self.clock()
        with _stop_requests() as stop, progress("Training") as update:
            while record.done < 1:
                stopping = self._step(batches, stop)
                update(record.done, f"epoch {record.seen / self.loader.epoch_size:.1f}, loss {self._loss:.3f}")
                if stopping or record.done >= 1 or record.seconds - saved > SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved = record.seconds
                if stopping:
                    break
        # A request during the last validation counts too, or a study would go on to its next run.
        if any(processes.greatest(stop.is_set())):
            raise StoppedError(
                f"Stopped at step {record.step}. Go on with: pestctl train --resume --out {self.files.run}"
            )

    def clock(self) -> float:
        return time.monotonic() - self._origin

    def _workers(self) -> int:
        cores = usable_cores() // processes.count()
        automatic = cores // 6 if self.learner.hardware.device.type == "cpu" else min(cores, MOST_WORKERS)
        return automatic if self.train.workers is None else self.train.workers

    def _batches(self) -> Iterator[tuple[BatchSpec, Batch | Replay]]:
        self.loader.views.decode_ahead()
        specs = batch_specs(self.recipe, self.record.seen, self.pace.done_at)
        if self.train.views and self.record.pretrained:
            bank = FeatureBank(self.loader, self.learner.ema, self.learner.hardware)
            if bank.fill(*self._bank_limits()):
                self.record.bank_views = len(bank)
                return ((spec, bank.batch(spec)) for spec in specs)
            say("The features of all the photos do not fit the time or the memory, so each step runs the backbone.")
        workers = self._workers()
        return prefetch(lambda spec: (spec, self._load(spec)), specs, workers, workers)

    def _load(self, spec: BatchSpec) -> Batch:
        """From pinned memory, the copy to a GPU does not make the host wait."""
        batch, device = self.loader.batch(spec), self.learner.hardware.device
        if device.type != "cuda":
            return batch
        with torch.cuda.device(device):  # a new thread would start a context on the first GPU
            return Batch(*(tensor.pin_memory() for tensor in batch))

    def _bank_limits(self) -> tuple[int, float]:
        """The views to store, and the seconds for that. A resumed run gets the bank that it had."""
        train, epoch_size = self.train, self.loader.epoch_size
        if self.record.bank_views:
            return self.record.bank_views, inf
        if train.minutes:
            return train.views * epoch_size, train.minutes * 60 * BANK_SHARE
        return min(train.views, train.epochs) * epoch_size, inf

    def _step(self, batches: Iterator[tuple[BatchSpec, Batch | Replay]], stop: threading.Event) -> bool:
        """Says whether any process was asked to stop."""
        record, pace, began = self.record, self.pace, self.clock()
        spec, batch = next(batches)
        lr = learning_rate(self.train, record.done, record.step, spec.phase.batch_size)
        self.learner.step(batch, record.step, lr, spec.phase.frozen)
        if began - self._read_at >= SECONDS_BETWEEN_READINGS:
            self._read_figures()
        before, now = record.done, self.clock()
        record.add_step(spec.end, now - began)
        # Clocks and signals differ between processes.
        record.done, overdue, stopping = processes.greatest(
            pace.done_by(now), pace.is_validation_overdue(), stop.is_set()
        )
        record.seconds = now

        rows = LEAST_ROWS if self.train.minutes else self.train.epochs * ceil(LEAST_ROWS / self.train.epochs)
        if overdue or pace.is_validation_due():
            self._validate()
        elif int(record.done * rows) > int(before * rows):
            self._read_figures()
            record.close_row(self.loader.epoch_size, {})
        return bool(stopping)

    def _read_figures(self) -> None:
        """Comes before all that is saved, since it raises if a step has diverged."""
        for figures in self.learner.read_figures():
            self.record.add_figures(figures)
            self._loss = figures["loss"]
        self._read_at = self.record.seconds

    def _validate(self) -> None:
        self._read_figures()
        record, learner, began = self.record, self.learner, self.clock()
        result = validate(learner.ema, self.card, self.data.splits["val"], learner.hardware, self.loader.views.side)
        record.close_row(
            self.loader.epoch_size, {"val_loss": result.loss, "val_ap": result.ap, "val_ap50": result.ap50}
        )
        was_winding_down = self.pace.is_winding_down
        self.pace.note_validation(self.clock() - began)
        self.card = self.card.model_copy(update={key: getattr(result, key) for key in CHOSEN_ON_VAL})
        say(f"Epoch {record.seen / self.loader.epoch_size:.1f}: val AP {result.ap:.1f}, AP50 {result.ap50:.1f}")
        if self.pace.is_winding_down and not was_winding_down and record.done < 1:
            say("Val has stopped improving, so the run ends early. `--set train.patience=0` uses all the time.")
        if result.ap >= record.best_ap:
            record.best_ap = result.ap
            if processes.rank() == 0:
                self.files.save(runs.BEST, checkpoint_bytes(self.card, learner.ema.state_dict()))

    def _save(self) -> None:
        self._read_figures()
        if processes.rank() == 0:
            state = {TRAINER_PREFIX + name: tensor for name, tensor in self.learner.state().items()}
            tensors = self.learner.ema.state_dict() | state
            self.files.save(
                runs.LAST, checkpoint_bytes(self.card, tensors, {RECORD_KEY: self.record.model_dump_json()})
            )
            self.files.offer(runs.METRICS, self.record.to_csv())
