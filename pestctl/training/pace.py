"""How much of the schedule is done, and when to validate: by epochs, or by the clock until val stops improving."""

from collections.abc import Iterable, Mapping
from math import inf

from pestctl.inference.examples import MOST_EXAMPLES
from pestctl.recipe import TrainSettings
from pestctl.training.record import Record

CLOSING_PASSES, CLOSING_SECONDS = 2.2, 10  # kept back in a timed run: the last validation, the report's own, its plots
EXPORT_SECONDS = 5  # likewise
CROP_SHARE = 0.4  # of the time to score a photo, that embedding a crop takes
LEAST_GAP_SECONDS, GAP_IN_VALIDATIONS = 45, 20  # of steps, before a validation that the recipe does not ask for
LEAST_GAIN = 0.3  # AP
WIND_DOWN = 0.15  # of the time so far, for the rest of the schedule: a falling learning rate still gains


def stalled_at(rows: Iterable[Mapping[str, float]], patience: int) -> float:
    """The first validation with no gain in the last `patience`, nor in the last third of the steps: its seconds.

    It is `inf` if there is none. A model that has found nothing yet has not stalled.
    """
    best, gained_at, waited = 0.0, inf, 0
    for row in (row for row in rows if patience and "val_ap" in row):
        waited += 1
        if row["val_ap"] >= best + LEAST_GAIN:
            best, gained_at, waited = row["val_ap"], row["step"], 0
        elif waited >= patience and row["step"] >= 1.5 * gained_at:
            return row["seconds"]
    return inf


class Pace:
    def __init__(self, train: TrainSettings, record: Record, epoch_size: int, val_photos: int) -> None:
        self.train, self.record, self._epoch_size, self._val_photos = train, record, epoch_size, val_photos
        # A timed run needs an early validation, to learn how much time to keep back for the last.
        self._validations = max(train.validations, 2 if train.minutes else 1)
        self._patience = train.patience if train.minutes else 0
        self._validation_seconds, self._validated_at = 0.0, record.step_seconds
        self._stalled_at = stalled_at(record.rows, self._patience)

    @property
    def is_winding_down(self) -> bool:
        return self._stalled_at < inf

    def done_at(self, seen: int) -> float:
        return self.record.done if self.train.minutes else min(1, seen / (self.train.epochs * self._epoch_size))

    def done_by(self, now: float) -> float:
        """In a timed run, what is left of the schedule is spread over what is left of the time."""
        record = self.record
        if not self.train.minutes:
            return self.done_at(record.seen)
        left = self._last_step_at() - record.seconds
        return 1 if now - record.seconds >= left else record.done + (1 - record.done) * (now - record.seconds) / left

    def _last_step_at(self) -> float:
        train, budget = self.train, (self.train.minutes or inf) * 60
        crops = min(MOST_EXAMPLES, self._epoch_size) * train.examples
        passes = CLOSING_PASSES + CROP_SHARE * crops / self._val_photos
        closing = passes * self._validation_seconds + CLOSING_SECONDS + EXPORT_SECONDS * train.export
        return min(budget - min(closing, budget / 2), self._stalled_at * (1 + WIND_DOWN))

    def is_validation_due(self) -> bool:
        """By the schedule, on which all processes agree."""
        return int(self.record.done * self._validations) > self.record.validations

    def is_validation_overdue(self) -> bool:
        """By this process's clock: patience needs to see val often, if that is cheap and none is due soon."""
        record, gap = self.record, max(LEAST_GAP_SECONDS, GAP_IN_VALIDATIONS * self._validation_seconds)
        if not self._patience or self.is_winding_down or record.step_seconds - self._validated_at < gap:
            return False
        share_of_rest = ((record.validations + 1) / self._validations - record.done) / (1 - record.done)
        return share_of_rest * (self._last_step_at() - record.seconds) > gap / 2

    def note_validation(self, seconds: float) -> None:
        """Once its row is in the record."""
        record = self.record
        self._validation_seconds, self._validated_at = seconds, record.step_seconds
        self._stalled_at = stalled_at(record.rows, self._patience)
        record.validations = int(record.done * self._validations)
